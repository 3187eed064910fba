"""Make a dataset of a model's logged rows and their outcomes."""

from itertools import chain

import polars as pl

from app.datasets.ingest import stage
from app.datasets.source import PART_BYTES, Source
from app.datasets.stored_parts import batched_by_size
from app.db import blobs
from app.jobs.kinds.context import JobContext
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
            # Types are inferred from the first part, so it must be more than one small block.
            batches = batched_by_size(frames, PART_BYTES)
            parts = (pl.concat(x, how="vertical_relaxed") for x in batches)
            if (first := next(parts, None)) is None:
                what = "row with an outcome" if request["only_with_outcomes"] else "row"
                raise InputError("too_few_rows", f"The log of '{job.model}' has no {what}.")
            types: dict[str, TypeName] = {export.key: "category"}
            types |= {x.name: x.type for x in live.inputs if x.name in first.columns}
            types |= _target_types(live.task, live.target)
            source = Source(first.columns, chain([first], parts), types=types)
            staged = stage(blob, source, TypeOptions())
        context.finish_with_dataset(staged, request["name"] or f"{job.model}-log")


def _target_types(task: str, target: object) -> dict[str, TypeName]:
    """The first rows may have no outcome to tell the type by."""
    if isinstance(target, list):
        return dict.fromkeys(target, "boolean")
    return {target: "number"} if isinstance(target, str) and task == "regression" else {}
