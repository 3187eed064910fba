"""Logged rows as a Polars frame.

It has `hash`, `time` in nanoseconds, `key`, a column per field of the rows and one per field of the
answer. Labelled rows add `actual`, and `known_at` and `arrived_at` of that outcome.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from app.predictions.keys import hash_keys
from models.arrays import Array
from models.features.inputs import Inputs
from models.features.other_fields import MOST_OTHER_FIELDS, Texts
from models.tables.columns import Column, Input
from models.tables.series import map_distinct, read_texts
from models.tasks.base import SHARED_FIELDS

if TYPE_CHECKING:
    from app.predictions.buffer import LoggedRequest

#: Before a name, so that users' names meet neither ours nor Polars' patterns.
FIELD, ANSWER = "field:", "answer:"
_STORED_AS = {"number": pl.Float64, "boolean": pl.Boolean, "datetime": pl.Datetime}


def frame_of(inputs: Inputs, requests: Sequence[LoggedRequest]) -> pl.DataFrame:
    times, keys, rows, answers = zip(*requests, strict=True)
    counts, all_keys = np.fromiter(map(len, keys), np.int64), list(chain.from_iterable(keys))
    starts = counts.cumsum() - counts
    sent: dict[str, Texts] = {}
    names = Counter(chain.from_iterable(x.sent for x in rows))
    kept = dict(names.most_common(len(inputs.specs) + MOST_OTHER_FIELDS + 1))
    for name in filter(kept.__contains__, names):
        each = (x.sent.get(name) or [None] * len(x.values) for x in rows)
        sent[name] = list(chain.from_iterable(each))
    fields = {name: pl.Series(texts, dtype=pl.String) for name, texts in sent.items()}
    read: dict[str, pl.Series] = {}
    for spec, values in zip(
        inputs.numeric, np.concatenate([x.values for x in rows]).T, strict=True
    ):
        read[spec.name] = _numeric_column(spec, values, fields.pop(spec.name, None))
    for position, spec in enumerate(inputs.non_numeric):
        cells = list(chain.from_iterable(x.objects[position] for x in rows))
        read[spec.name] = pl.Series(
            cells, dtype=pl.Binary if spec.kind.cell is bytes else pl.String
        )
    fields = {spec.name: read[spec.name] for spec in inputs.specs} | fields
    return pl.DataFrame(
        {
            "hash": hash_keys(all_keys),
            # A nanosecond apart, which keeps the order of a request's rows.
            "time": np.repeat(np.array(times) - starts, counts) + np.arange(len(all_keys)),
            "key": pl.Series(all_keys, dtype=pl.String),
            **{FIELD + name: column for name, column in fields.items()},
            **answer_columns(answers),
        }
    )


def _numeric_column(spec: Input, values: Array, unseen: pl.Series | None) -> pl.Series:
    """A category that the version does not know keeps its spelling, for the next to learn."""
    column = pl.Series(values, nan_to_null=True)
    if spec.categories is not None:
        known = pl.Series(spec.categories, dtype=pl.String).gather(column.cast(pl.UInt32))
        return known if unseen is None else known.fill_null(unseen)
    if spec.type == "datetime":
        return (column * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
    return column.cast(pl.Boolean) if spec.type == "boolean" else column


def answer_columns(answers: Sequence[dict[str, Any]]) -> dict[str, pl.Series]:
    columns = {}
    for name in [x for x in answers[0] if x not in {*SHARED_FIELDS, "explanations", "intervals"}]:
        each = [answer[name] for answer in answers]
        if isinstance(each[0], np.ndarray):
            columns[ANSWER + name] = pl.Series(np.concatenate(each))
        else:
            values = list(chain.from_iterable(each))
            kind = pl.List(pl.String) if isinstance(values[0], list) else None
            columns[ANSWER + name] = pl.Series(values, dtype=kind, strict=False)
    return columns


def columns_with_prefix(frame: pl.DataFrame, prefix: str) -> dict[str, pl.Series]:
    """The columns of the rows or of the answer, under their own names."""
    found = ((x.name.removeprefix(prefix), x) for x in frame if x.name.startswith(prefix))
    return {name: column.alias(name) for name, column in found}


def convert_fields(specs: Sequence[Input], fields: dict[str, pl.Series]) -> dict[str, pl.Series]:
    """Convert logged fields to the types of a version's inputs. Unreadable cells become null."""
    by_name = {spec.name: spec for spec in specs if spec.kind.is_numeric}
    return {name: _converted(column, by_name.get(name)) for name, column in fields.items()}


def _converted(column: pl.Series, spec: Input | None) -> pl.Series:
    if column.dtype in (pl.Binary, _STORED_AS.get(spec.type, pl.Float64) if spec else pl.String):
        return column
    texts = read_texts(column, Column(name=column.name, type="category"), verbatim=True)
    if spec is None:
        return texts

    def read(value: object) -> float:
        with suppress(ValueError):
            return float(spec.kind.read(value, spec))
        return np.nan

    return _numeric_column(spec, map_distinct(texts, read, spec), None)


def concat_frames(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Concatenate frames with different columns.

    Callers may send any fields, so past a limit those with the fewest values are left out.
    """
    frames = list(frames)
    names = dict.fromkeys(chain.from_iterable(x.columns for x in frames))
    if len(names) > (most := min(x.width for x in frames) + 2 * MOST_OTHER_FIELDS):
        filled = Counter[str]()
        for column in chain.from_iterable(frames):
            filled[column.name] += column.count()
        shared = set.intersection(*(set(x.columns) for x in frames))
        excess = [x for x, _ in filled.most_common()[most:] if x not in shared]
        frames = [x.drop(excess, strict=False) for x in frames]
    return pl.concat(frames, how="diagonal_relaxed")
