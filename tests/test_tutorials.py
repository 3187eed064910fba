"""Each walk-through runs as it is written, prints what it shows, and is right in what it claims."""

import csv
import io
import json
import re
import runpy
import shutil

import pytest
from huggingface_hub import hf_hub_download

from tests.support.harness import ROOT
from tests.support.manual import TUTORIALS, all_blocks, fresh_clone, needs_curl, run_script

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
END_OF_STEP = "<end of step>"
#: Not the digits in a name, such as `feb-1`.
NUMBER = r"(?<![\w.-])(\d+(?:\.\d+)?)"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with fresh_clone(tmp_path_factory.mktemp("clone")) as server:
        yield server
    assert not server.errors()


def assert_shows(shown, printed):
    """The shown lines were printed in this order, with about these numbers. `...` is any text."""
    position = 0
    for part in filter(None, map(str.strip, re.split(r"\.\.\.|\n", shown))):
        pieces = re.split(NUMBER, part)
        words = [r"\s*".join(map(re.escape, re.split(r"\s+", x))) for x in pieces[::2]]
        # Figures move a little between machines and library versions.
        numbers = [pytest.approx(float(x), rel=0.05, abs=0.03) for x in pieces[1::2]]
        for match in re.compile(NUMBER.join(words)).finditer(printed, position):
            if list(map(float, match.groups())) == numbers:
                position = match.end()
                break
        else:
            pytest.fail(f"The page shows\n{part}\nbut the step printed\n{printed}")


def follow(service, name, language="sh", *, before=None, afterwards=""):
    """Run a page in one session. Returns a function that gives a step's output, by its code."""
    steps = []
    for kind, text in all_blocks(TUTORIALS / name):
        assert kind in (language, "text")
        if kind == language:
            steps.append({"code": text, "shown": ""})
        else:
            steps[-1]["shown"] += text
    steps.append({"code": afterwards, "shown": ""})
    end = {"sh": "\necho {!r}\n", "python": "\nprint({!r})\n"}[language].format(END_OF_STEP)
    script = end.join(x["code"] for x in steps)
    for command, extra in (before or {}).items():
        assert command in script
        script = script.replace(command, f"{extra}\n{command}")
    outputs = run_script(service, script, language).split(f"{END_OF_STEP}\n")
    printed = {}
    for step, output in zip(steps, outputs, strict=True):
        assert_shows(step["shown"], output)
        printed[step["code"]] = output

    def output_of(code):
        (found,) = (output for step, output in printed.items() if code in step)
        return found

    return output_of


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_churn(service):
    # The log is written behind the answers, and no reader types as fast as this test.
    pause = "for _ in {1..50}; do fitserve performance churn | grep -q 1,000 && break; done"
    output_of = follow(service, "churn.md", before={"fitserve performance": pause})
    groups = re.findall(r"^(\d+) to (\d+) +(\w+)", output_of("performance"), re.M)
    assert {state for low, _, state in groups if int(low) > 80} == {"worse"}
    assert {state for _, high, state in groups if int(high) <= 80} == {"ok"}
    assert len(rows_of((service.folder / "risk.csv").read_text())) == 1_000


@needs_curl
def test_price(service):
    halves = "fitserve predict prices examples/houses-later.csv --interval 0.5 --keep price"
    output_of = follow(service, "price.md", afterwards=halves)
    result = json.loads(output_of("/train"))["result"]
    assert result["baseline"]["test"]["mae"] > 4 * result["metrics"]["test"]["mae"]
    small, large = (high - low for low, high in json.loads(output_of("interval=0.9"))["intervals"])
    ((low, high),) = json.loads(output_of("interval=0.5"))["intervals"]
    assert high - low < small < large / 2
    files = {0.9: (service.folder / "priced.csv").read_text(), 0.5: output_of(halves)}
    for level, text in files.items():
        rows = [{name: float(x) for name, x in row.items()} for row in rows_of(text)]
        covered = sum(x["interval_low"] <= x["price"] <= x["interval_high"] for x in rows)
        assert covered / len(rows) == pytest.approx(level, abs=0.05)


def test_text(service):
    try:
        hf_hub_download(ENCODER, "model.safetensors")
    except Exception as error:
        pytest.skip(f"needs the Hugging Face Hub, for {ENCODER}: {type(error).__name__}")
    output_of = follow(service, "text.md", afterwards="fitserve rollback intents")
    words, both = map(float, re.search(r"accuracy +(\S+) +(\S+)", output_of("compare")).groups())
    assert both > words + 0.2
    login, weather = (
        max(float(x) for name, x in row.items() if name.startswith("probability_"))
        for row in rows_of(output_of("fitserve predict"))
    )
    assert weather < 0.8 < login
    assert "version 1" in output_of("rollback")


def test_shop(service):
    afterwards = """
from fitserve import ApiError
for user, field in [("7", "title"), ("visitor", "stock")]:
    try:
        print(browser.recommend("shop", user, fields=[field]))
    except ApiError as error:
        print(type(error).__name__)
"""
    output_of = follow(service, "shop.md", "python", afterwards=afterwards)
    assert output_of("ApiError").split() == ["Forbidden", "InvalidRequest"]
    products = rows_of((ROOT / "examples/shop-products.csv").read_text())
    assert [x["stock"] for x in products if x["title"] == "Tomato seeds"] == ["0"]


def test_the_generated_files_are_what_their_script_writes(tmp_path):
    runpy.run_path(shutil.copy(ROOT / "examples/generate.py", tmp_path), run_name="__main__")
    written = list(tmp_path.glob("*.csv"))
    assert len(written) == 7
    assert [
        x.name for x in written if x.read_text() != (ROOT / "examples" / x.name).read_text()
    ] == []
