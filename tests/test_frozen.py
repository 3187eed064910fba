"""What each release stored still opens, and gives the same answers."""

import json
import lzma
from pathlib import Path

import pytest

from models.catalog import FAMILIES
from tests.harness import Server, ok

FROZEN = sorted(Path(__file__).with_name("frozen").glob("*.json"))


def same(actual, expected):
    """Other processors and libraries may round the last digits otherwise. Fields may be added."""
    if isinstance(expected, dict):
        return all(same(actual[name], value) for name, value in expected.items() if name != "next")
    if isinstance(expected, list):
        return len(actual) == len(expected) and all(map(same, actual, expected))
    return actual == (pytest.approx(expected, abs=1e-4) if type(expected) is float else expected)


def test_every_family_is_frozen():
    models = {
        call["answer"]["model"] for path in FROZEN for call in json.loads(path.read_text())["calls"]
    }
    assert models == FAMILIES.keys()


@pytest.mark.parametrize("path", FROZEN, ids=lambda path: path.stem)
def test_a_frozen_database(tmp_path, path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/fitserve.db").write_bytes(
        lzma.decompress(path.with_suffix(".db.xz").read_bytes())
    )
    frozen = json.loads(path.read_text())
    with Server(tmp_path) as server:
        api = server.client
        for call in frozen["calls"]:
            answer = ok(api.post(call["path"], json=call["body"]))
            assert same(answer, call["answer"]), (answer, call)
            version = ok(api.get(f"/v1/models/{answer['model']}/versions/1"))
            assert api.rows_of({"id": version["dataset"]})
        assert api.job({"id": frozen["job"]}, wait=90)["version"] == 1
