"""Where a table begins and ends in its file, and what separates its cells."""

import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.datasets.delimited import read_delimited
from app.datasets.options import ReadOptions
from app.datasets.parts import data_parts
from tests.support.files import columns_of, lines, skipped_in, types_of, xlsx
from tests.support.harness import fresh, ok, refused

SALES = [[f"2024-01-{i:02}", f"shop {'abc'[i % 3]}", i + 5.5] for i in range(1, 9)]
HEADER, TOTAL = ["day", "shop", "amount"], sum(row[2] for row in SALES)
PREAMBLE = [["Statement"], ["Account:", 12345], *([f"Note {i}", "none"] for i in range(21)), []]


def as_csv(rows, padded=False):
    file = io.StringIO()
    csv.writer(file).writerows([*x, *[""] * (3 - len(x)) * padded] for x in rows)
    return file.getvalue().encode()


WRITERS = {"csv": as_csv, "padded": lambda x: as_csv(x, padded=True), "xlsx": lambda x: xlsx(*x)}
LAYOUTS = {
    "a preamble": ([*PREAMBLE, HEADER, *SALES], {"title": list(range(1, 24))}),
    "a preamble and no gap": ([*PREAMBLE[:2], HEADER, *SALES], {"title": [1, 2]}),
    "comments": ([["# made", "by", "hand"], HEADER, *SALES], {"title": [1]}),
    "units": ([HEADER, ["", "", "EUR"], *SALES], {"header": [2]}),
    "units in brackets": ([HEADER, ["(date)", "-", "[kg]"], *SALES], {"header": [2]}),
    "no units": ([HEADER, ["", "", "-"], *SALES], {"header": [2]}),
    "two files joined": ([HEADER, *SALES[:4], HEADER, *SALES[4:]], {"header": [6]}),
    "a total": ([HEADER, *SALES, ["", "Total", TOTAL]], {"total": [10]}),
    "a total among dates": ([HEADER, *SALES, ["合计", "", TOTAL]], {"total": [10]}),
    "a total without a name": ([HEADER, *SALES, ["", "", TOTAL]], {"total": [10]}),
    "a total and a mean": (
        [HEADER, *SALES, ["Sum", "all", TOTAL], ["Average", "all", TOTAL / 8]],
        {"total": [10, 11]},
    ),
    "subtotals": (
        [HEADER, *SALES[:4], ["", "Subtotal", 32], *SALES[4:], ["", "Subtotal", 48]],
        {"total": [6, 11]},
    ),
    "subtotals in whole rows": (
        [
            HEADER,
            *SALES[:4],
            ["Subtotal", "all", 32],
            *SALES[4:],
            ["Subtotal", "all", 48],
            ["Total", "all", 81],
        ],
        {"total": [6, 11, 12]},
    ),
    "a closing balance": ([HEADER, *SALES, ["", "Closing balance", 7]], {"total": [10]}),
    "notes": (
        [HEADER, *SALES, ["", "Total", TOTAL], [], ["Source: the till"], ["Provisional"]],
        {"total": [10], "note": [12, 13]},
    ),
}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_rows_that_are_not_data_are_left_out_and_reported(client, layout, writer):
    rows, skipped = LAYOUTS[layout]
    dataset = client.upload(WRITERS[writer](rows))
    assert client.rows_of(dataset) == [dict(zip(HEADER, row, strict=True)) for row in SALES]
    assert {x: y for x, y in skipped_in(dataset).items() if x != "empty"} == skipped
    assert len(dataset["warnings"]) == len(dataset["skipped"])


def test_a_survey_with_three_header_rows(api):
    answers = [[1 + i % 5, 5 - i % 4, 1 + i * i % 5] for i in range(12)]
    head = [["Q1", "Q2", "Q3"], ["How good, all in all?", "How fast?", "How cheap?"]]
    head.append([json.dumps({"ImportId": f"QID{i}"}) for i in (1, 2, 3)])
    dataset = api.upload(as_csv(head + answers))
    assert (dataset["rows"], set(types_of(dataset).values())) == (12, {"number"})
    assert skipped_in(dataset) == {"header": [2, 3]}
    assert ok(api.get(f"/v1/datasets/{dataset['id']}")) == dataset
    assert api.upload(as_csv(head + answers), header_rows=1)["rows"] == 14


@pytest.mark.parametrize(
    "rows",
    [
        [["firm", "margin"], ["BP", 10], ["Shell", 14], ["Eni", 7], ["Total", 9]],
        [["film", "year"], ["Heat", 1995], ["Alien", 1979], ["Total Recall", 1990]],
        [["sex", "n"], *[["F", 2], ["M", 3], ["Total", 5]] * 3],
        [HEADER, *SALES, ["2024-01-09", "", ""]],
        [
            ["film", "by", "year"],
            ["Heat", "M", 1995],
            ["Total Recall", "", 1990],
            ["Up", "D", 2009],
        ],
        [
            ["task", "by", "days"],
            ["Paint", "Al", 1],
            ["Sweep", "Bo", 2],
            ["Fix the login page", "", ""],
        ],
        [["x", "y"], [1, 1], [2, 2], [3, ""]],
        [
            ["text", "label", "n"],
            *[["a film of some length", "good", 1]] * 3,
            ["one not yet rated", "", ""],
        ],
        [["name", "a", "b"], ["Al", 1, 2], ["Bo", 3, 4], ["Cy", 5, 7], ["Di Smith", "", ""]],
        [["name", "a", "b"], ["Al", "", ""], ["Bo", 3, 4], ["Cy", 5, 7], ["Di", 1, 2]],
    ],
)
def test_data_that_resembles_such_rows_is_kept(client, rows):
    dataset = client.upload(as_csv(rows))
    assert (dataset["rows"], list(types_of(dataset))) == (len(rows) - 1, rows[0])


def test_a_first_row_that_stands_out_is_still_data(client):
    cities = lines("Tokyo,37400,2194", "Oslo,700,454", "Bonn,330,141", "Graz,290,127")
    assert client.upload(cities)["rows"] == 4
    assert client.upload(lines(*["sick,sick"] * 9, "well,sick"))["rows"] == 10
    assert (
        client.upload(
            lines(*(f"{i},{'K123456'[i % 7]}" for i in range(28))), types="column_2:category"
        )["rows"]
        == 28
    )
    scores = ["name,a,b", "Ann,absent,absent", *(f"N{i},{i},{i}" for i in range(9))]
    for end in ("\n", "\r\r\n"):
        dataset = client.upload(end.join(scores).encode(), missing="absent")
        assert (dataset["rows"], list(types_of(dataset))) == (10, ["name", "a", "b"])
    refused(client.try_upload(lines(*scores)), 422, "invalid_value", "Line 2")


def test_a_header_of_two_levels(client):
    body = lines(",Sales,,Cost,", "Region,2023,2024,2023,2024", "N,1,2,3,4", "S,5,7,6,8")
    names = ["Region", "Sales 2023", "Sales 2024", "Cost 2023", "Cost 2024"]
    dataset = client.upload(body)
    assert (dataset["rows"], list(types_of(dataset))) == (2, names)


def test_the_total_of_a_long_table(client):
    body = lines("shop,n", *(f"s{i % 7},{i % 9}" for i in range(27_000)), ",108000")
    assert skipped_in(client.upload(body)) == {"total": [27_002]}


def test_a_request_of_one_column_gets_an_answer_for_each_row(client):
    rows = [
        {"text": f"{word} room on floor {i}", "y": word}
        for i in range(20)
        for word in ("good", "bad")
    ]
    client.train("logistic", model := fresh(), rows=rows, target="y")
    body = lines("text", "'Great'", "'Tis good, 12 3", "a|b|c", "the boys'")
    answer = client.post(
        f"/v1/models/{model}/predict", content=body, headers={"Content-Type": "text/csv"}
    )
    assert len(ok(answer)["predictions"]) == 4


def test_quotes_that_never_close_are_not_skipped_for_ever(client):
    body = b"a,b\n" + b"1,x\n" * 300 + b'2",x,"y\n' * 8_000
    refused(client.try_upload(body, on_bad_row="skip"), 422, "unreadable_file", "`quotes=false`")


def test_options_keep_or_drop_the_last_rows(client):
    body = as_csv([HEADER, *SALES, ["", "Total", TOTAL]])
    assert [client.upload(body, skip_footer=n)["rows"] for n in (0, 1, 3)] == [9, 8, 6]


@pytest.mark.parametrize(
    "texts",
    [
        ("name,2019,2021,2023", "Peru,3,4,5", "Chad,2,1,7"),
        ("name,2023,2021,2019", "Peru,2010,2030,1990", "Chad,1995,1980,2001", "Fiji,1,3,2"),
        ("country,1999,2000", "Chad,745,2666", "Peru,37737,80488", "Fiji,212258,213766"),
        ("sex,0,1", "female,81,233", "male,468,109"),
        ("message,spam", *(f"see you at {i},{'ham' if i % 2 else 'spam'}" for i in range(8))),
        ("id,tags", *(f"{i},a|b|c|d|e" for i in range(9))),
        ("name,2020", "Peru,3.5", "Chad,2"),
        ("place,1/22/20,1/23/20", "Peru,0,4", "Chad,2,9"),
        ("sample,400,410,425", "a,0.1,0.3,0.2", "b,0.5,0.2,0.9"),
        ("0,1,2", "5.5,2,1", "3.5,7,4"),
        ("0,1", "5.5,2.1", "3.5,7.2", "1.5,4.4"),
        ("sex,other,colour", *["m,other,red", "f,none,blue", "f,other,red"] * 2),
        ("name,city,2020", "Al,Rome,high", "Bo,Oslo,low"),
        ("name,city,,,", "Al,Rome,x,y,z", "Bo,Oslo,u,v,w"),
        ("id,,,", "1,2,3,4", "2,6,7,9"),
    ],
)
def test_a_header_is_never_lost(client, texts):
    dataset = client.upload(lines(*texts))
    named = [x for x in types_of(dataset) if not x.startswith("unnamed_")]
    assert named == list(filter(None, texts[0].split(",")))
    assert (dataset["rows"], dataset["header"]) == (len(texts) - 1, True)


@pytest.mark.parametrize(
    ("texts", "delimiter", "last"),
    [
        (("1.5  2.0  3", "4.5 12.0  6"), "space", [4.5, 12, 6]),
        (("1::F::25", "2::M::35"), "::", [2, "M", 35]),
        (("1::Heat, The::A|B", "2::Up: Two::A|B|C"), "::", [2, "Up: Two", "A|B|C"]),
        (("  x    y", " 1.5\t2 ", "12.5   3"), "space", [12.5, 3]),
        (("# x y", "1 2", "3 5"), "space", [3, 5]),
        (('18.0   8  307.0\t"ford torino"', '15.0   8  350.0\t"amc rebel"'), "space",
         [15, 8, 350, "amc rebel"]),
        (("city      n  m", "New York  1  2", "Rome      3  4", "La Paz    5  7"), "spaces",
         ["La Paz", 5, 7]),
        (('"a" "b"', '"1" 1.5 "x y"', '"2" 2.5 "z"', '"3" 4 "x y"'), "space", [3, 4, "x y"]),
        (("名，数", "甲，1", "乙，2"), "，", ["乙", 2]),
        (("a\x01b", "x\x011", "y\x012"), "\x01", ["y", 2]),
        (("price, EUR;size, m", "1,5;2,5", "2,5;3,5"), ";", [2.5, 3.5]),
        (("a,b", r'1,"say \"no\", twice"', r'2,"and \"yes\", once"'), ",", [2, 'and "yes", once']),
        (("'a','b'", "'1','x, y'", "'2','z, w'"), ",", [2, "z, w"]),
        (("a\tb", "1\tz", '2\t"x ""y"""'), "tab", [2, 'x "y"']),
        (("id,text", "1,'Tis so", "2,the boys'", "3,'quoted'"), ",", [3, "'quoted'"]),
        (("id,text", '1,"""Hi"""', "2,I don't or i'd"), ",", [2, "I don't or i'd"]),
        (("id,text", r'1,"say \""hi\"" ok"'), ",", [1, r'say \"hi\" ok']),
        (("Product name", "iPhone 4", "iPhone 5"), "none", ["iPhone 5"]),
        (("phone", "+44 20 7946 0000", "+44 20 7946 0001"), "none", ["+44 20 7946 0001"]),
        (("address", "12 High Street", "7 Mill Lane"), "none", ["7 Mill Lane"]),
        (("2024-01-01 12:30", "2024-01-02 13:30"), "none", ["2024-01-02T13:30:00"]),
        (("at", "12:30:00", "13:45:10"), "none", ["13:45:10"]),
    ],
)  # fmt: skip
def test_cells_are_split_as_they_are_separated(client, texts, delimiter, last):
    dataset = client.upload(lines(*texts))
    assert (dataset["delimiter"], list(client.rows_of(dataset)[-1].values())) == (delimiter, last)
    again = client.upload(lines(*texts), delimiter=delimiter)
    assert client.rows_of(again) == client.rows_of(dataset)


def test_bad_rows_are_skipped_on_request_and_named_in_a_score(api):
    rows = [f"{i},{2 * i},x".encode() for i in range(60)]
    bad = [b"1,2", b"1,2,x,y", b"1,many,x", b'1,2,"open']
    body = b"\n".join([b"a,b,c", b'7,14,"two\nlines"', *rows[:30], *bad, *rows[30:]])
    dataset = api.upload(body, on_bad_row="skip")
    assert columns_of(api, dataset)["a"] == [7, *range(60)]
    (skipped,) = dataset["skipped"]
    assert (skipped["count"], skipped["lines"]) == (4, [34, 35, 36, 37])
    api.train("linear", model := fresh(), dataset=dataset["id"], target="b", features=["a"])
    assert api.run(model, "score", dataset=dataset["id"])["warnings"] == dataset["warnings"]


def test_bad_lines_of_json_are_skipped_too(client):
    texts = [json.dumps({"a": i}) for i in range(20)]
    dataset = client.upload(
        lines(*texts[:5], '{"a": ', "", '{"a": "x"}', *texts[5:]), on_bad_row="skip"
    )
    assert (dataset["rows"], skipped_in(dataset)) == (20, {"unreadable": [6, 8]})


@given(
    st.lists(
        st.tuples(st.integers(-999, 999), st.text("ab ,;|\t\n\"'é", max_size=6), st.integers(0, 9)),
        min_size=3,
        max_size=12,
    ),
    st.sampled_from(",;|\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
)
def test_whatever_a_csv_writer_wrote_is_read_back(rows, delimiter, quoting):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, quoting=quoting).writerows([("n", "text", "m"), *rows])
    source = read_delimited(io.BytesIO(file.getvalue().encode()), ReadOptions(), 10)
    (part,) = data_parts(source)
    assert part.frame.fill_null("").rows() == [tuple(map(str, row)) for row in rows]
