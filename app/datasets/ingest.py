"""Turn a source into a stored dataset, one part at a time."""

import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from app.datasets.options import ReadOptions
from app.datasets.parts import Part, data_parts
from app.datasets.source import SKIP_BAD_ROWS, Source, as_entries, unreadable
from app.datasets.staged import StagedDataset
from app.db import blobs
from models.errors import CellError, InputError, option, quote
from models.tables.cells import AmbiguousError, as_text
from models.tables.columns import Column, Names, Profile, TypeOptions
from models.tables.infer import infer_columns
from models.tables.profile import Profiler
from models.tables.series import unreadable_rows


def stage(
    blob: blobs.BlobWriter, source: Source, types: TypeOptions, options: ReadOptions | None = None
) -> StagedDataset:
    """`options` are those of an upload, whose refusals name them as remedies."""
    profile, part_rows = _Writer(source, types, options).write(blob)
    warnings = [*(x.describe() for x in source.reading.skipped), *source.warnings]
    values = {"warnings": warnings, "part_rows": part_rows, "reading": source.reading.model_dump()}
    return StagedDataset(blob.blob, profile.model_dump() | values)


class _Writer:
    def __init__(self, source: Source, types: TypeOptions, options: ReadOptions | None) -> None:
        self._source, self._types, self._options = source, types, options
        names = Names(source.names)
        self._skipped = list(map(names.require, options.skipped_columns() if options else ()))
        if self._skipped and set(self._skipped) >= set(source.names):
            raise InputError("invalid_request", "`skip_columns` leaves no column.")
        self._columns: list[Column] = []
        self._profiler: Profiler | None = None
        self._first_fault: str | None = None

    def write(self, blob: blobs.BlobWriter) -> tuple[Profile, list[int]]:
        part_rows: list[int] = []

        def store(frame: pl.DataFrame) -> None:
            parquet = io.BytesIO()
            frame.write_parquet(parquet, compression="lz4", statistics=False)
            blob.add_part(parquet.getvalue())

        # One part is stored while the next is read.
        with ThreadPoolExecutor(1) as writer:
            stored = writer.submit(lambda: None)
            for checked in filter(len, map(self._check, data_parts(self._source))):
                stored.result()
                stored = writer.submit(store, checked)
                part_rows.append(len(checked))
            stored.result()
        for entry in self._source.reading.skipped:
            if entry.reason == "unreadable":
                entry.first_fault = entry.first_fault or self._first_fault
        if self._profiler is None or not part_rows:
            faults = (x.describe() for x in self._source.reading.skipped)
            raise unreadable(" ".join(["The file has no rows of data.", *faults]))
        return self._without_blank_columns(self._profiler.finish()), part_rows

    def _check(self, part: Part) -> pl.DataFrame:
        source = self._source
        part.frame = part.frame.drop(self._skipped, strict=False)
        if self._profiler is None:
            stated = {x: kind for x, kind in source.types.items() if x in part.frame.columns}
            known = {"types": stated | self._types.types, "with_numbers": source.with_numbers}
            types = self._types.model_copy(update=known)
            self._columns = infer_columns(part.frame, types, source.warnings)
            self._profiler = Profiler(self._columns)
        if self._options and self._options.on_bad_row == "skip":
            self._skip_unreadable(part)
        try:
            return self._profiler.add(part.frame) if len(part.frame) else part.frame
        except CellError as error:
            place = source.locate(int(part.positions[error.row]))
            raise error.at(place, self._remedy(error, part.frame[error.column])) from None

    def _skip_unreadable(self, part: Part) -> None:
        marks = np.zeros(len(part.frame), bool)
        for column in self._columns:
            faults = unreadable_rows(part.frame[column.name], column)
            marks[list(faults)] = True
            if faults and self._first_fault is None:
                self._first_fault = f"In column {quote(column.name)}, {faults[min(faults)]}"
        part.leave_out({"unreadable": marks})

    def _remedy(self, error: CellError, series: pl.Series) -> str:
        column = next(x for x in self._columns if x.name == error.column)
        if isinstance(error.__cause__, AmbiguousError):
            marks, orders = "`decimal=.` or `decimal=,`", "`day_first=true` or `day_first=false`"
            return (
                f" Settle it with the upload option {marks if column.type == 'number' else orders}."
            )
        if self._options is None:
            return " Correct the cell."
        if not column.kind.is_numeric:
            return f" Correct the cell, or upload with {SKIP_BAD_ROWS}."
        as_spelled = option("types", as_entries([f"{column.name}:category"]))
        remedies = [f"{as_spelled} to keep the column as it is spelled"]
        if len(text := as_text(series[error.row]) or "") <= 200:
            remedies.insert(0, f"{option('missing', text)} to count it as missing")
        reading = self._source.reading
        if reading.header and not reading.skipped and list(unreadable_rows(series, column)) == [0]:
            remedies.insert(0, "`header_rows=2` if the row belongs to the header")
        if column.type != "boolean":
            remedies.append(f"{SKIP_BAD_ROWS} to leave such rows out")
        return f" Correct the cell, or upload with {', or '.join(remedies)}."

    def _without_blank_columns(self, profile: Profile) -> Profile:
        unnamed = (x for x in profile.columns if x.name.startswith("unnamed_"))
        blank = {x.name for x in unnamed if x.missing == profile.rows}
        if not 0 < len(blank) < len(profile.columns):
            return profile
        self._source.warnings.append(
            f"{len(blank)} column(s) without a name or a value were skipped."
        )
        return Profile(
            rows=profile.rows, columns=[x for x in profile.columns if x.name not in blank]
        )
