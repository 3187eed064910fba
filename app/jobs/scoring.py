"""Score a dataset into a file, one block of rows at a time."""

import io
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import accumulate, chain
from typing import Any

import numpy as np
import polars as pl

from app.datasets.tables import StoredTable
from app.db import blobs
from app.jobs import cluster
from app.jobs.context import Work
from app.jobs.store import ScoreResult
from app.recommend.log import read_pasts
from app.registry.weights import read_version
from models import artifact
from models.catalog import load_predictor
from models.errors import CellError, InputError
from models.tables.cells import TAG_SEPARATOR, as_text
from models.tables.table import Table
from models.tasks.base import SHARED_FIELDS, PredictOptions, Predictor
from models.tasks.recommend.recommender import RECOMMENDATION

_BLOCK_ROWS, _BLOCK_ANSWER_CELLS = 50_000, 2_000_000
_PART_BYTES = 8 * 2**20
_SINGULAR = {"predictions": "prediction", "probabilities": "probability", "reasons": "reasons"}
#: What makes a spreadsheet read a cell as a formula. A signed number is harmless.
_FORMULA = r"^\s*[=+\-@＝＋－＠]|^[\t\r]"
_SIGNED_NUMBER = r"^[+-]\d+(\.\d+)?$"
#: Scored rows, and the warnings about them.
_Block = tuple[pl.DataFrame, list[str]]


class _BlobFile(io.RawIOBase):
    def __init__(self, blob: blobs.BlobWriter) -> None:
        self._blob, self._waiting, self.size = blob, bytearray(), 0

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._waiting += data
        self.size += len(data)
        if len(self._waiting) >= _PART_BYTES:
            self.end_part()
        return len(data)

    def end_part(self) -> None:
        self._blob.add_part(bytes(self._waiting))
        self._waiting.clear()


def score(work: Work) -> None:
    job, request = work.job, work.job.request
    stored = StoredTable(work.database, request["dataset"])
    # Rows that the upload skipped are absent here too, which matters when lining the files up.
    warnings = dict.fromkeys(x for x in stored.warnings if "row(s)" in x)
    rows, columns, parquet = 0, list[str](), None
    with blobs.writing(work.database) as blob:
        file = _BlobFile(blob)
        for frame in _scored(work, stored, warnings):
            if request["format"] == "csv":
                file.write(spreadsheet_safe(frame).write_csv(include_header=not rows).encode())
            else:
                import pyarrow.parquet

                table = frame.to_arrow()
                parquet = parquet or pyarrow.parquet.ParquetWriter(file, table.schema)
                parquet.write_table(table.cast(parquet.schema))
            rows, columns = rows + len(frame), frame.columns
        if not rows:
            raise InputError("too_few_rows", "Every row of this dataset is an erased user's.")
        if hidden := stored.profile.rows - rows:
            warnings = {f"{hidden} row(s) of erased users were left out.": None} | warnings
        if parquet is not None:
            parquet.close()
        file.end_part()
        url = f"/v1/jobs/{job.id}/output"
        result = ScoreResult(
            rows=rows, columns=columns, bytes=file.size, url=url, warnings=list(warnings)[:20]
        )
        with work.finishing() as connection:
            work.attempt.succeed(
                connection, result=result.model_dump(), blob_id=blob.keep(connection)
            )


def _scored(work: Work, stored: StoredTable, warnings: dict[str, None]) -> Iterator[pl.DataFrame]:
    job, request, run = work.job, work.job.request, work.run(0, stored.profile.rows)
    state, done = read_version(work.database, job.model, job.version).state, 0
    with ExitStack() as stack:
        if cluster.uses_cluster(work.settings, stored) and job.task != RECOMMENDATION.name:
            client = stack.enter_context(cluster.connected(work.settings))
            pieces = list(zip(stored.pieces, accumulate([0, *stored.part_rows]), strict=False))
            blocks = chain.from_iterable(
                cluster.in_order(client, _score_piece, pieces, (artifact.pack(state), request))
            )
        else:
            predictor = load_predictor(state)
            options = PredictOptions(
                request["threshold"], pasts=partial(read_pasts, work.database, job.model)
            )
            blocks = chain.from_iterable(
                _score_part(predictor, x, done, request, options) for x in stored.parts()
            )
        for frame, own in blocks:
            warnings.update(dict.fromkeys(own if len(warnings) < 20 else ()))
            yield frame
            done += len(frame)
            run.report(done / stored.profile.rows)


def _score_piece(
    piece: tuple[Callable[[], Table], int], shared: tuple[bytes, dict[str, Any]]
) -> list[_Block]:
    """On a worker of the cluster."""
    (read, first_row), (weights, request) = piece, shared
    predictor = load_predictor(artifact.unpack(weights))
    return list(
        _score_part(predictor, read(), first_row, request, PredictOptions(request["threshold"]))
    )


def _score_part(
    predictor: Predictor,
    part: Table,
    first_row: int,
    request: dict[str, Any],
    options: PredictOptions,
) -> Iterator[_Block]:
    # The first block is small, to learn how wide an answer is.
    start, step = 0, 1_000
    while start < len(part):
        block = Table(part.frame.slice(start, step), part.profile)
        try:
            rows = predictor.inputs.from_frame(block.frame, block.profile)
        except CellError as error:
            raise error.at(f"Row {first_row + start + error.row + 1}") from None
        answers = _answer_columns(predictor.predict(rows, options))
        kept, taken = (
            [_as_uploaded(block, name, request["format"]) for name in request["keep"]],
            {series.name for series in answers},
        )
        yield (
            pl.DataFrame(
                [x.alias(f"{x.name}_input") if x.name in taken else x for x in kept] + answers
            ),
            rows.warnings,
        )
        start, step = start + len(block), min(_BLOCK_ROWS, _BLOCK_ANSWER_CELLS // len(answers))


def _as_uploaded(table: Table, name: str, output_format: str) -> pl.Series:
    """As text wherever a number could lose an id's spelling. Parquet needs one type throughout."""
    column = table.profile.column(name)
    spelled = output_format == "csv" and table.frame[column.name].dtype == pl.String
    if column.type == "number" and not column.whole and (not spelled or column.decimal == ","):
        return pl.Series(column.name, table.numeric(name), nan_to_null=True)
    return table.texts(name, verbatim=True)


def _answer_columns(answer: dict[str, Any]) -> list[pl.Series]:
    columns = []
    for field, values in answer.items():
        if field in SHARED_FIELDS:
            continue
        name = _SINGULAR.get(field, field.removesuffix("s"))
        if isinstance(values, np.ndarray) and values.ndim == 2:
            labels = answer.get("classes") or answer.get("actions") or range(values.shape[1])
            columns += [
                pl.Series(f"{name}_{as_text(x)}", own, nan_to_null=True)
                for x, own in zip(labels, values.T, strict=True)
            ]
        elif isinstance(values[0], list):
            columns.append(pl.Series(name, [TAG_SEPARATOR.join(own) for own in values]))
        else:
            fractional = any(
                type(x) is float for x in answer.get("classes") or answer.get("actions") or ()
            )
            columns.append(
                pl.Series(name, values, pl.Float64 if fractional else None, strict=False)
            )
    return columns


def spreadsheet_safe(frame: pl.DataFrame) -> pl.DataFrame:
    """A leading apostrophe keeps text from running as a formula."""

    def defused(texts: pl.Series) -> pl.Series:
        risky = texts.str.contains(_FORMULA) & ~texts.str.contains(_SIGNED_NUMBER)
        return ("'" + texts).zip_with(risky.fill_null(False), texts)

    names = defused(pl.Series(frame.columns))
    return pl.DataFrame(
        [
            (defused(x) if x.dtype == pl.String else x).alias(name)
            for x, name in zip(frame, names, strict=True)
        ]
    )
