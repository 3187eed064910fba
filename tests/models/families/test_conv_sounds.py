"""Sounds on a running service: in a zip and in a table, for `conv` and for the other families."""

import base64
import io

import numpy as np
import polars as pl
import pytest

from models.families.conv.sounds import SoundFile
from models.tables.sounds import as_cell, samples_of
from tests.support.driver import InProcess
from tests.support.harness import fresh, ok, refused
from tests.support.pictures import cell, image_rows, zip_of
from tests.support.sounds import sound_file, sound_rows, sweep


def zipped(rows):
    files = {f"{x['label']}/{i}.wav": base64.b64decode(x["audio"]) for i, x in enumerate(rows)}
    return zip_of(files)


@pytest.fixture(scope="module")
def sweeps(client):
    return client.upload(zipped(sound_rows()))


@pytest.fixture(scope="module")
def version(client, sweeps):
    hum = sound_file(np.sin(np.arange(9_000) / 9))
    background = client.upload(zip_of({"hum.wav": hum}))["id"]
    augment = {"background": background, "shift": 0.2, "gain": 6, "microphone": 0.3}
    request = {"params": {"epochs": 40, "augment": augment}, "refit": False}
    return client.train("conv", fresh(), dataset=sweeps["id"], **request)


def test_a_version_hears_any_format_rate_and_length(client, sweeps, version):
    assert [(x["name"], x["type"]) for x in sweeps["columns"]] == [
        ("audio", "audio"),
        ("label", "category"),
    ]
    assert (version["params"]["sample_rate"], version["params"]["seconds"]) == (8_000, 0.3)
    random, labels = np.random.default_rng(1), ["up", "down", "low"]
    for kind, rate, pause in (("WAV", 8_000, 0), ("MP3", 44_100, 0), ("OGG", 16_000, 20)):
        sounds = [np.pad(sweep(x, random, rate), pause * rate) for x in labels]
        rows = [{"audio": cell(sound_file(x, rate, kind))} for x in sounds]
        assert client.predict(version["model"], rows)["predictions"] == labels
    narrow = [{"audio": cell(sound_file(sweep("up", random, 4_000), 4_000))}]
    assert "high pitches" in client.predict(version["model"], narrow)["warnings"][0]
    # Past the limit on a text.
    large = [{"audio": cell(sound_file(random.uniform(-1, 1, 2_400_000), 16_000))}]
    assert len(client.predict(version["model"], large)["predictions"]) == 1
    picture = [{"audio": image_rows(1)[0]["image"]}]
    refused(client.try_predict(version["model"], picture), 422, "invalid_value", "not a WAV")
    background = version["params"]["augment"]["background"]
    refused(client.delete(f"/v1/datasets/{background}"), 409, "dataset_in_use")


def test_a_version_is_the_base_for_new_classes(client, version):
    kinds, params = ("high", "up"), {"base": f"{version['model']}:1"}
    new = client.train("conv", fresh(), rows=sound_rows(6, 2, kinds), params=params)
    assert client.evaluate(new["model"], rows=sound_rows(20, 3, kinds))["metrics"]["accuracy"] > 0.9
    images = client.submit("conv", fresh(), rows=image_rows(6), params=params)
    refused(images, 422, "invalid_base", "audio")


def test_what_does_not_suit_sounds_is_refused(client, sweeps):
    def submit(**params):
        return client.submit("conv", fresh(), dataset=sweeps["id"], params=params)

    refused(submit(augment={"rotate": 5}), 422, "invalid_request", "augment.rotate")
    refused(submit(image_size=32), 422, "invalid_request", "image_size")
    refused(submit(base="timm/resnet18.a1_in1k"), 422, "invalid_base", "version")
    table = client.upload([{"x": 1}])["id"]
    refused(submit(augment={"background": table}), 422, "invalid_features", "audio")
    good = sound_file(np.ones(800) / 2)
    refused(client.try_upload(good), 422, "unreadable_file", "zip")
    files = {"a/good.wav": good, "a/memo.m4a": b"\0\0\0\x20ftypM4A "}
    refused(client.try_upload(zip_of(files)), 422, "unreadable_file", "memo.m4a", "skip_unreadable")
    assert client.upload(zip_of(files), skip_unreadable=True)["rows"] == 1
    long = {"a/long.flac": sound_file(np.zeros(601 * 4_000), 4_000, "FLAC")}
    refused(client.try_upload(zip_of(long)), 413, "too_long", "long.flac", "600 seconds")


def test_a_table_holds_sounds_and_a_preview_plays_them(client):
    rows = sound_rows(3)
    frame = pl.DataFrame(rows).with_columns(pl.col("audio").str.decode("base64"))
    frame.write_parquet(parquet := io.BytesIO())
    first, second = client.upload(rows), client.upload(parquet.getvalue())
    assert client.rows_of(first) == client.rows_of(second)
    body = {"augment": {"gain": 20}, "rows": [2], "count": 3}
    preview = ok(client.post(f"/v1/datasets/{first['id']}/preview", json=body))
    assert preview["media_type"] == "audio/flac"
    (shown,) = preview["rows"]
    assert shown["original"] == client.rows_of(first)[1]["audio"]
    assert len({samples_of(base64.b64decode(x), 8_000).max() for x in shown["variants"]}) == 3


def test_sound_stands_beside_other_columns():
    api, rows = InProcess(), [x | {"room": i % 2} for i, x in enumerate(sound_rows(45))]
    rows[0]["audio"] = None
    report = api.train("logistic", "m", rows=rows, target="label", split={"folds": 0})
    assert report["importances"][0]["column"] == "audio"
    new = [x | {"room": 0} for x in sound_rows(9, seed=1)]
    answer = api.predict("m", [*new, {"audio": None, "room": 1}])
    assert answer["predictions"][:9] == [x["label"] for x in new]


def test_training_finds_the_loud_piece_of_a_long_sound(tmp_path):
    event = sweep("up", np.random.default_rng(0)).astype(np.float32)
    with (tmp_path / "scratch").open("w+b") as file:
        cells = [as_cell(event, 8_000), as_cell(np.pad(event, (50_000, 20_000)), 8_000)]
        sounds = SoundFile(file, cells, 8_000, 4_000)
        short, long = (sounds.piece(row, np.argmax) for row in range(2))
    assert (len(short), len(long)) == (len(event), 4_000)
    assert long @ long == pytest.approx(short @ short)
