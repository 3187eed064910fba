"""Write a source's rows so that they continue a stored dataset."""

import polars as pl

from app.datasets.base import BaseDataset, extra_columns
from app.datasets.options import ReadOptions
from app.datasets.source import Source
from app.datasets.writer import DatasetWriter
from models.tables.columns import Column, Names, Profile, TypeOptions
from models.tables.infer import infer_columns
from models.tables.profile import Profiler
from models.tables.respell import respell, with_words
from models.tables.series import read_texts
from models.tasks.requests import SPLIT_COLUMN


def _match_split_column(source: Source, base: BaseDataset) -> None:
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


class AppendWriter(DatasetWriter):
    """Reads the file by its own conventions, and stores it in those of the dataset."""

    def __init__(
        self, source: Source, types: TypeOptions, options: ReadOptions | None, base: BaseDataset
    ) -> None:
        _match_split_column(source, base)
        super().__init__(source, types, options)
        source.reading.skipped_columns = list(dict.fromkeys(base.skipped + self._skipped))
        self._skipped += filter(None, map(Names(source.names).find, base.skipped))
        self._base, self._names = base, base.match(source.names, self._skipped)
        self._merged_columns: list[Column] = []

    def _select_columns(self, frame: pl.DataFrame) -> pl.DataFrame:
        unnamed = (x for x in super()._select_columns(frame) if x.name not in self._names)
        blank = Column(name="", type="category")
        if filled := [x.name for x in unnamed if read_texts(x, blank).count()]:
            raise extra_columns(filled)
        return pl.DataFrame([frame[written].alias(x) for written, x in self._names.items()])

    def _infer_columns(self, frame: pl.DataFrame) -> Profiler:
        source, base = self._source, self._base
        known = {
            "types": base.types(self._types.types),
            "earlier": {x.name: x for x in base.columns},
            "with_numbers": {self._names.get(x, x) for x in source.with_numbers},
        }
        self._columns = infer_columns(frame, self._types.model_copy(update=known), source.warnings)
        self._merged_columns = base.merged_columns(self._columns)
        profiler = base.profiler(self._merged_columns)
        self._unsummarized = base.parts_read
        return profiler

    def _convert(self, frame: pl.DataFrame, profiler: Profiler) -> pl.DataFrame:
        respelled = map(respell, frame, self._columns, self._merged_columns, strict=True)
        frame = profiler.add(pl.DataFrame(list(respelled)))
        booleans = (x for x in self._merged_columns if x.type == "boolean")
        return frame.with_columns(
            with_words(frame[x.name], x, profiler.spellings[x.name]) for x in booleans
        )

    def _type_remedies(self, column: Column) -> list[str]:
        return []

    def _without_blank_columns(self, profile: Profile) -> Profile:
        return profile
