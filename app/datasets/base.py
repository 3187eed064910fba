"""The dataset that a file is appended to, and whether the file's columns are its columns."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from app.datasets import segments, store
from app.datasets.source import as_entries
from app.datasets.stored_parts import StoredPart, parts_of, read_frames
from app.db import blobs
from app.db.database import Database
from app.errors import ServiceError
from models.column_types import column_type
from models.errors import InputError, option, quote, quote_all
from models.tables.columns import Column, Names, TypeName
from models.tables.profile import Profiler


class BaseDataset:
    def __init__(self, database: Database, dataset_id: str) -> None:
        self._database = database
        with database.read() as connection:
            row = store.find_appendable(connection, dataset_id, None)
        self.dataset, self._last_segment = store.Dataset.of(row), row.blob_id
        self.columns = [Column(**x.description()) for x in self.dataset.columns]
        names = Names([x.name for x in self.columns])
        #: What its uploads left out, unless that could be taken for one of its columns.
        self.skipped = [x for x in self.dataset.skipped_columns if names.find(x) is None]
        #: Those that no summary covers, once `profiler` has read them.
        self.parts_read: list[StoredPart] = []

    def match(self, names: Sequence[str], skipped: Collection[str]) -> dict[str, str]:
        """From the file's names to the dataset's. Left over are only columns without a name."""
        wanted, kept = [x.name for x in self.columns], [x for x in names if x not in skipped]
        known = Names(wanted)
        # An exact name comes last, and so wins over one that differs in case.
        by_name = {known.find(x): x for x in sorted(kept, key=set(wanted).__contains__)}
        found = {by_name[x]: x for x in wanted if x in by_name}
        lacking = [x for x in wanted if x not in by_name]
        extra = [x for x in kept if x not in found and not x.startswith("unnamed_")]
        if not found and len(kept) == len(wanted):
            raise _mismatch(
                f"The file has the columns {quote_all(kept)}, and the dataset {quote_all(wanted)}. "
                "Rename them, or name them with the option `columns`, and `header=false` if the "
                "file has no header."
            )
        if lacking:
            instead = f", and has {quote_all(extra)} instead" if extra else ""
            raise _mismatch(
                f"The file lacks the dataset's column(s) {quote_all(lacking)}{instead}. "
                + ("Rename them, or add" if extra else "Add")
                + " what it lacks, with empty cells where there is no value."
            )
        if extra:
            raise extra_columns(extra)
        return found

    def types(self, asked: Mapping[str, TypeName]) -> dict[str, TypeName]:
        """`asked` may change only the type of a column that has no value yet."""
        types = {x.name: x.type for x in self.columns}
        for column, kind in zip(self.dataset.select(asked), asked.values(), strict=True):
            is_open = column.missing == self.dataset.rows and column.type == "category"
            if kind != column.type and (column_type(kind).cell is bytes or not is_open):
                raise _mismatch(
                    f"Column {quote(column.name)} is a {column.type} in the dataset, and an append "
                    "keeps its type. Give `types` when you train instead."
                )
            types[column.name] = kind
        return types

    def merged_columns(self, appended: Sequence[Column]) -> list[Column]:
        """The dataset's columns, with undecided formats (decimal mark, day order) from the file."""
        shared = []
        for old, new in zip(self.columns, appended, strict=True):
            shown: dict[str, object] = {"type": new.type}
            shown["latest_year"] = (old if old.type == new.type else new).latest_year
            shown["day_first"] = new.day_first if old.day_first is None else old.day_first
            if old.decimal is None:
                # A stored 1.234 must stay what it is.
                shown |= {"decimal": new.decimal, "grouped": new.grouped and new.decimal == "."}
            shared.append(old.model_copy(update=shown))
        return shared

    def profiler(self, columns: list[Column]) -> Profiler:
        """A profiler that has counted the old rows: the last summary, plus the parts after it."""
        try:
            profiler, chain = Profiler(columns), self._chain(from_summary=True)
            if chain[0].has_summary:
                summary = blobs.read_part(self._database, chain[0].blob_id, len(chain[0].part_rows))
                chain = chain[1:] if profiler.resume(summary) else self._chain(from_summary=False)
            self.parts_read = parts_of(chain)
            for frame in read_frames(self._database, self.parts_read, columns):
                profiler.count(frame)
        except ServiceError:
            # The parts of a dataset that was deleted meanwhile are not damaged.
            self._chain(from_summary=True)
            raise
        return profiler

    def _chain(self, from_summary: bool) -> list[sa.Row[Any]]:
        with self._database.read() as connection:
            chain = segments.read_chain(connection, self._last_segment, from_summary)
            store.find(connection, self.dataset.id, None)
        return chain


def extra_columns(names: Sequence[str]) -> InputError:
    return _mismatch(
        f"The dataset has no column(s) {quote_all(names)}. Leave them out with "
        f"{option('skip_columns', as_entries(names[:20]))}, or upload all rows as a new dataset."
    )


def _mismatch(detail: str) -> InputError:
    return InputError("columns_differ", detail)
