"""Read a file of outcomes, and store them all or refuse them all."""

import re
import time
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

import numpy as np
import polars as pl

from app.datasets.form import open_upload
from app.datasets.formats import open_source
from app.datasets.parts import data_parts
from app.datasets.source import Source
from app.db import quota
from app.db.database import Database
from app.db.schema import log_blocks
from app.predictions.blocks import NewBlock, to_blocks
from app.predictions.keys import hash_keys
from app.predictions.shapes import OutcomeFile, OutcomesAccepted
from app.settings import Settings
from models.errors import CellError, InputError, quote, quote_all
from models.insight.outcomes import read_outcomes
from models.tables.cells import AmbiguousError
from models.tables.columns import ColumnProfile, Names, Profile, TypeName
from models.tables.infer import infer_columns
from models.tables.table import Table

_BLOCKS_PER_WRITE = 8
_NO_ROWS = re.compile(rb'\s*(\[\s*\]|\{\s*"rows"\s*:\s*\[\s*\]\s*\})\s*')


@dataclass
class _Columns:
    """The file's own names."""

    key: str
    actual: list[str]
    time: str | None


def store(
    database: Database, settings: Settings, file: OutcomeFile, path: Path
) -> OutcomesAccepted:
    # An upload without rows is refused, but a night may well bring no outcomes.
    if path.stat().st_size < 100 and _NO_ROWS.fullmatch(path.read_bytes()):
        return OutcomesAccepted()
    with (
        open_upload(path, file.form_type) as content,
        open_source(content, file.options, settings) as source,
    ):
        blocks, answer = _read(source, file)
    for some in batched(blocks, _BLOCKS_PER_WRITE, strict=False):
        with database.write() as connection:
            connection.execute(log_blocks.insert(), some)
            if some[0] is blocks[0]:
                later = sum(x["size"] for x in blocks[len(some) :])
                quota.check(connection, file.owner_id, later)
    return answer


def _find_columns(source: Source, file: OutcomeFile) -> _Columns:
    names, target = Names(source.names), file.head.signature()["target"]
    keys = list(filter(None, ("key", file.key or "id")))
    if (key := next(filter(None, map(names.find, keys)), None)) is None:
        raise _lacking(source, " or ".join(map(quote, keys)))
    targets = [target] if isinstance(target, str) else target
    for wanted in (["actual"], targets):
        if all(found := [names.find(x) or "" for x in wanted]):
            return _Columns(
                key, found, None if "time" in map(str.lower, wanted) else names.find("time")
            )
    raise _lacking(source, f"'actual' or {quote_all(targets)}")


def _lacking(source: Source, wanted: str) -> InputError:
    detail = f"Outcomes need a column {wanted}. These have {quote_all(source.names, 30)}."
    return InputError("unknown_column", detail)


def _read(source: Source, file: OutcomeFile) -> tuple[list[NewBlock], OutcomesAccepted]:
    columns, arrived = _find_columns(source, file), time.time_ns()
    # In a table of whole rows, `time` is a column like any other.
    if len(source.names) > len(columns.actual) + 2:
        columns.time = None
    blocks, answer = [], OutcomesAccepted()
    profile: Profile | None = None
    for part in data_parts(source):
        profile = profile or _profile(part.frame, source, columns, file)
        try:
            frame, warnings = _read_part(Table(part.frame, profile), columns, file, arrived)
        except CellError as error:
            is_ambiguous = isinstance(error.__cause__, AmbiguousError)
            remedy = " Settle it with the option `decimal` or `day_first`." * is_ambiguous
            raise error.at(source.locate(int(part.positions[error.row])), remedy) from None
        # A nanosecond apart, so that of two rows for a key the later wins.
        frame = frame.with_columns(time=arrived + part.positions).drop_nulls("actual")
        blocks += to_blocks(file.model_id, "pending", frame, {"is_new": True})
        answer.accepted += len(frame)
        answer.without_actual += len(part.frame) - len(frame)
        answer.warnings += warnings
    skipped = (x.describe() for x in source.reading.skipped)
    answer.warnings = [*skipped, *source.warnings, *answer.warnings][:20]
    return blocks, answer


def _profile(frame: pl.DataFrame, source: Source, columns: _Columns, file: OutcomeFile) -> Profile:
    """How the file writes its numbers and dates."""
    is_number = file.head.labels is None and isinstance(file.head.signature()["target"], str)
    types: dict[str, TypeName] = {columns.key: "category"}
    types |= dict.fromkeys(columns.actual, "number" if is_number else "category")
    types |= {columns.time: "datetime"} if columns.time else {}
    known = {"types": types, "with_numbers": source.with_numbers}
    options = file.options.type_options().model_copy(update=known)
    found = infer_columns(pl.DataFrame([frame[x] for x in types]), options)
    return Profile(rows=len(frame), columns=[ColumnProfile(**dict(x)) for x in found])


def _read_part(
    table: Table, columns: _Columns, file: OutcomeFile, arrived: int
) -> tuple[pl.DataFrame, list[str]]:
    keys = table.texts(columns.key, verbatim=True)
    if keys.has_nulls():
        raise CellError(columns.key, keys.is_null().arg_true()[0], "the key is missing.")
    actual, warnings = read_outcomes(file.head, table, columns.actual)
    seconds = table.numeric(columns.time) if columns.time else np.full(len(table), np.nan)
    known_at = np.where(np.isnan(seconds), arrived // 1_000, seconds * 1e6).astype(np.int64)
    frame = {"hash": hash_keys(keys.to_list()), "actual": actual, "known_at": known_at}
    return pl.DataFrame(frame), warnings
