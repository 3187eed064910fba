"""Seeded property tests of the learning half's own logic."""

import math
from datetime import UTC, datetime
from unittest.mock import patch

import numpy as np
import orjson
import polars as pl
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as reference

from app.serving import tables
from app.settings import Settings
from models import artifact
from models.errors import ArtifactError, CellError, InputError
from models.families.xgboost.convert import convert
from models.features.inputs import Inputs
from models.features.rows import Rows
from models.features.spec import Input
from models.kernels.trees import TreeEnsemble
from models.tables import cells
from models.tables.columns import Column
from models.tables.series import read_numeric
from models.tables.table import Table
from models.tasks.fingerprints import fingerprint_rows
from models.tasks.requests import Split
from models.tasks.split import split_rows
from models.tasks.tabular.classification import ClassificationHead
from models.tasks.tabular.regression import regression_metrics

seeds = st.integers(0, 2**31)
STYLES = [("", "."), (",", "."), (".", ","), ("", ","), ("\u202f", ","), ("'", ".")]


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=8),
    st.sampled_from(STYLES),
    st.sampled_from(["{}", "${}", "{} €", "{}%", " {} "]),
)
def test_numbers_survive_any_style(cents, style, frame):
    marks = str.maketrans({",": style[0], ".": style[1]})
    texts = [frame.format(f"{x / 100:,.2f}".translate(marks)) for x in cents]
    table = Table.infer(pl.DataFrame({"n": texts}))
    assert table.profile.columns[0].type == "number"
    assert table.numeric("n").tolist() == [x / 100 for x in cents]


@pytest.mark.parametrize("count", [1_500, 30_000])
def test_thousands_marks_count_however_far_down_they_begin(count):
    visits = [f"{i:,}".replace(",", ".") for i in range(1, count)]
    table = Table.infer(pl.DataFrame({"visits": visits, "price": ["2,5"] * len(visits)}))
    assert table.numeric("visits").tolist() == list(range(1, count))


def test_a_decimal_point_counts_however_far_down_it_is_proven():
    sizes = [f"1.{i}" for i in range(101, 900)] + ["2.5"]
    table = Table.infer(pl.DataFrame({"size": sizes, "price": ["2,5"] * len(sizes)}))
    assert table.numeric("size").max() == 2.5


@given(st.integers(0, 5_000), st.integers(1, 2**23))
def test_work_in_blocks_is_bounded_and_keeps_the_order(count, width):
    def work(block):
        assert len(block) <= max(1, 2**21 // width)
        return -block.values

    values = np.arange(count)[:, None]
    np.testing.assert_array_equal(Rows(values).apply(work, width), -values)


@given(
    st.datetimes(datetime(1900, 1, 1), datetime(2100, 1, 1)),
    st.sampled_from(
        [
            "%Y-%m-%dT%H:%M",
            "%d.%m.%Y %H:%M",
            "%d/%m/%Y %I:%M %p",
            "%b %d, %Y %H:%M",
            "%Y/%m/%d %H:%M",
        ]
    ),
)
def test_dates_survive_any_style(moment, pattern):
    column = Column(name="d", type="datetime", day_first=True)
    expected = moment.replace(second=0, microsecond=0, tzinfo=UTC).timestamp()
    assert cells.read_datetime(moment.strftime(pattern), column) == expected


@given(
    st.text("0123456789.,-+e ", max_size=7)
    | st.from_regex(
        r"20\d\d-[01]\d-[0-3]\d([T ][012]\d:[0-6]\d:[0-6]\d)?",
        fullmatch=True,
        alphabet="0123456789-:T ",
    ),
    st.sampled_from(["number", "datetime"]),
    st.sampled_from([None, ".", ","]),
    st.booleans(),
)
def test_the_column_shortcuts_agree_with_the_cell_rules(text, kind, decimal, grouped):
    column = Column(name="n", type=kind, decimal=decimal, grouped=grouped)
    try:
        expected = cells.NUMERIC_READERS[kind](text, column)
    except ValueError:
        with pytest.raises(CellError):
            read_numeric(pl.Series([text]), column)
    else:
        np.testing.assert_equal(read_numeric(pl.Series([text]), column), [expected])


@given(
    st.lists(
        st.fixed_dictionaries(
            {
                "n": st.none() | st.floats(-1e9, 1e9) | st.integers(-9, 9) | st.just("2.5"),
                "c": st.sampled_from([None, "a", " A", "b", "NA", "new", 1, 1.0, True]),
                "b": st.sampled_from([None, True, False, "YES", "n", 0, 1]),
                "t": st.none() | st.text("ab ", max_size=5),
            }
        ),
        max_size=4,
    )
)
def test_the_quick_json_path_agrees_with_the_general_one(rows):
    kinds = {"t": "text", "b": "boolean", "n": "number"}
    specs = [Input(name=name, type=kind) for name, kind in kinds.items()]
    inputs = Inputs([*specs, Input(name="c", type="category", categories=["1", "a", "b"])])
    quick, general = inputs.from_json(orjson.dumps({"rows": rows}), 9), inputs.from_records(rows)
    np.testing.assert_equal(quick.values, general.values)
    assert (quick.texts, quick.warnings) == (general.texts, general.warnings)


def outcome(read):
    try:
        rows = read()
    except InputError as error:
        return error.code
    return [rows.values.tolist(), list(map(list, rows.texts)), rows.warnings]


ODD_NUMBERS = ["", "NA", "1", "-2.50", " 3", "1e3", "1e200", "nan", "inf", "0x10", "1_0", '"1,5"']
ODD_WORDS = ["", "NA", "a", " A ", "1", "1.0", "new", "yes", '"a"', '"a\nb"', ' "b"', 'a"', '"a']


@settings(max_examples=400)
@given(
    st.lists(st.tuples(st.sampled_from(ODD_NUMBERS), st.sampled_from(ODD_WORDS)), max_size=3),
    st.sampled_from(["category", "text", "boolean", "number"]),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
)
def test_plain_csv_and_arrow_agree_with_the_general_way(rows, kind, end):
    known = ["1", "a", "b"] if kind == "category" else None
    inputs = Inputs([Input(name="c", type=kind, categories=known), Input(name="n", type="number")])
    csv = end.join(["n,c", *map(",".join, rows), ""]).encode()
    frame = pl.DataFrame(rows, {"n": str, "c": str}, orient="row")
    arrow = frame.cast({"n": float}, strict=False).write_ipc_stream(None).getvalue()
    for read in (
        lambda: tables.read_csv(inputs, csv, "text/csv", Settings()),
        lambda: tables.read_arrow(inputs, arrow, Settings()),
    ):
        with patch.object(tables, "_from_plain", return_value=None):
            general = outcome(read)
        np.testing.assert_equal(outcome(read), general)


@given(seeds, st.integers(30, 300), st.booleans())
def test_a_split_is_a_stratified_partition_that_keeps_groups_whole(seed, count, grouped):
    random = np.random.default_rng(seed)
    strata, groups = random.geometric(0.6, count), random.integers(0, 25, count)
    parts = split_rows(count, Split(), seed, strata=strata, groups=groups if grouped else None)
    sides = [parts.train, parts.validation, parts.test]
    assert sorted(np.concatenate(sides)) == list(range(count))
    if grouped:
        assert sum(len(set(groups[side])) for side in sides) == len(set(groups))
    else:
        for stratum, size in zip(*np.unique(strata, return_counts=True), strict=True):
            assert (strata[parts.train] == stratum).sum() == math.ceil(0.6 * size - 1e-9)


@given(seeds, st.integers(2, 5))
def test_metrics_agree_with_scikit_learn(seed, classes):
    random = np.random.default_rng(seed)
    y = np.r_[np.arange(classes), random.integers(0, classes, 40)]
    # Coarse scores, so that there are ties.
    scores = random.integers(1, 6, (len(y), classes)) + np.eye(classes)[y]
    scores /= scores.sum(axis=1, keepdims=True)
    labels = {"column": {"name": "y", "type": "number"}, "classes": list(range(classes))}
    head = ClassificationHead(
        {"labels": labels, "positive": 1 if classes == 2 else None, "threshold": 0.5}
    )
    predicted = (scores[:, 1] >= 0.5) if classes == 2 else scores.argmax(axis=1)
    precision, recall, f1, _ = reference.precision_recall_fscore_support(
        y, predicted, average="binary" if classes == 2 else "macro", zero_division=0
    )
    expected = {
        "accuracy": reference.accuracy_score(y, predicted),
        "log_loss": reference.log_loss(y, scores),
        "auc": reference.roc_auc_score(
            y, scores[:, 1] if classes == 2 else scores, multi_class="ovr"
        ),
        "precision": precision,
        "recall": recall,
        "f1": f1,
    }
    assert head.metrics(y.astype(float), scores) == pytest.approx(expected, abs=1e-9)
    truth, guess = random.normal(size=(2, 30))
    assert regression_metrics(truth, guess) == pytest.approx(
        {
            "rmse": reference.root_mean_squared_error(truth, guess),
            "mse": reference.mean_squared_error(truth, guess),
            "mae": reference.mean_absolute_error(truth, guess),
            "r2": reference.r2_score(truth, guess),
        },
        abs=1e-9,
    )


@given(
    seeds,
    st.sampled_from([0, 2, 4]),
    st.integers(1, 14),
    st.sampled_from([1, 3, 70, 300]),
    st.booleans(),
)
def test_the_tree_engine_agrees_with_xgboost(seed, classes, depth, asked, with_categories):
    random = np.random.default_rng(seed)
    levels = np.array([0, 0, 3, 40], np.uint32) * with_categories
    x = np.column_stack(
        [random.normal(size=(400, 2)).round(1), random.integers(0, [3, 40], (400, 2))]
    )
    y = np.sin(x).sum(axis=1) + random.normal(size=400)
    x[random.random(x.shape) < 0.15] = np.nan
    kinds = {"feature_types": ["c" if n else "q" for n in levels], "enable_categorical": True}
    settings = {
        0: {},
        2: {"objective": "binary:logistic"},
        4: {"objective": "multi:softprob", "num_class": 4},
    }[classes]
    label = np.digitize(y, [0.5, -1, -2][: classes - 1]) if classes else y
    data = xgboost.DMatrix(x[:200], label[:200], **kinds)
    booster = xgboost.train(settings | {"max_depth": depth, "nthread": 1}, data, 9)
    expected = booster.predict(xgboost.DMatrix(x[-asked:], **kinds), output_margin=True)
    engine = TreeEnsemble(convert(booster, levels))
    served = engine(x[-asked:])
    np.testing.assert_allclose(served, expected.reshape(asked, -1), atol=1e-5)
    np.testing.assert_array_equal(served[-1:], engine(x[-1:]))


def test_fingerprints_never_change():
    table = Table.infer(pl.DataFrame({"b": ["x", None], "a": [-0.0, None]}))
    assert fingerprint_rows(table, table.profile.columns, np.array([1.0, 2.0])).tolist() == [
        12241283097146236743,
        15009900786002317814,
    ]


def test_artifacts_keep_any_array_and_refuse_a_newer_format(monkeypatch):
    state = {"m": np.arange(6.0).reshape(2, 3).T, "list": [{"empty": np.zeros((0, 2), bool)}, "é"]}
    np.testing.assert_equal(artifact.unpack(artifact.pack(state)), state)
    with monkeypatch.context() as patched:
        patched.setattr(artifact, "FORMAT_VERSION", artifact.FORMAT_VERSION + 1)
        newer = artifact.pack(state)
    with pytest.raises(ArtifactError, match="Upgrade"):
        artifact.unpack(newer)
