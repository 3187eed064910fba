"""Turn a source into a stored dataset, one part at a time."""

import io
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import polars as pl

from app.datasets.base import Base, extra_columns
from app.datasets.options import ReadOptions
from app.datasets.parts import Part, data_parts
from app.datasets.source import SKIP_BAD_ROWS, Source, as_entries, unreadable
from app.datasets.staged import StagedDataset
from app.datasets.stored_parts import StoredPart
from app.db import blobs
from models.errors import CellError, InputError, option, quote
from models.tables.cells import AmbiguousError, as_text
from models.tables.columns import Column, Names, Profile, TypeOptions
from models.tables.infer import infer_columns
from models.tables.profile import Profiler
from models.tables.respell import concat, respell, with_words
from models.tables.series import read_texts, unreadable_rows
from models.tables.table import Table
from models.tasks.requests import SPLIT_COLUMN

#: An append reads the old rows that no summary covers. Beyond these, it gets one instead.
_UNSUMMARIZED_PARTS, _UNSUMMARIZED_CELLS, _UNSUMMARIZED_BYTES = 32, 1_000_000, 2**23


def stage(
    blob: blobs.BlobWriter,
    source: Source,
    types: TypeOptions,
    options: ReadOptions | None = None,
    base: Base | None = None,
) -> StagedDataset:
    """`options` are those of an upload, whose refusals name them as remedies.

    With `base`, the source's rows are appended to that dataset's.
    """
    profile, segment = _writer(source, types, options, base).write(blob)
    values = {
        "warnings": warnings_of(source),
        "reading": source.reading.model_dump(),
        "appended_to": base and base.dataset.id,
    }
    return StagedDataset(blob.blob, profile.model_dump() | values, segment)


def read_table(
    source: Source, options: ReadOptions, base: Base | None = None, most_rows: int | None = None
) -> Table:
    """Check all rows as an upload does, store none, and keep up to `most_rows` of them."""
    writer, frames = _writer(source, options.type_options(), options, base), list[pl.DataFrame]()
    for frame in writer.parts():
        if most_rows is None or not frames:
            frames.append(frame[:most_rows])
    profile = writer.profile()
    names = [x.name for x in profile.columns]
    return Table(concat([x.select(names) for x in frames], profile.columns), profile)


def warnings_of(source: Source) -> list[str]:
    """Once it is read."""
    return [*(x.describe() for x in source.reading.skipped), *source.warnings]


def _writer(
    source: Source, types: TypeOptions, options: ReadOptions | None, base: Base | None
) -> _Writer:
    return _Appender(source, types, options, base) if base else _Writer(source, types, options)


class _Writer:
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
        """As they are stored."""
        for frame in filter(len, map(self._check, data_parts(self._source))):
            self._has_rows = True
            yield frame

    def profile(self) -> Profile:
        """After the last part."""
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

        def store(frame: pl.DataFrame) -> None:
            parquet = io.BytesIO()
            frame.write_parquet(parquet, compression="lz4", statistics=False)
            blob.add_part(parquet.getvalue())

        # One part is stored while the next is read.
        with ThreadPoolExecutor(1) as writer:
            stored = writer.submit(lambda: None)
            for checked in self.parts():
                stored.result()
                stored = writer.submit(store, checked)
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

    def _chosen(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.drop(self._skipped, strict=False)

    def _begin(self, frame: pl.DataFrame) -> Profiler:
        source = self._source
        stated = {x: kind for x, kind in source.types.items() if x in frame.columns}
        known = {"types": stated | self._types.types, "with_numbers": source.with_numbers}
        self._columns = infer_columns(frame, self._types.model_copy(update=known), source.warnings)
        return Profiler(self._columns)

    def _stored(self, frame: pl.DataFrame, profiler: Profiler) -> pl.DataFrame:
        return profiler.add(frame)

    def _check(self, part: Part) -> pl.DataFrame:
        source = self._source
        part.frame = self._chosen(part.frame)
        if self._profiler is None:
            self._profiler = self._begin(part.frame)
        if self._options and self._options.on_bad_row == "skip":
            self._skip_unreadable(part)
        try:
            return self._stored(part.frame, self._profiler) if len(part.frame) else part.frame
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
        remedies = self._other_types(column)
        if len(text := as_text(series[error.row]) or "") <= 200:
            remedies.insert(0, f"{option('missing', text)} to count it as missing")
        reading = self._source.reading
        if reading.header and not reading.skipped and list(unreadable_rows(series, column)) == [0]:
            remedies.insert(0, "`header_rows=2` if the row belongs to the header")
        if column.type != "boolean":
            remedies.append(f"{SKIP_BAD_ROWS} to leave such rows out")
        return f" Correct the cell, or upload with {', or '.join(remedies or [SKIP_BAD_ROWS])}."

    def _other_types(self, column: Column) -> list[str]:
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


def _match_sides(source: Source, base: Base) -> None:
    """A zip may have folders for training and testing or not, whatever the first one had."""
    had, has = SPLIT_COLUMN in [x.name for x in base.columns], SPLIT_COLUMN in source.names
    if (
        source.reading.format != "zip"
        or had == has
        or not any(x.kind.cell is bytes for x in base.columns)
    ):
        return
    if has:
        source.names = [x for x in source.names if x != SPLIT_COLUMN]
        source.parts = (x.drop(SPLIT_COLUMN) for x in source.parts)
        source.warnings.append("The dataset has no sides, so those of the zip were merged.")
    else:
        source.names = [*source.names, SPLIT_COLUMN]
        blank = pl.lit(None, pl.String).alias(SPLIT_COLUMN)
        source.parts = (x.with_columns(blank) for x in source.parts)


class _Appender(_Writer):
    """Reads the file by its own conventions, and stores it in those of the dataset."""

    def __init__(
        self, source: Source, types: TypeOptions, options: ReadOptions | None, base: Base
    ) -> None:
        _match_sides(source, base)
        super().__init__(source, types, options)
        source.reading.skipped_columns = list(dict.fromkeys(base.skipped + self._skipped))
        self._skipped += filter(None, map(Names(source.names).find, base.skipped))
        self._base, self._names = base, base.match(source.names, self._skipped)
        self._shared: list[Column] = []

    def _chosen(self, frame: pl.DataFrame) -> pl.DataFrame:
        unnamed = (x for x in super()._chosen(frame) if x.name not in self._names)
        blank = Column(name="", type="category")
        if filled := [x.name for x in unnamed if read_texts(x, blank).count()]:
            raise extra_columns(filled)
        return pl.DataFrame([frame[written].alias(x) for written, x in self._names.items()])

    def _begin(self, frame: pl.DataFrame) -> Profiler:
        source, base = self._source, self._base
        types = base.types(self._types.types)
        earlier = {x.name: x for x in base.columns}
        own: dict[str, Column] = {}
        for column in source.written:
            if (name := self._names.get(column.name)) and column.type == types[name]:
                words = list(dict.fromkeys(earlier[name].missing_words + column.missing_words))
                own[name] = Column(**column.description() | {"name": name, "missing_words": words})
        known = {
            "types": {x: kind for x, kind in types.items() if x not in own},
            "earlier": earlier,
            "with_numbers": {self._names.get(x, x) for x in source.with_numbers},
        }
        options = self._types.model_copy(update=known)
        own |= {x.name: x for x in infer_columns(frame.drop(own), options, source.warnings)}
        self._columns = [own[name] for name in frame.columns]
        self._shared = base.shared_columns(self._columns)
        profiler = base.profiler(self._shared)
        self._unsummarized = base.parts_read
        return profiler

    def _stored(self, frame: pl.DataFrame, profiler: Profiler) -> pl.DataFrame:
        respelled = map(respell, frame, self._columns, self._shared, strict=True)
        frame = profiler.add(pl.DataFrame(list(respelled)))
        booleans = (x for x in self._shared if x.type == "boolean")
        return frame.with_columns(
            with_words(frame[x.name], x, profiler.spellings[x.name]) for x in booleans
        )

    def _other_types(self, column: Column) -> list[str]:
        return []

    def _without_blank_columns(self, profile: Profile) -> Profile:
        return profile
