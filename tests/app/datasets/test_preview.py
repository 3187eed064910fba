"""A file's preview, and the search among datasets."""

from tests.support.harness import fresh, ok, refused, to_csv
from tests.support.pictures import image_rows

MESSY = b"Export\nid;fee;day\n007;1,5;13/02/2024\n008;2\n009;;01/03/2024\n"


def preview(api, content, **options):
    return api.post("/v1/datasets/preview", params=options, content=content)


def test_a_preview_is_the_upload_without_the_storing(api):
    before = ok(api.get("/v1/datasets"))
    assert preview(api, MESSY).json() == api.try_upload(MESSY).json()
    shown = ok(preview(api, MESSY, on_bad_row="skip"))
    assert ok(api.get("/v1/datasets")) == before

    dataset = api.upload(MESSY, on_bad_row="skip")
    assert shown.pop("first_rows") == api.rows_of(dataset)
    assert shown == {name: dataset[name] for name in shown}
    more = ok(preview(api, b"DAY,id,fee\n2024-04-05,010,3.5\n", append_to=dataset["id"]))
    assert (more["rows"], more["first_rows"]) == (
        3,
        [{"id": "010", "fee": 3.5, "day": "2024-04-05"}],
    )
    assert "007" not in str(more)
    refused(preview(api, b"id\n1\n", append_to=dataset["id"]), 422, "columns_differ")


def test_a_preview_has_few_rows_and_no_files(client):
    shown = ok(preview(client, to_csv(image_rows(30)), types="image:image"))
    assert (shown["rows"], len(shown["first_rows"])) == (30, 10)
    assert "image" not in shown["first_rows"][0]


def test_a_search_takes_its_text_as_it_is(api):
    stem = fresh()
    ids = [api.upload([{"x": 1}], name=f"{stem} {x}")["id"] for x in ("100%", "1000", "Q_1")]

    def found(text):
        return [x["id"] for x in ok(api.get("/v1/datasets", params={"search": text}))["items"]]

    assert found(stem.upper()) == ids[::-1]
    assert (found(f"{stem} 100%"), found(f"{stem} 1_"), found(ids[2])) == (ids[:1], [], ids[2:])
