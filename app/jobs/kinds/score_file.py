"""The CSV or Parquet file of a scoring or lists job: its columns, and its way into the database."""

import io
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from app.db import blobs
from app.jobs.kinds.context import JobContext
from app.jobs.kinds.shapes import ScoreResult
from models.tables.cells import TAG_SEPARATOR, as_text
from models.tables.formulas import FORMULA, SIGNED_NUMBER
from models.tables.table import Table
from models.tasks.base import SHARED_FIELDS

_PART_BYTES = 8 * 2**20
_SINGULAR = {"predictions": "prediction", "probabilities": "probability", "reasons": "reasons"}


class ScoreFile(io.RawIOBase):
    def __init__(self, blob: blobs.BlobWriter, kind: str) -> None:
        self.blob, self._kind, self._waiting = blob, kind, bytearray()
        self._parquet: Any = None
        self.size = self.rows = 0
        self.columns: list[str] = []

    def add(self, frame: pl.DataFrame) -> None:
        if self._kind == "csv":
            self.write(spreadsheet_safe(frame).write_csv(include_header=not self.rows).encode())
        else:
            import pyarrow.parquet  # No other job needs Arrow in memory.

            table = frame.to_arrow()
            self._parquet = self._parquet or pyarrow.parquet.ParquetWriter(self, table.schema)
            self._parquet.write_table(table.cast(self._parquet.schema))
        self.rows, self.columns = self.rows + len(frame), frame.columns

    def finish(self) -> None:
        if self._parquet is not None:
            self._parquet.close()
        self._end_part()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._waiting += data
        self.size += len(data)
        if len(self._waiting) >= _PART_BYTES:
            self._end_part()
        return len(data)

    def _end_part(self) -> None:
        self.blob.add_part(bytes(self._waiting))
        self._waiting.clear()


def finish_with_file(context: JobContext, file: ScoreFile, warnings: Iterable[str] = ()) -> None:
    file.finish()
    url = f"/v1/jobs/{context.job.id}/output"
    sizes = {"rows": file.rows, "columns": file.columns, "bytes": file.size}
    listed = [*context.warnings, *warnings][:20]
    result = ScoreResult(**sizes, url=url, warnings=listed).model_dump()
    with context.finishing() as connection:
        blob_id = file.blob.keep(connection, context.job.key_id)
        context.attempt.succeed(connection, result=result, blob_id=blob_id)


def as_uploaded(table: Table, name: str, output_format: str) -> pl.Series:
    """As text wherever a number could lose an id's spelling. Parquet needs one type throughout."""
    column = table.profile.column(name)
    spelled = output_format == "csv" and table.frame[column.name].dtype == pl.String
    if column.type == "number" and not column.whole and (not spelled or column.decimal == ","):
        return pl.Series(column.name, table.numeric(name), nan_to_null=True)
    return table.texts(name, verbatim=True)


def beside_kept(
    answers: list[pl.Series], table: Table, keep: list[str], output_format: str
) -> pl.DataFrame:
    taken = {series.name for series in answers}
    kept = [as_uploaded(table, name, output_format) for name in keep]
    return pl.DataFrame(
        [x.alias(f"{x.name}_input") if x.name in taken else x for x in kept] + answers
    )


def answer_columns(answer: dict[str, Any]) -> list[pl.Series]:
    columns, labels = [], answer.get("classes") or answer.get("actions") or ()
    for field, values in answer.items():
        if field in SHARED_FIELDS:
            continue
        name = _SINGULAR.get(field, field.removesuffix("s"))
        if isinstance(values, np.ndarray) and values.ndim == 2:
            suffixes = ("low", "high") if field == "intervals" else labels or range(values.shape[1])
            for label, column in zip(suffixes, values.T, strict=True):
                columns.append(pl.Series(f"{name}_{as_text(label)}", column, nan_to_null=True))
        elif isinstance(values[0], list):
            columns.append(pl.Series(name, [TAG_SEPARATOR.join(tags) for tags in values]))
        else:
            kind = pl.Float64 if float in map(type, labels) else None
            columns.append(pl.Series(name, values, kind, strict=False))
    return columns


def spreadsheet_safe(frame: pl.DataFrame) -> pl.DataFrame:
    """A leading apostrophe keeps text from running as a formula."""

    def escaped(texts: pl.Series) -> pl.Series:
        risky = texts.str.contains(FORMULA) & ~texts.str.contains(SIGNED_NUMBER)
        return ("'" + texts).zip_with(risky.fill_null(False), texts)

    names = escaped(pl.Series(frame.columns))
    columns = (escaped(x) if x.dtype == pl.String else x for x in frame)
    return pl.DataFrame([x.alias(name) for x, name in zip(columns, names, strict=True)])
