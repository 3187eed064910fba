"""Synthetic images, a zip's own folders, and the split that respects both."""

import base64
import io
import string

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFont

from models.augment.images import augmented
from models.augment.params import Augment
from models.tasks.requests import Split
from models.training.split import Holdout, Side, SplitKeys, with_rotations
from tests.support.harness import fresh, ok, refused
from tests.support.pictures import file_of, image_rows, zip_of

FONT = ImageFont.load_default(20).font_bytes


def picture(row):
    return Image.open(io.BytesIO(base64.b64decode(row["image"])))


def zipped(**rows_by_folder):
    return zip_of(
        {
            f"set/{folder}/{x['label']}/{i}.png": base64.b64decode(x["image"])
            for folder, rows in rows_by_folder.items()
            for i, x in enumerate(rows)
        }
    )


@pytest.fixture(scope="module")
def fonts(client):
    return client.upload(zip_of({"Aileron/Aileron.ttf": FONT, "Aileron/OFL.txt": b"A licence"}))[
        "id"
    ]


def test_a_network_learns_from_synthetic_images_and_is_measured_on_real_ones(client, fonts):
    real = []
    for i, label in enumerate("LOX" * 12):
        mask = ImageFont.load_default(13 + i % 7).getmask(label)
        image = Image.new("L", (20, 20))
        image.paste(Image.frombytes("L", mask.size, bytes(mask)), (3 + i // 9, 3))
        real.append({"image": base64.b64encode(file_of(image)).decode(), "label": label})
    base, model = client.upload(zipped(all=real))["id"], fresh()
    made = client.run(model, "synthesize", fonts=fonts, append_to=base, per_label=60)
    rows = client.rows_of({"id": made["dataset"]})
    assert (made["rows"], [x["label"] for x in rows[36:39]]) == (216, ["L", "O", "X"])
    assert {picture(x).size for x in rows} == {(20, 20)}
    assert all(np.median(x := np.asarray(picture(row))) < x.mean() + 1 for row in rows)

    params = {"epochs": 12, "filters": [8, 16]}
    version = client.train("conv", model, dataset=made["dataset"], params=params, refit=False)
    sizes = version["rows"]
    assert (sizes["synthetic"], sizes["validation"], sizes["test"]) == (180, 6, 6)
    assert version["metrics"]["test"]["accuracy"] == 1
    # The mark survives a way out and back in.
    evaluation = client.evaluate(model, rows=rows[:90])
    assert "54 synthetic row(s) were left out." in evaluation["warnings"]
    assert "synthetic" in client.evaluate(model, rows=rows[90:])["warnings"][0]


def test_words_are_drawn_and_what_no_font_has_is_refused(client):
    font = client.upload(FONT)
    body = {"fonts": font["id"], "labels": ["yes", "007", "perhaps"], "per_label": 4}
    first, second = (client.run(fresh(), "synthesize", **body) for _ in range(2))
    rows = client.rows_of({"id": first["dataset"]})
    assert rows == client.rows_of({"id": second["dataset"]})
    assert [x["label"] for x in rows] == body["labels"] * 4
    assert len({x["image"] for x in rows}) == 12
    assert picture(rows[0]).width > 2 * picture(rows[0]).height == 64

    def submit(**fields):
        return client.post(f"/v1/models/{fresh()}/synthesize?wait=60", json=body | fields)

    error = ok(submit(labels=["a", "語"]))["error"]
    assert (error["code"], "'語'" in error["detail"]) == ("missing_glyphs", True)
    refused(submit(fonts=first["dataset"]), 422, "invalid_features", "font")
    refused(submit(labels=list(string.digits), per_label=10**6), 413, "too_many_rows")
    refused(client.try_upload(FONT[:500]), 422, "invalid_value", "damaged")


def test_a_zips_own_folders_are_the_split(client):
    # The test folder has its labels swapped, which no mix of the folders would show.
    swapped = [
        x | {"label": {"across": "down"}.get(x["label"], "across")} for x in image_rows(9, 2)
    ]
    dataset = client.upload(zipped(Train=image_rows(45), val=image_rows(12, 1), test=swapped))
    assert {x["split"] for x in client.rows_of(dataset)} == {"train", "validation", "test"}
    more = client.upload(zipped(all=image_rows(6, 3)), append_to=dataset["id"])
    request = {"dataset": more["id"], "target": "label"}
    version = client.train("logistic", fresh(), **request)
    assert [x["name"] for x in version["inputs"]] == ["image"]
    sizes = [version["rows"][x] for x in ("train", "validation", "test", "learned_from")]
    assert (sizes, version["split"]["method"]) == ([51, 12, 9, 63], "column")
    assert (
        version["metrics"]["validation"]["accuracy"]
        > 0.9
        > 0.2
        > version["metrics"]["test"]["accuracy"]
    )
    mixed = client.train("logistic", fresh(), **request, split={"method": "random", "folds": 0})
    assert (mixed["rows"]["learned_from"], len(mixed["inputs"])) == (72, 1)

    plain = client.upload(zipped(all=image_rows(3)))
    merged = client.upload(zipped(train=swapped, test=swapped), append_to=plain["id"])
    assert (len(merged["columns"]), "merged" in merged["warnings"][0]) == (2, True)
    classes = client.upload(
        zip_of({f"{x}/1.png": file_of(picture(swapped[0])) for x in ("train", "test")})
    )
    assert [x["name"] for x in classes["columns"]] == ["image", "label"]


@given(
    st.lists(st.sampled_from([*Side, *[Side.FREE] * 2]), min_size=1, max_size=120), st.booleans()
)
def test_settled_rows_stay_on_their_side(listed, has_validation):
    sides = np.array([x for x in listed * 2 if has_validation or x != Side.VALIDATION], np.int8)
    keys, holdout = SplitKeys(len(sides), sides=sides), Holdout(Split(), 0)
    parts = holdout(keys)
    assert sorted([*parts.train, *parts.validation, *parts.test]) == list(range(len(sides)))
    for side, rows in ((Side.VALIDATION, parts.validation), (Side.TEST, parts.test)):
        assert not len(keys.on(side)) or rows.tolist() == keys.on(side).tolist()
    for inner in [
        parts,
        *with_rotations(keys, parts, 0).rotations,
        *(x(keys) for x in holdout.folds(3)),
    ]:
        assert set(keys.on(Side.SYNTHETIC)) <= set(inner.train)
        assert not set(keys.on(Side.TEST)) & set(inner.before_test)


def test_grid_distortion_bends_lines_by_no_more_than_was_asked():
    line = np.zeros((20, 40, 40, 1), np.float32)
    line[:, 20] = 1
    bent = augmented(line, Augment(grid=0.1), np.random.default_rng(0))[..., 0].argmax(axis=1)
    assert 2 < np.abs(bent - 20).max() <= 5
    # No affine map makes a curve of a line.
    assert np.abs(bent[:, 0] + bent[:, -1] - 2 * bent[:, 20]).max() > 4


def test_a_preview_shows_what_an_augmentation_does(client):
    url = f"/v1/datasets/{client.upload(rows := image_rows(3))['id']}/preview"
    body = {"augment": {"flip": "horizontal"}, "rows": [2, 3], "count": 12}
    shown = ok(client.post(url, json=body))["rows"][0]
    original, *variants = (
        np.asarray(picture({"image": x})) for x in [shown["original"], *shown["variants"]]
    )
    assert (original == np.asarray(picture(rows[1]))).all()
    assert {x.tobytes() for x in variants} == {original.tobytes(), original[:, ::-1].tobytes()}
    refused(client.post(url, json=body | {"rows": [4]}), 422, "invalid_request", "row 4")
    refused(client.post(url, json={"augment": {"gain": 3}}), 422, "invalid_request", "audio")
