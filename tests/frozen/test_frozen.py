"""What each release stored still opens, gives the same answers, and can be trained on again."""

import json
import lzma
from pathlib import Path

import pytest

from models.catalog import FAMILIES
from tests.conftest import DATABASES
from tests.support.harness import Process, Server, eventually, ok
from tests.support.planted import rating_rows

FROZEN = sorted(Path(__file__).parent.glob("*.json"))
#: A page's cursor and id, and the rows that a chart shows among those with equal predictions.
_FREE_TO_CHANGE = {"next", "list", "points"}


def differences(actual, expected, place=""):
    """Other processors and libraries may round the last digits otherwise. Fields may be added."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        for name in expected.keys() - _FREE_TO_CHANGE:
            # An evaluation that runs again has today's method for its intervals.
            if (inner := f"{place}.{name}") != ".result.intervals":
                yield from differences(actual.get(name, "absent"), expected[name], inner)
    elif isinstance(expected, list) and isinstance(actual, list) and len(actual) == len(expected):
        for position, pair in enumerate(zip(actual, expected, strict=True)):
            yield from differences(*pair, f"{place}[{position}]")
    elif actual != (pytest.approx(expected, abs=1e-4) if type(expected) is float else expected):
        yield place, actual, expected


def as_sent(spec):
    """A new version has today's conventions for its features, and takes the same rows."""
    return {x: y for x, y in spec.items() if x not in ("local_clock", "zones", "tokenizer")}


def replay(api, call):
    method, headers = call.get("method", "POST"), call.get("headers")
    return ok(api.request(method, call["path"], json=call["body"], headers=headers))


def assert_still_erased(api, model, rows):
    """In the dataset of the time, and in an upload that brings the old rows again."""
    assert {"u2", "u3"} & {row["user"] for row in rows} == {"u3"}
    assert api.evaluate(model, rows=rating_rows())["rows"] == len(rows)


def test_every_family_is_frozen():
    answers = (call["answer"] for x in FROZEN for call in json.loads(x.read_text())["calls"])
    assert {answer["family"] for answer in answers if "family" in answer} == FAMILIES.keys()


@pytest.mark.parametrize(
    ("path", "database_url"),
    # A restore migrates in SQLite and then copies, so a second release adds nothing but its rows.
    [(x, y) for x in FROZEN for y in DATABASES if (x.stem, y) != ("0.1.0", "postgres")],
    ids=lambda x: getattr(x, "stem", x),
    indirect=["database_url"],
)
def test_a_frozen_database(tmp_path, path, database_url):
    (tmp_path / "data").mkdir()
    file = tmp_path / "data/fitserve.db"
    file.write_bytes(lzma.decompress(path.with_suffix(".db.xz").read_bytes()))
    if database_url is not None:
        assert Process(tmp_path, database_url, "restore", str(file)).launch().process.wait(90) == 0
    frozen = json.loads(path.read_text())
    with Server(tmp_path, database_url) as server:
        api = server.client
        calls = frozen["calls"]
        if database_url is not None:
            # The predictions read every version. One job shows that its rows can be read too.
            jobs = [call for call in calls if "/evaluate" in call["path"]]
            calls = [call for call in calls if call not in jobs[1:]]
        for call in calls:
            assert list(differences(replay(api, call), call["answer"])) == [], call["path"]
        for url, text in frozen.get("files", {}).items():
            assert api.get(url).text == text
        assert api.job({"id": frozen["job"]}, wait=90)["version"] == 1
        if model := frozen.get("scheduled"):
            # Its waiting upload has the target's sign changed.
            schedule = f"/v1/models/{model}/schedule"
            assert "sign" in eventually(lambda: ok(api.get(schedule))["held_back"], 90)[0]["detail"]
            ok(api.post(f"{schedule}/accept"))
            eventually(lambda: ok(api.get(schedule))["last_run"]["outcome"] == "live", 90)
        # Each quick family is trained again once.
        done = {"auto", "content", "conv", "neural"}
        for model in ok(api.get("/v1/models?limit=1000"))["items"]:
            version = ok(api.get(f"/v1/models/{model['name']}/versions/1"))
            rows = api.rows_of({"id": version["dataset"]})
            assert rows
            if model["name"].startswith("shop-"):
                assert_still_erased(api, model["name"], rows)
            if database_url is None and version["family"] not in done and path.stem != "0.1.0":
                done.add(version["family"])
                again = api.train(version["family"], model["name"], **version["request"])
                assert list(map(as_sent, again["inputs"])) == list(map(as_sent, version["inputs"]))
    assert not server.errors()
