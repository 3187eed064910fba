"""Appending over HTTP: what the rows mean, what is refused, and who sees and pays for what."""

from datetime import UTC, date, datetime

import pytest

from tests.support.files import columns_of, lines, parquet, types_of, xlsx
from tests.support.harness import fresh, ok, refused
from tests.support.pictures import image_rows
from tests.support.planted import rating_rows
from tests.support.shop import Shop

QUICK = {"split": {"folds": 0}, "refit": False}
GERMAN = lines("n;day;code;ok", "1.234,5;13.01.2024;007;ja", "2.000;01.02.2024;A1;nein")


def append(api, dataset, content, **options):
    return api.upload(content, append_to=dataset["id"], **options)


def typed(n, day):
    return {"n": [n], "day": [day], "code": [12], "ok": [True]}


@pytest.mark.parametrize(
    ("content", "options", "row"),
    [
        # Nothing here tells the mark or the order, so the dataset does.
        (lines(" OK ;Code;DAY;n", "ja;12;03/04/2024;1.234"), {}, [1234, "2024-04-03"]),
        (
            lines("n,day,code,ok", "1.234,03/04/2024,12,yes", "0.5,03/14/2024,,"),
            {},
            [1.234, "2024-03-04"],
        ),
        (
            lines("n;day;code;ok", "1,234;24/01/22;12;y"),
            {"decimal": ".", "year_first": True},
            [1234, "2024-01-22"],
        ),
        (lines("n,day,code,ok", "-999,never,12,1"), {"missing": ["-999", "never"]}, [None, None]),
        (lines("n,day,code,ok", ",,12,true"), {}, [None, None]),
        (
            xlsx(["n", "day", "code", "ok"], [1.234, date(2024, 3, 4), 12, True]),
            {},
            [1.234, "2024-03-04"],
        ),
        (
            parquet(typed(7, datetime(2024, 3, 4, 5, tzinfo=UTC))),
            {},
            [7, "2024-03-04T05:00:00+00:00"],
        ),
    ],
    ids=["open", "english", "options", "missing", "blank", "xlsx", "parquet"],
)
def test_each_file_keeps_its_meaning(client, content, options, row):
    old = client.upload(GERMAN, name=fresh())
    new = append(client, old, content, **options)
    assert (new["name"], new["appended_to"], types_of(new)) == (
        old["name"],
        old["id"],
        types_of(old),
    )
    rows = client.rows_of(new)
    assert (rows[:2], list(rows[2].values())) == (client.rows_of(old), [*row, "12", True])
    assert ok(client.get(f"/v1/datasets/{old['id']}")) == old


def test_jobs_read_an_appended_dataset_as_its_files(client):
    numbers = [1 + i / 1000 for i in range(1, 60)]
    first = lines("x;y", "1.000,5;no", *(f"{i}.000;no" for i in range(2, 40)))
    second = client.upload(content := parquet({"y": [True] * 59, "x": numbers}))
    both = append(client, client.upload(first), content)
    version = client.train("tree", model := fresh(), dataset=both["id"], target="y")
    assert version["classes"] == ["no", True]
    assert client.predict(model, [{"x": 1.03}, {"x": 9000}])["predictions"] == [True, "no"]
    assert client.evaluate(model, dataset=second["id"])["rows_seen_in_training"] == 59
    job = ok(
        client.post(
            f"/v1/models/{model}/score?wait=60", json={"dataset": both["id"], "keep": ["x"]}
        ),
        200,
    )
    scored = client.get(f"/v1/jobs/{job['id']}/output").text.splitlines()[1:]
    expected = [1000.5, *range(2000, 40_000, 1000), *numbers]
    assert [float(x.split(",")[0]) for x in scored] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("texts", "options", "code", "mentions"),
    [
        (["n,day,code", "1,,a"], {}, "columns_differ", ["lacks", "'ok'"]),
        (["n,date,code,ok", "1,,a,"], {}, "columns_differ", ["'day'", "'date'", "Rename"]),
        (["n,day,code,ok,z", "1,,a,,b"], {}, "columns_differ", ["skip_columns=z"]),
        (["n,N,day,code,ok", "1,2,,a,"], {}, "columns_differ", ["skip_columns=N"]),
        (["n,day,code,ok,", "1,,a,,b"], {}, "columns_differ", ["skip_columns=unnamed_5"]),
        (["1,2024-01-01,5,1"], {}, "columns_differ", ["`columns`"]),
        (["n,day,code,ok", "1,,a,"], {"types": "n:text"}, "columns_differ", ["keeps its type"]),
        (["n,day,code,ok", "1,,a,", "many,,a,"], {}, "invalid_value", ["Line 3", "missing=many"]),
        (["n,day,code,ok"], {}, "unreadable_file", ["no rows"]),
    ],
)
def test_a_mismatch_is_refused_with_its_cause(client, texts, options, code, mentions):
    old = client.upload(GERMAN, name=(name := fresh()))
    refused(client.try_upload(lines(*texts), append_to=old["id"], **options), 422, code, *mentions)
    assert ok(client.get("/v1/datasets", params={"name": name}))["items"] == [old]


def test_what_the_first_upload_left_out_or_open(client):
    first = lines("a,secret,later,", "1,x,,", "-9,y,,")
    old = client.upload(first, skip_columns="secret", missing="-9")
    new = append(client, old, lines("a,secret,later,", "-9,z,2.5,"), types="later:number")
    new = append(
        client, new, b'[{"a": 4, "later": 1, "secret": {"x": 1}, "A": 0}]', skip_columns="A"
    )
    new = append(client, new, lines("a,later", "five,0", "6,"), on_bad_row="skip")
    assert columns_of(client, new) == {
        "a": [1, None, None, 4, 6],
        "later": [None, None, 2.5, 1, None],
    }


def test_images_are_appended(client):
    rows = image_rows(6)
    whole = client.upload(rows, types="image:image")
    new = append(client, client.upload(rows[:4], types="image:image"), rows[4:])
    assert (new["columns"], client.rows_of(new)) == (whole["columns"], client.rows_of(whole))


def test_a_key_appends_to_what_it_sees_and_pays_for_its_own_rows(api, connect):
    key = api.new_key("train", models=[model := fresh()], max_storage_bytes=3_000)
    own, rows = connect(api.base_url, key["key"]), rating_rows()
    old = api.upload(rows * 10)
    refused(own.try_upload(rows[:5], append_to=old["id"]), 404, "dataset_not_found")
    api.train("tree", model, dataset=old["id"], target="rating", features=["item"], **QUICK)
    assert append(own, old, rows[:5])["rows"] == old["rows"] + 5
    refused(own.try_upload(rows * 10, append_to=old["id"]), 403, "quota_exceeded")


def test_erased_users_stay_hidden(api, connect):
    user, other = fresh("user"), fresh()
    rows = [x | {"user": user} if x["user"] == "u1" else x for x in rating_rows()]
    own_rows = [x for x in rows if x["user"] == user]
    old = api.upload(rows)
    # One is appended before any job has named the column of users, and one after the erasure.
    before = append(api, old, [own_rows[0] | {"item": "early"}] * 50)
    shop = Shop(api).train(
        dataset=old["id"], items=None, params={"factors": 2, "iterations": 1}, **QUICK
    )
    api.train("tree", other, dataset=old["id"], target="rating", features=["item"], **QUICK)
    eraser = connect(api.base_url, api.new_key("admin", models=[shop.model, other])["key"])
    assert before["id"] in ok(eraser.delete(f"{shop.base}/users/{user}"))["datasets"]
    returned = own_rows[0] | {"item": "late"}
    after = append(api, before, [own_rows[0], returned])

    kept = [x for x in rows if x["user"] != user]
    assert (api.rows_of(before), api.rows_of(after)) == (kept, [*kept, returned])
    assert user not in str(after["columns"])
    reader = connect(api.base_url, api.new_key("train", models=[other])["key"])
    assert reader.rows_of(append(reader, old, kept[:1])) == [*kept, kept[0]]
    ok(api.delete(f"/v1/datasets/{before['id']}"), 204)
    assert api.rows_of(after) == [*kept, returned]
    ok(api.delete(f"{shop.base}/users/{user}"))
    assert api.rows_of(after) == kept
