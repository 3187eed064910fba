"""Infer the types of a source's columns, check its rows, and write them as Parquet parts."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import polars as pl

from app.datasets.options import ReadOptions
from app.datasets.parts import Part, data_parts
from app.datasets.source import SKIP_BAD_ROWS, Source, as_entries, unreadable
from app.datasets.stored_parts import StoredPart, write_frame
from app.db import blobs
from models.errors import CellError, InputError, option, quote
from models.tables.cells import AmbiguousError, as_text
from models.tables.columns import Column, Names, Profile, TypeOptions
from models.tables.infer import infer_columns
from models.tables.profile import Profiler
from models.tables.series import unreadable_rows

#: An append profiles the old rows again, back to the last summary (the profiler's saved state).
#: A segment gets a summary when that work would pass any of these limits.
_UNSUMMARIZED_PARTS, _UNSUMMARIZED_CELLS, _UNSUMMARIZED_BYTES = 32, 1_000_000, 2**23


class DatasetWriter:
    """Infers the columns from the first part, then checks and profiles every part."""

    def __init__(self, source: Source, types: TypeOptions, options: ReadOptions | None) -> None:
        self._source, self._types, self._options = source, types, options
        names = Names(source.names)
        self._skipped = list(map(names.require, options.skipped_columns() if options else ()))
        if self._skipped and set(self._skipped) >= set(source.names):
            raise InputError("invalid_request", "`skip_columns` leaves no column.")
        source.reading.skipped_columns = list(self._skipped)
        #: As the file spells them.
        self._columns: list[Column] = []
        self._profiler: Profiler | None = None
        self._first_fault: str | None = None
        self._has_rows = False
        #: The earlier parts that no summary covers.
        self._unsummarized: list[StoredPart] = []

    def parts(self) -> Iterator[pl.DataFrame]:
        """The checked frames, in the form in which they are stored."""
        for frame in filter(len, map(self._check, data_parts(self._source))):
            self._has_rows = True
            yield frame

    def profile(self) -> Profile:
        """Call this after `parts` is exhausted."""
        for entry in self._source.reading.skipped:
            if entry.reason == "unreadable":
                entry.first_fault = entry.first_fault or self._first_fault
        if self._profiler is None or not self._has_rows:
            faults = (x.describe() for x in self._source.reading.skipped)
            raise unreadable(" ".join(["The file has no rows of data.", *faults]))
        return self._without_blank_columns(self._profiler.finish())

    def write(self, blob: blobs.BlobWriter) -> tuple[Profile, dict[str, Any]]:
        """Returns the dataset's profile, and the columns of its segment."""
        part_rows: list[int] = []

        # One part is stored while the next is read.
        with ThreadPoolExecutor(1) as writer:
            stored = writer.submit(lambda: None)
            for checked in self.parts():
                stored.result()
                stored = writer.submit(write_frame, blob, checked)
                part_rows.append(len(checked))
            stored.result()
        profile, earlier = self.profile(), self._unsummarized
        cells = (sum(x.rows for x in earlier) + sum(part_rows)) * len(profile.columns)
        has_summary = (
            len(earlier) + len(part_rows) > _UNSUMMARIZED_PARTS
            or cells > _UNSUMMARIZED_CELLS
            or sum(x.size for x in earlier) + sum(blob.blob.sizes) > _UNSUMMARIZED_BYTES
        )
        if has_summary and self._profiler:
            blob.add_part(self._profiler.summary())
        return profile, {"part_rows": part_rows, "has_summary": has_summary}

    def _select_columns(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.drop(self._skipped, strict=False)

    def _infer_columns(self, frame: pl.DataFrame) -> Profiler:
        source = self._source
        stated = {x: kind for x, kind in source.types.items() if x in frame.columns}
        known = {"types": stated | self._types.types, "with_numbers": source.with_numbers}
        self._columns = infer_columns(frame, self._types.model_copy(update=known), source.warnings)
        return Profiler(self._columns)

    def _convert(self, frame: pl.DataFrame, profiler: Profiler) -> pl.DataFrame:
        return profiler.add(frame)

    def _check(self, part: Part) -> pl.DataFrame:
        source = self._source
        part.frame = self._select_columns(part.frame)
        if self._profiler is None:
            self._profiler = self._infer_columns(part.frame)
        if self._options and self._options.on_bad_row == "skip":
            self._skip_unreadable(part)
        try:
            return self._convert(part.frame, self._profiler) if len(part.frame) else part.frame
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
        remedies = self._type_remedies(column)
        if len(text := as_text(series[error.row]) or "") <= 200:
            remedies.insert(0, f"{option('missing', text)} to count it as missing")
        reading = self._source.reading
        if reading.header and not reading.skipped and list(unreadable_rows(series, column)) == [0]:
            remedies.insert(0, "`header_rows=2` if the row belongs to the header")
        if column.type != "boolean":
            remedies.append(f"{SKIP_BAD_ROWS} to leave such rows out")
        return f" Correct the cell, or upload with {', or '.join(remedies or [SKIP_BAD_ROWS])}."

    def _type_remedies(self, column: Column) -> list[str]:
        as_spelled = option("types", as_entries([f"{column.name}:category"]))
        return [f"{as_spelled} to keep the column as it is spelled"]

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
