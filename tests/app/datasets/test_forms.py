"""A file as people really save it gives the same model, and the same answers, as the clean one."""

from datetime import date, timedelta

import polars as pl
import pytest

from tests.support.forms import FORMS, ROW_FOR_ROW, grid, text, workbook
from tests.support.harness import PENGUINS, fresh, ok, refused
from tests.support.planted import rating_rows

#: With an accent, a date and a boolean added, so that every form has something to respell.
PENGUIN_ROWS = [
    row
    | {
        "island": row["island"].replace("Biscoe", "Île Biscoe"),
        "seen": date(2008, 1, 1) + timedelta(days=i * 7 % 360),
        "tagged": i % 3 == 0,
    }
    for i, row in enumerate(pl.read_csv(PENGUINS, null_values="NA").to_dicts())
]
RATING_ROWS = [
    {"user": row["user"], "item": f"Café {row['item']}", "rating": row["rating"] - 0.5}
    for row in rating_rows()
]
PENGUIN_REQUEST = {"target": "species", "params": {"l2": 1}, "split": {"folds": 0}}
RATING_REQUEST = {"rating": "rating", "params": {"l2": 1, "iterations": 5}, "split": {"folds": 0}}
CSV = {"Content-Type": "text/csv"}


def clean(rows):
    return text(grid(rows)).encode()


def learned(client, family, content, request):
    dataset = client.upload(content)
    version = client.train(family, fresh(), dataset=dataset["id"], **request)
    return version["model"], (client.rows_of(dataset), version["metrics"], version["details"])


def predicted(client, model, body):
    answer = ok(client.post(f"/v1/models/{model}/predict", content=body, headers=CSV))
    return answer["probabilities"], answer["warnings"]


@pytest.fixture(scope="module")
def penguins(client):
    return learned(client, "logistic", clean(PENGUIN_ROWS), PENGUIN_REQUEST)


@pytest.fixture(scope="module")
def ratings(client):
    return learned(client, "collaborative", clean(RATING_ROWS), RATING_REQUEST)


@pytest.mark.parametrize("form", FORMS)
def test_penguins(client, penguins, form):
    content = FORMS[form](PENGUIN_ROWS)
    model, (rows, *outcome) = learned(client, "logistic", content, PENGUIN_REQUEST)
    clean_model, (clean_rows, *expected) = penguins
    assert outcome == expected
    # A category's rows show its words for missing as they were written.
    assert [row | {"sex": 0} for row in rows] == [row | {"sex": 0} for row in clean_rows]
    answers = predicted(client, clean_model, clean(PENGUIN_ROWS))
    assert predicted(client, model, clean(PENGUIN_ROWS)) == answers
    if form in ROW_FOR_ROW:
        assert predicted(client, model, ROW_FOR_ROW[form](PENGUIN_ROWS[:1]))[0] == answers[0][:1]
        assert predicted(client, clean_model, content) == answers


@pytest.mark.parametrize(
    "form",
    [x for x in FORMS if not x.startswith(("missing", "thousands", "d", "y", "m"))]
    + ["decimal commas"],
)
def test_ratings(client, ratings, form):
    assert (
        learned(client, "collaborative", FORMS[form](RATING_ROWS), RATING_REQUEST)[1] == ratings[1]
    )


def test_a_json_body_may_respell_too(client, penguins):
    model, row = penguins[0], PENGUIN_ROWS[200] | {"seen": "2008-03-25"}
    respelled = {f" {name.upper()}": value for name, value in row.items()} | {
        " ISLAND": "île biscoe ",
        " BILL_LENGTH_MM": str(row["bill_length_mm"]).replace(".", ","),
        " BODY_MASS_G": f"{row['body_mass_g']:,}.00",
        " SEEN": "25 March 2008",
        " TAGGED": "no",
    }
    assert client.predict(model, [respelled]) == client.predict(model, [row])
    refused(
        client.try_predict(model, [row | {"seen": "03/04/2008"}]),
        422,
        "invalid_value",
        "'seen'",
        "2024-12-31",
    )
    refused(
        client.try_predict(model, [row | {"body_mass_g": "4,500"}]),
        422,
        "invalid_value",
        "'body_mass_g'",
    )


def test_an_option_settles_what_cannot_be_decided(client):
    body = b'amount,day\n"1,234",01/02/2024\n"5,678",03/04/2024\n'
    for options, first in (
        ({"decimal": ".", "day_first": True}, {"amount": 1234, "day": "2024-02-01"}),
        ({"decimal": ",", "day_first": False}, {"amount": 1.234, "day": "2024-01-02"}),
    ):
        assert client.rows_of(client.upload(body, **options))[0] == first
    chinese = "城市,人口\n北京市朝阳区,2189\n上海市浦东新区,2487\n".encode("gb18030")
    assert client.rows_of(client.upload(chinese, encoding="gb18030"))[0] == {
        "城市": "北京市朝阳区",
        "人口": 2189,
    }


@pytest.mark.parametrize(
    "value", ["é", "naïve café", "😀", "日本語", "£5 ½", "“quoted” – dash…", "Ωμέγα"]
)
def test_a_few_letters_beyond_ascii_are_read_right(client, value):
    rows = [{"n": i, "name": value if i == 150 else "plain"} for i in range(200)]
    for encoding in ("utf-8", "cp1252"):
        if encoding == "utf-8" or value.encode(encoding, "ignore").decode(encoding) == value:
            assert client.rows_of(client.upload(text(grid(rows)).encode(encoding))) == rows


def test_quoted_cells_keep_their_content(client):
    notes = [
        'a "quoted" word',
        "one, two",
        "two\nlines",
        "crlf\r\ninside",
        "5' 10\"",
        '{"a": [1, 2]}',
    ]
    rows = [{"n": i, "note": note} for i, note in enumerate(notes)]
    assert client.rows_of(client.upload(clean(rows))) == rows
    assert client.rows_of(client.upload(b'n,note\n1,5\' 10"\n2, "a, b"\n')) == [
        {"n": 1, "note": "5' 10\""},
        {"n": 2, "note": "a, b"},
    ]


@pytest.mark.parametrize("above", [0, 2])
def test_a_workbooks_numbers_are_exact(client, above):
    rows = [{"x": x, "text": "2,5", "n": 1} for x in (1.234, 2.125, 7, 1.234e-11)]
    read = client.rows_of(client.upload(workbook(rows, above)))
    assert [row["x"] for row in read] == [1.234, 2.125, 7, 1.234e-11]
