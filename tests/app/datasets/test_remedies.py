"""Each option that a refusal names gets the file in."""

import json
from math import inf

import pytest

from tests.support.files import arrow, lines, parquet, remedies_in, xlsx, zipped
from tests.support.harness import ok

ROWS = [f"{i},{i * i}" for i in range(30)]
CELLS = [[i, i * i] for i in range(30)]
REFUSED = {
    "a short row": lines("a,b", *ROWS, "1", *ROWS),
    "a long row": lines("a,b", *ROWS, "1,2,3"),
    "rows longer than the header": lines("a,b", "x,2,3", "y,4,5"),
    "rows far longer than the header": lines("a,b", "1,2,3,4,5", "6,7,8,9,0"),
    "rows shorter than the header": lines("a,b,c", "1,2", "3,4", "5,6"),
    "one column with commas": lines("price", "1,5", "2,25", "3,1"),
    "values run together": lines("1 2 3", "4 5", "6 7 8 9", "1 5"),
    "a word among numbers": lines("a,b", *ROWS, "1,about 5"),
    "a word under the header": lines("a,b", "text,length", *(f"x,{i}" for i in range(9))),
    "a word in an odd column": lines('a,"b, in: kg"', *ROWS, "1,x"),
    "a word among dates": lines("a", *(f"2024-01-{i:02}" for i in range(1, 30)), "soon"),
    "an impossible date": lines("a", *(f"2023-02-{i:02}" for i in range(1, 31))),
    "infinities": lines("a,b", "1,Inf", "2,-Inf", "3,5"),
    "a huge number": lines("a,b", *ROWS, "1,1e999"),
    "infinities in Parquet": parquet({"a": [1.0, inf, -inf]}),
    "a huge number in Arrow": arrow({"a": [1.0, 1.7e308]}),
    "a word in a sheet": xlsx(["a", "b"], *CELLS, [1, "many"]),
    "a word in JSON": json.dumps([{"a": x} for x in [*range(30), "many"]]).encode(),
    "an open quote": lines("a,b", "1,x", '2,"open', "3,y", "4,z"),
    "a line in another encoding": lines("a,b", "1,é", *ROWS * 2_000) + b"2,\xe9\n",
    "either decimal mark": lines("a,b", '"1,234",x', '"5,678",y'),
    "either order of day and month": lines("a,b", "01/02/2024,x", "03/04/2024,y"),
    "both orders": lines("a", "25/02/2024", "03/24/2024", "01/02/2024"),
    "the year at either end": lines("a", *(f"24/01/{i:02}" for i in range(1, 29))),
    "a name twice": lines('a,"b,c",a', "1,2,3"),
    "a name twice in a sheet": xlsx(["a", "a"], *CELLS),
    "a broken line of JSON": lines('{"a": 1}', '{"a": ', '{"a": 2}'),
    "an object in JSON": b'[{"a": {"b": 1}, "c": 2}]',
    "a column of objects in JSON": b'{"a": [1, 2], "b": [{"c": 1}, {"c": 2}]}',
    "a struct": parquet({"a,b": [{"b": 1}], "c": [2]}),
    "a zip of two tables": zipped({"train.csv": lines("a,b", *ROWS), "test.csv": lines("a", "1")}),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_every_remedy_gets_the_file_in(client, fault):
    def follow(options, left):
        detail = ok(client.try_upload(REFUSED[fault], **options), 422)["detail"]
        assert remedies_in(detail), detail
        for remedy in remedies_in(detail):
            ((name, value),) = remedy.items()
            tried = options | {name: [*options.get(name, ()), value]}
            # A second bad value gets its own refusal.
            if left and name == "missing" and client.try_upload(REFUSED[fault], **tried).is_error:
                follow(tried, left - 1)
            else:
                assert client.upload(REFUSED[fault], **tried)["rows"]

    follow({}, left=1)
