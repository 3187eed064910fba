"""Read a `Source` to its end: into a blob to be stored, or into a table in memory."""

import polars as pl

from app.datasets.append import AppendWriter
from app.datasets.base import BaseDataset
from app.datasets.options import ReadOptions
from app.datasets.source import Source
from app.datasets.staged import StagedDataset
from app.datasets.writer import DatasetWriter
from app.db import blobs
from models.tables.columns import TypeOptions
from models.tables.respell import concat
from models.tables.table import Table


def stage(
    blob: blobs.BlobWriter,
    source: Source,
    types: TypeOptions,
    options: ReadOptions | None = None,
    base: BaseDataset | None = None,
) -> StagedDataset:
    """Check the source's rows and write them to `blob`. `StagedDataset.save` then commits them.

    `options` are given for an upload, so that errors can suggest them as remedies. With `base`, the
    rows are appended to that dataset's.
    """
    profile, segment = _writer(source, types, options, base).write(blob)
    values = {
        "warnings": warnings_of(source),
        "reading": source.reading.model_dump(),
        "appended_to": base and base.dataset.id,
    }
    return StagedDataset(blob.blob, profile.model_dump() | values, segment)


def read_table(
    source: Source,
    options: ReadOptions,
    base: BaseDataset | None = None,
    most_rows: int | None = None,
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
    """Complete only after the source has been read to its end."""
    return [*(x.describe() for x in source.reading.skipped), *source.warnings]


def _writer(
    source: Source, types: TypeOptions, options: ReadOptions | None, base: BaseDataset | None
) -> DatasetWriter:
    if base is None:
        return DatasetWriter(source, types, options)
    return AppendWriter(source, types, options, base)
