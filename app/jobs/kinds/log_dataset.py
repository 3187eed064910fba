"""Make a dataset of a model's logged rows and their outcomes."""

from collections.abc import Iterable, Iterator
from itertools import chain

import polars as pl

from app.datasets.ingest import stage
from app.datasets.source import PART_BYTES, Source
from app.db import blobs
from app.jobs.kinds.context import JobContext
from app.jobs.kinds.shapes import DatasetResult
from app.names import LIVE
from app.predictions.blocks import open_log
from app.predictions.export import TIME_COLUMN, Export
from app.predictions.state import find_log
from app.predictions.upkeep import catch_up_fully
from app.registry.records import get_version
from models.errors import InputError
from models.tables.columns import TypeName, TypeOptions


def make_dataset(context: JobContext) -> None:
    job, database, request = context.job, context.database, context.job.request
    with database.read() as connection:
        model_id = find_log(connection, job.model).model_id
    catch_up_fully(database, model_id)
    live = get_version(database, job.model, LIVE)
    with blobs.writing(database) as blob:
        with open_log(database, model_id) as log:
            export = Export(log, request["with_answers"])
            frames = export.labelled() if request["only_with_outcomes"] else export.all_rows()
            if not request["with_answers"]:
                frames = (x.drop(TIME_COLUMN) for x in frames)
            if (first := next(parts := _parts(frames), None)) is None:
                what = "row with an outcome" if request["only_with_outcomes"] else "row"
                raise InputError("too_few_rows", f"The log of '{job.model}' has no {what}.")
            types: dict[str, TypeName] = {export.key: "category"}
            types |= {x.name: x.type for x in live.inputs if x.name in first.columns}
            types |= _target_types(live.task, live.target)
            source = Source(first.columns, chain([first], parts), types=types)
            staged = stage(blob, source, TypeOptions())
        with context.finishing() as connection:
            dataset = staged.save(connection, request["name"] or f"{job.model}-log", job.key_id)
            result = DatasetResult(dataset=dataset.id, rows=dataset.rows, warnings=dataset.warnings)
            context.attempt.succeed(connection, result=result.model_dump())


def _target_types(task: str, target: object) -> dict[str, TypeName]:
    """The first rows may have no outcome to tell the type by."""
    if isinstance(target, list):
        return dict.fromkeys(target, "boolean")
    return {target: "number"} if isinstance(target, str) and task == "regression" else {}


def _parts(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Types are inferred on the first part, so it should not be one small block."""
    waiting, size = list[pl.DataFrame](), 0.0
    for frame in frames:
        waiting.append(frame)
        if (size := size + frame.estimated_size()) >= PART_BYTES:
            yield pl.concat(waiting, how="vertical_relaxed")
            waiting, size = [], 0
    if waiting:
        yield pl.concat(waiting, how="vertical_relaxed")
