"""Image datasets, and what `conv` does beyond the contract of every family."""

import base64
import io
import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

from models.tables.images import LONGEST_SIDE, ImageReader, pixels
from tests.support.harness import ROOT, Server, fresh, ok, refused, to_csv
from tests.support.networks import write_small_resnet
from tests.support.pictures import STRIPES, cell, draw, file_of, image_rows, zip_of
from tests.support.planted import line_rows

HUB_BASE = "timm/resnet18.a1_in1k"
QUICK = {"epochs": 15, "filters": [8, 8]}
PICTURE = file_of(draw("across", np.random.default_rng(0)))


def folders(rows, prefix=""):
    named = enumerate(rows)
    return {f"{prefix}{x['label']}/{i}.png": base64.b64decode(x["image"]) for i, x in named}


@pytest.fixture(scope="module")
def base_folder(tmp_path_factory):
    return write_small_resnet(tmp_path_factory.mktemp("base"))


@pytest.fixture(scope="module")
def api(tmp_path_factory, base_folder):
    settings = {"max_archive_members": 300, "max_image_pixels": 1_000_000}
    settings["pretrained_bases"] = f"{HUB_BASE},{base_folder},{base_folder}/absent"
    settings["max_decompressed_size"] = "20MB"
    # These images are too small to gain from a second thread, which the contract suite has.
    settings["job_threads"] = 1
    with Server(tmp_path_factory.mktemp("conv"), **settings) as server:
        yield server.client
    assert "Traceback" not in server.log.read_text()


@pytest.fixture(scope="module")
def stripes(api):
    return api.upload(zip_of(folders(image_rows())))["id"]


@pytest.fixture(scope="module")
def version(api, stripes):
    return api.train("conv", fresh(), dataset=stripes, params=QUICK)


def chances(api, model, *files):
    return api.predict(model, [{"image": cell(x)} for x in files])["probabilities"]


def test_a_zip_as_people_make_it(api):
    files = dict.fromkeys(
        ["pets/v2/cat/a.PNG", "pets/v2/cat/old/b.png", "pets/v2/007/c.png"], PICTURE
    )
    files |= dict.fromkeys(
        ["__MACOSX/pets/._a.png", "pets/.DS_Store", "pets/v2/cat/Thumbs.db"], b"x"
    )
    dataset = api.upload(zip_of(files | {"pets/notes.txt": b"hello", "pets/v2/empty/": b""}))
    assert {x["name"]: x["type"] for x in dataset["columns"]} == {
        "image": "image",
        "label": "category",
    }
    assert dataset["warnings"] == ["1 other file(s) were skipped: 'pets/notes.txt'."]
    assert api.rows_of(dataset) == [
        {"image": cell(PICTURE), "label": x} for x in ("007", "cat", "cat")
    ]


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["all/cat/1.png", "all/cat/2.png"], ["cat", "cat"]),
        (["test/dog/1.png", "train/cat/1.png"], ["dog", "cat"]),
        (["all/cat/1.png", "all/dog/1.png", "cover.png"], ["cat", "dog", None]),
        (["all\\chat\\1.png", "all\\éléphant\\1.png"], ["chat", "éléphant"]),
    ],
)
def test_the_folder_that_names_the_class(api, names, labels):
    dataset = api.upload(zip_of(dict.fromkeys(names, PICTURE)))
    assert [row["label"] for row in api.rows_of(dataset)] == labels


def test_a_table_in_the_zip_gives_several_labels(api):
    rows = image_rows()
    files = {f"set/img/{i}.png": base64.b64decode(x["image"]) for i, x in enumerate(rows)}
    tags = ["|".join(x for x in ("striped", "red") if row[x]) for row in rows]
    files["set/labels.csv"] = to_csv([{"file": f"{i}.png", "tags": x} for i, x in enumerate(tags)])
    dataset, model = api.upload(zip_of(files)), fresh()
    assert [x["name"] for x in dataset["columns"]] == ["image", "red", "striped"]
    request = {"target": ["striped", "red"], "params": {"epochs": 20}}
    api.train("conv", model, dataset=dataset["id"], **request, refit=False)
    answer = api.predict(model, image_rows(6, seed=1))
    assert ["|".join(x) for x in answer["predictions"]] == tags[:6]
    del files["set/img/7.png"]
    refused(api.try_upload(zip_of(files)), 422, "unreadable_file", "labels.csv", "7.png")


def test_bad_zips_are_refused(api):
    cut = zip_of({"a/good.png": PICTURE, "a/cut.png": PICTURE[:200]})
    refused(api.try_upload(cut), 422, "unreadable_file", "a/cut.png", "skip_unreadable")
    assert api.upload(cut, skip_unreadable=True)["rows"] == 1
    refused(api.try_upload(cut[:-30]), 422, "unreadable_file", "damaged")
    refused(api.try_upload(zip_of({"a/": b""})), 422, "unreadable_file", "no image")
    for count in (301, 9_000):
        many = zip_of({f"a/{i}.png": b"" for i in range(count)})
        refused(api.try_upload(many), 413, "too_many_files", "300")
    refused(api.try_upload(zip_of({"a/0.png": bytes(21_000_000)})), 413, "too_large")
    huge = file_of(Image.new("1", (1_001, 1_000)))
    refused(api.try_upload(zip_of({"a/huge.png": huge})), 413, "too_many_pixels", "a/huge.png")


def test_one_picture_in_every_colour_mode(api, version):
    image, model = Image.open(io.BytesIO(PICTURE)), version["model"]
    modes = [file_of(image.convert(mode)) for mode in ("RGB", "RGBA", "L", "P")]
    deep = Image.fromarray(np.asarray(image.convert("L")).astype(np.uint16) * 257)
    answers = chances(api, model, *modes, file_of(deep), file_of(image.convert("CMYK"), "TIFF"))
    assert answers[0] == answers[1] == answers[5]
    assert answers[2] == answers[4]
    assert set(np.argmax(answers, axis=1)) == {STRIPES.index("across")}
    huge = file_of(Image.new("1", (1_001, 1_000)))
    for bad, cause in {
        cell(PICTURE[:200]): "cut short",
        None: "needed",
        cell(huge): "limit",
    }.items():
        rows = [{"image": cell(PICTURE)}, {"image": bad}]
        refused(api.try_predict(model, rows), 422, "invalid_value", "Row 2", cause)


def test_a_photo_means_the_same_uploaded_and_sent(api, version):
    upright, model = Image.open(io.BytesIO(PICTURE)).resize((900, 600)), version["model"]
    exif = Image.Exif()
    exif[0x0112] = 6
    photo = file_of(upright.rotate(90, expand=True), "JPEG", exif=exif)
    (row,) = api.rows_of(api.upload(zip_of({"across/photo.jpg": photo})))
    stored = base64.b64decode(row["image"])
    assert Image.open(io.BytesIO(stored)).size == (256, 171)
    sent, uploaded = chances(api, model, photo, stored)
    assert sent == uploaded
    as_url = api.predict(model, [{"image": f"data:image/jpeg;base64,{cell(photo)}"}])
    assert (as_url["predictions"], as_url["probabilities"]) == (["across"], [sent])


def test_brightness_can_be_the_signal_in_images_of_floats(api):
    def rows(seed):
        noise = np.random.default_rng(seed).random((24, 8, 8), np.float32)
        files = (
            file_of(Image.fromarray(x * (1 + i % 2 * 2) / 1e3), "TIFF") for i, x in enumerate(noise)
        )
        return [{"image": cell(x), "label": ["dim", "bright"][i % 2]} for i, x in enumerate(files)]

    version = api.train("conv", fresh(), rows=rows(0), params={"filters": [4]})
    assert api.predict(version["model"], rows(1))["predictions"] == ["dim", "bright"] * 12


def test_training_images_are_recognized_in_any_format(api, version):
    rows = image_rows(10) + image_rows(5, seed=1)
    table = pa.Table.from_pylist([x | {"image": base64.b64decode(x["image"])} for x in rows])
    pyarrow.parquet.write_table(table, file := io.BytesIO())
    for source in ({"rows": rows}, {"dataset": api.upload(file.getvalue())["id"]}):
        assert api.evaluate(version["model"], **source)["rows_seen_in_training"] == 10


@given(
    st.tuples(st.integers(1, 400), st.integers(1, 400)),
    st.sampled_from(["1", "L", "LA", "P", "RGB", "RGBA"]),
    st.integers(0, 3_000),
)
@example((1, 257), "1", 0)
@example((1_300, 2), "RGB", 0)
def test_a_cell_is_small_and_reads_as_itself(size, mode, place):
    noise = np.random.default_rng(place).integers(0, 256, (*size, 4), np.uint8)
    file = file_of(Image.fromarray(noise).convert(mode), compress_level=1)
    stored = ImageReader()(file)
    assert max(Image.open(io.BytesIO(stored)).size) <= LONGEST_SIDE
    assert ImageReader()(stored) == stored
    assert pixels(stored, 9, color=True).shape == (9, 9, 3)
    with pytest.raises(ValueError, match="image"):
        ImageReader()(file[: min(place, len(file) // 2)])


def test_a_table_without_images_is_refused(api):
    refused(
        api.submit("conv", fresh(), rows=line_rows(), target="y"), 422, "invalid_features", "zip"
    )


def test_settled_params_repeat_the_fit(api):
    random = np.random.default_rng(0)
    rows = [x | {"label": str(random.choice(STRIPES))} for x in image_rows(60)]
    request = {"rows": rows, "refit": False}
    first = api.train(
        "conv", fresh(), **request, params={"filters": [8], "augment": {"noise": 0.01}}
    )
    # Random labels can only be learned by heart, so validation chooses an early epoch.
    assert first["params"]["stop_after"] < first["params"]["epochs"]
    second = api.train("conv", fresh(), **request, params=first["params"])
    assert second["metrics"] == first["metrics"]


def test_transfer_from_a_version(api, stripes, version):
    model, rows = version["model"], image_rows(45, seed=2)
    weights = []
    for fine_tune in (False, True):
        params = {"base": f"{model}:live", "fine_tune": fine_tune, "augment": {"flip": "both"}}
        new = api.train("conv", fresh(), rows=rows, target="striped", params=params, refit=False)
        assert new["params"]["base"] == f"{model}:1"
        assert api.evaluate(new["model"], rows=image_rows(seed=1))["metrics"]["accuracy"] > 0.95
        weights.append(new["details"]["weights"])
    assert weights[0] == weights[1] < version["details"]["weights"]

    def submit(**params):
        return api.submit("conv", fresh(), dataset=stripes, params=params)

    refused(submit(base=f"{model}:1", image_size=32), 422, "invalid_base", "image_size")
    api.train("linear", linear := fresh(), rows=line_rows(), target="y")
    refused(submit(base=f"{linear}:1"), 422, "invalid_base", "linear")
    refused(submit(base=str(ROOT)), 422, "base_not_allowed", "FITSERVE_PRETRAINED_BASES")
    refused(submit(fine_tune=True), 422, "invalid_request", "base")


def test_transfer_from_a_folder(api, stripes, base_folder):
    params = {"base": str(base_folder)}
    new = api.train("conv", fresh(), dataset=stripes, params=params, refit=False)
    assert new["metrics"]["test"]["accuracy"] > 0.9
    params = {"base": f"{base_folder}/absent"}
    job = ok(api.submit("conv", fresh(), wait=100, dataset=stripes, params=params))
    assert job["error"]["code"] == "base_unavailable"


def test_transfer_from_the_hub(api):
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download(HUB_BASE, "model.safetensors")
    except Exception as error:
        pytest.skip(f"needs the Hugging Face Hub, for {HUB_BASE}: {type(error).__name__}")
    new = api.train("conv", fresh(), rows=image_rows(18), params={"base": HUB_BASE})
    assert api.evaluate(new["model"], rows=image_rows(60, seed=1))["metrics"]["accuracy"] > 0.9


def check_against_keras(base_folder):
    from models.augment.images import augmented
    from models.augment.params import Augment
    from models.families.conv.engine import ConvEngine
    from models.families.conv.network import build_body, with_weights_of
    from models.families.links import probabilities
    from models.features.rows import Rows
    from models.networks.backbone import plain_backbone
    from models.networks.export import to_onnx
    from models.networks.resnet import load_resnet

    random = np.random.default_rng(0)
    cells = [base64.b64decode(row["image"]) for row in image_rows(8)]
    for backbone in (plain_backbone(13, False, [4, 6]), load_resnet(base_folder)):
        shape = {"size": backbone.size, "color": backbone.color}
        body, images = build_body(backbone), np.stack([pixels(x, **shape) for x in cells]) / 255
        body(images, training=True)
        vectors = body(images).numpy()
        kernel, bias = random.normal(0, 0.3, (vectors.shape[1], 3)), random.normal(size=3)
        onnx = to_onnx(with_weights_of(body, backbone), [kernel, bias])
        engine = ConvEngine(None, {"onnx": onnx, "outputs": 3, "multilabel": False, **shape})
        served = engine(Rows(np.empty((len(cells), 0)), [cells]))
        np.testing.assert_allclose(served, probabilities(vectors @ kernel + bias), atol=1e-5)

    images = images.astype(np.float32)
    flipped = augmented(images, Augment(flip="horizontal"), random)
    same, mirrored = (
        np.isclose(flipped, x, atol=1e-4).all(axis=(1, 2, 3)) for x in (images, images[:, :, ::-1])
    )
    assert (same ^ mirrored).all()
    assert 0 < mirrored.sum() < len(images)
    for name in ("rotate", "zoom", "shift", "contrast", "noise"):
        changed = augmented(images, Augment(**{name: 0.3}), random)
        assert np.abs(changed - images).max() > 1e-3, name
        if name in ("rotate", "zoom"):
            np.testing.assert_allclose(changed[:, 16, 16], images[:, 16, 16], atol=1e-4)


def test_served_answers_match_keras_and_augmentation_keeps_the_centre(base_folder):
    # In a process of its own, so that TensorFlow's threads stay out of the test run.
    module = "tests.models.families.test_conv"
    code = f"from {module} import *; check_against_keras({str(base_folder)!r})"
    environment = os.environ | {"KERAS_BACKEND": "tensorflow"}
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=ROOT, env=environment, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
