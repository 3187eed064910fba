"""Turn a source into a stored dataset, one part at a time."""

import io
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl
import sqlalchemy as sa

from app.datasets.source import Source, unreadable
from app.datasets.store import Dataset
from app.db import blobs
from app.db.database import Database, new_id
from app.db.schema import datasets
from models.errors import CellError, InputError
from models.tables.cells import AmbiguousError
from models.tables.columns import Column, Profile, TypeOptions
from models.tables.infer import infer_columns
from models.tables.profile import Profiler


@dataclass
class StagedDataset:
    """A table that is read and checked. It exists once `save` is committed."""

    profile: Profile
    save: Callable[..., Dataset]


@contextmanager
def stage(database: Database, source: Source, options: TypeOptions) -> Iterator[StagedDataset]:
    with blobs.writing(database) as blob:
        profile, part_rows = _write_parts(source, options, blob)

        def save(connection: sa.Connection, name: str, key_id: str, **more: object) -> Dataset:
            values = profile.model_dump() | {"warnings": source.warnings, "part_rows": part_rows}
            values |= {"id": new_id(), "name": name, "key_id": key_id, **more}
            insert = datasets.insert().values(values | {"blob_id": blob.keep(connection)})
            row = connection.execute(insert.returning(datasets)).one()
            return Dataset(**row._mapping)

        yield StagedDataset(profile, save)


def _write_parts(
    source: Source, options: TypeOptions, blob: blobs.BlobWriter
) -> tuple[Profile, list[int]]:
    profiler: Profiler | None = None
    columns: list[Column] = []
    part_rows: list[int] = []
    options = options.model_copy(update={"types": source.types | options.types})

    def store(part: pl.DataFrame) -> None:
        parquet = io.BytesIO()
        part.write_parquet(parquet, compression="lz4", statistics=False)
        blob.add_part(parquet.getvalue())

    try:
        # One part is stored while the next is read.
        with ThreadPoolExecutor(1) as writer:
            stored = writer.submit(lambda: None)
            for part in filter(len, source.parts):
                if profiler is None:
                    columns = infer_columns(part, options)
                    profiler = Profiler(columns)
                checked = profiler.add(part)
                stored.result()
                stored = writer.submit(store, checked)
                part_rows.append(len(part))
            stored.result()
    except CellError as error:
        place = source.locate(sum(part_rows) + error.row)
        raise _with_remedy(error, place, columns) from None
    if profiler is None:
        raise unreadable("The file has no rows of data.")

    profile = profiler.finish()
    unnamed = (x for x in profile.columns if x.name.startswith("unnamed_"))
    blank = {x.name for x in unnamed if x.missing == profile.rows}
    if blank and len(blank) < len(profile.columns):
        kept = [column for column in profile.columns if column.name not in blank]
        profile = Profile(rows=profile.rows, columns=kept)
        source.warnings.append(f"{len(blank)} column(s) without a name or a value were skipped.")
    return profile, part_rows


def _with_remedy(error: CellError, place: str, columns: list[Column]) -> InputError:
    kind = next((column.type for column in columns if column.name == error.column), None)
    if isinstance(error.__cause__, AmbiguousError):
        marks, orders = "decimal=. or decimal=,", "day_first=true or day_first=false"
        option = marks if kind == "number" else orders
        return error.at(place, f" Settle it with the upload option {option}.")
    remedy = (
        " Correct the cell, or upload with missing=VALUE to count it as missing, or with "
        f"types={error.column}:category to keep the column as it is spelled."
    )
    return error.at(place, remedy if kind else "")
