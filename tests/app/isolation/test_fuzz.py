"""Seeded fuzzing of our own parsers: any bytes give a table or a refusal, and nothing else."""

import gc
import gzip
import os
import random
import struct
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import orjson
import polars as pl
import pytest

from app.datasets.form import open_form_file
from app.datasets.formats import open_source
from app.datasets.ingest import stage
from app.datasets.options import ReadOptions
from app.db.blobs import NewBlob
from app.isolation import parser
from app.protocols import inference_request
from app.protocols.invocation import read_invocation, read_params
from app.serving.formats import read_body_rows
from app.settings import Settings
from models.errors import CodedError
from models.features.inputs import Inputs
from models.tables.columns import Input
from tests.support.costly import ARROW, compressed_arrow
from tests.support.files import arrow, lines, parquet, xlsx, zipped
from tests.support.harness import to_csv

# Arrow complains of a ragged line that is not UTF-8, and the form's parser leaves its file open.
pytestmark = pytest.mark.filterwarnings(
    "ignore::pytest.PytestUnraisableExceptionWarning", "ignore::ResourceWarning"
)
#: For a longer run by hand.
SEED, ROUNDS = int(os.environ.get("FUZZ_SEED", 0)), int(os.environ.get("FUZZ_ROUNDS", 1))
SETTINGS = Settings()
ROWS = [
    {"n": 1.5, "c": "a", "b": True, "d": "2024-01-22", "t": 'He said "no", twice'},
    {"n": None, "c": "é", "b": False, "d": "2024-02-03T10:00:00+01:00", "t": "two\nlines"},
    {"n": -3e3, "c": "b", "b": None, "d": None, "t": ""},
]
COLUMNS = {name: [row[name] for row in ROWS] for name in ROWS[0]}
GRID = [list(ROWS[0]), *(list(row.values()) for row in ROWS)]
CSV = to_csv(ROWS)
FILES = [
    *(
        CSV,
        to_csv(ROWS, delimiter="\t"),
        CSV.decode().encode("utf-16"),
        gzip.compress(CSV, mtime=0),
    ),
    lines("Sales", "", "day;€;%", "22.01.24;1.234,50;5%", "23.01.24;(2,00);7%", "Total;1.232,50;"),
    lines("日期,价格", "2024年1月2日,￥1", "2024年1月3日,２", encoding="gb18030"),
    lines("1::F::25", "2::M::35"),
    lines("a   b", '1   "x y"', "2   z", "# Source: ours"),
    lines("@relation r", "@attribute a real", "@attribute 'b c' {x,y}", "@data", "1,x", "?,'y'"),
    *map(orjson.dumps, (ROWS, COLUMNS, GRID, {"data": ROWS}, {"a": {"0": 1}, "b": {"0": [2]}})),
    b"\n".join(map(orjson.dumps, ROWS)),
    *(parquet(COLUMNS), arrow(COLUMNS), zipped({"t.csv": CSV, "README": b"x"})),
]
OPTIONS = [
    *[{}] * 8,
    *[{"on_bad_row": "skip"}] * 2,
    *({"header": x} for x in (True, False)),
    *({name: 2} for name in ("skip_rows", "skip_footer", "header_rows")),
    *({"delimiter": x} for x in ("space", "none", "é", "'", "\\")),
    *({"encoding": x} for x in ("utf-8", "utf-16")),
    *({"format": x} for x in ("json", "jsonl", "arff", "arrow")),
    *({"quotes": False}, {"columns": "n,c"}, {"skip_columns": ["C"]}, {"missing": ["1"]}),
    *({"types": [f"c:{x}"]} for x in ("datetime", "number", "image")),
]
PIECES = [bytes([x]) for x in b"\",\n\r\0'\\ \t;-\xff#[]{}:.e0"]
PIECES += [b"Total", b"1e999", b"9" * 30, b"inf", b"NaN", b"null", b"0/0/00", b"\\ud800", b"[[]]"]

INPUTS = Inputs(
    [
        Input(name="n", type="number"),
        Input(name="c", type="category", categories=["a", "b"]),
        Input(name="b", type="boolean"),
        Input(name="d", type="datetime"),
        Input(name="t", type="text"),
    ]
)
PLAIN_INPUTS = Inputs(INPUTS.specs[:3])


def mutations(seeds, count):
    chance = random.Random(SEED)
    for _ in range(count * ROUNDS):
        data = bytearray(chance.choice(seeds))
        for _ in range(chance.choice([1, 1, 2, 4])):
            at, other = chance.randrange(len(data) + 1), chance.choice(seeds)
            start = chance.randrange(len(other))
            length, piece = chance.choice(
                [
                    *[(0, chance.choice(PIECES)), (1, chance.choice(PIECES))] * 2,
                    (1, chance.randbytes(1)),
                    (chance.choice([1, 3, 20, len(data)]), b""),
                    (0, other[start : start + 30]),
                ]
            )
            data[at : at + length] = piece
        yield bytes(data), chance


@contextmanager
def read_or_refused(outcomes, *case):
    try:
        yield
        outcomes.add("read")
    except CodedError as refusal:
        outcomes.add(refusal.code)
    except BaseException as error:
        error.add_note(f"The input: {case}")
        raise


def test_uploads(tmp_path):
    outcomes, path = set(), tmp_path / "body"
    for data, chance in mutations([*FILES, xlsx(*GRID)], 1_000):
        options, parts = ReadOptions(**chance.choice(OPTIONS)), []
        path.write_bytes(data)
        blob = SimpleNamespace(add_part=parts.append, blob=NewBlob("fuzz"))
        with read_or_refused(outcomes, data, options), path.open("rb") as file:
            with open_source(file, options, SETTINGS) as source:
                values = stage(blob, source, options.type_options(), options).values
            assert sum(len(pl.read_parquet(part)) for part in parts) == values["rows"]
            orjson.dumps(values)
    assert outcomes >= {"read", "unreadable_file", "invalid_value", "invalid_json"}


def _binary_inference():
    texts = b"".join(struct.pack("<I", 1) + x for x in (b"a", b"b"))
    tensors = (
        ("n", "FP32", struct.pack("<2f", 1, 2)),
        ("c", "BYTES", texts),
        ("b", "BOOL", b"\0\1"),
    )
    inputs = [
        {"name": x, "datatype": kind, "shape": [2], "parameters": {"binary_data_size": len(data)}}
        for x, kind, data in tensors
    ]
    return orjson.dumps({"inputs": inputs}).ljust(400) + b"".join(data for *_, data in tensors)


def _inference(datatypes):
    named = zip(COLUMNS.items(), datatypes, strict=True)
    inputs = [{"name": x, "datatype": kind, "shape": [3], "data": y} for (x, y), kind in named]
    return orjson.dumps({"inputs": inputs, "outputs": [{"name": "predictions"}]})


def _own(content_type):
    return lambda body, inputs: read_body_rows(inputs, body, content_type, SETTINGS)


def _mlflow(body, inputs):
    read_params(body, SETTINGS)
    return read_invocation(body, "", SETTINGS, inputs)[0]


def _v2(length):
    return lambda body, inputs: inference_request.read_request(body, length, SETTINGS, inputs)[0]


_FRAMES = {
    "dataframe_split": {"columns": GRID[0], "data": GRID[1:]},
    "dataframe_records": [row | {"d": 1705917600000} for row in ROWS],
    "instances": GRID[1:],
    "inputs": COLUMNS,
}
BODIES = {
    "json": (_own(""), [orjson.dumps({"rows": ROWS})]),
    "csv": (_own("text/csv"), [CSV, to_csv(ROWS[:1]), to_csv(ROWS, delimiter=";")]),
    "arrow": (
        _own(ARROW),
        [
            arrow(COLUMNS),
            compressed_arrow(COLUMNS),
            pl.DataFrame(ROWS).write_ipc_stream(None).getvalue(),
        ],
    ),
    "mlflow": (_mlflow, [orjson.dumps({x: y, "params": {}}) for x, y in _FRAMES.items()]),
    "v2": (_v2(b""), [_inference(["FP64", "BYTES", "BOOL", "BYTES", "BYTES"])]),
    "v2 binary": (_v2(b"400"), [_binary_inference()]),
}


@pytest.mark.parametrize("kind", BODIES)
def test_predictions(kind):
    (read, seeds), outcomes = BODIES[kind], set()
    with patch.object(parser._PROCESS, "settings", SETTINGS):
        for data, chance in mutations(seeds, 400):
            inputs = chance.choice([INPUTS, PLAIN_INPUTS])
            with read_or_refused(outcomes, data, len(inputs.specs)):
                rows = read(data, inputs)
                assert rows.values.shape[1] == len(inputs.numeric)
                assert [len(x) for x in rows.objects] == [len(rows)] * len(inputs.non_numeric)
    assert "read" in outcomes
    assert len(outcomes) > 2


def test_forms(tmp_path):
    head = 'Content-Disposition: form-data; name="file"; filename="t.csv"'
    form, outcomes = f"--b\r\n{head}\r\n\r\n".encode() + CSV + b"\r\n--b--\r\n", set()
    for data, _ in mutations([form], 300):
        (path := tmp_path / "body").write_bytes(data)
        with (
            read_or_refused(outcomes, data),
            open_form_file(path, "multipart/form-data; boundary=b") as file,
        ):
            file.seek(0)
            assert file.read() in data
    gc.collect()
    assert outcomes == {"read", "invalid_request", "unreadable_body"}
