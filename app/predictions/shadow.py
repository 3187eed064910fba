"""A shadow version scores logged rows, and its answers are logged under the same keys and times."""

from functools import lru_cache

import polars as pl
import sqlalchemy as sa
from sqlalchemy.exc import IntegrityError

from app.db.database import Database
from app.db.schema import logs, versions
from app.errors import Unavailable, logger, to_service_error
from app.predictions.blocks import Block, Log, take_blocks, to_blocks
from app.predictions.frames import (
    FIELD,
    answer_columns,
    columns_with_prefix,
    concat_frames,
    convert_fields,
)
from app.predictions.state import describe_version
from app.registry.records import read_state
from models.catalog import load_predictor
from models.tables.columns import ColumnProfile, Profile
from models.tasks.base import PredictOptions, Predictor

_ROWS_AT_ONCE = 20_000


@lru_cache(maxsize=4)
def _predictor(database: Database, blob_id: str) -> Predictor:
    return load_predictor(read_state(database, blob_id))


def score_shadow(log: Log) -> bool:
    """Some of the rows that wait for it. Returns whether there were any."""
    if not (waiting := [x for x in log.blocks("prediction") if x.shadow is not None]):
        return False
    version, shadow = waiting[0].version, waiting[0].shadow
    taken = take_blocks(
        (x for x in waiting if (x.version, x.shadow) == (version, shadow)), _ROWS_AT_ONCE
    )
    # Ahead of the work, so that a version which ends its process cannot hold up the log.
    log.relabel(taken, shadow=None)
    try:
        _score(log, taken, shadow)
    except IntegrityError:
        pass  # The model was deleted meanwhile.
    except Exception as error:
        if isinstance(problem := to_service_error(error), Unavailable):
            raise problem from None
        logger.warning("The shadow version %d could not score rows: %s", shadow, problem.code)
        fault = {"version": shadow, "detail": problem.detail}
        log.database.execute(
            logs.update().filter_by(model_id=log.model_id).values(shadow_fault=fault)
        )
    return True


def _score(log: Log, blocks: list[Block], shadow: int) -> None:
    stored = sa.select(versions.c.blob_id).filter_by(model_id=log.model_id, number=shadow)
    if (blob_id := log.connection.scalar(stored)) is None:
        return
    predictor, frame = _predictor(log.database, blob_id), concat_frames(map(log.read, blocks))
    fields = pl.DataFrame(
        convert_fields(specs := predictor.inputs.specs, columns_with_prefix(frame, FIELD))
    )
    # The request has read these files already.
    files = [ColumnProfile(name=x.name, type=x.type) for x in specs if x.kind.cell is bytes]
    rows = predictor.inputs.read_columns(fields, Profile(rows=len(fields), columns=files))
    answers = answer_columns([predictor.predict(rows, PredictOptions())])
    kept = {FIELD + x.name: x for x in fields if x.dtype != pl.Binary}
    scored = pl.DataFrame(frame.select("hash", "time", "key").to_dict() | kept | answers)
    describe_version(log.database, log.model_id, shadow, predictor)
    labels = {"version": shadow, "is_shadow": True, "is_new": True}
    log.add(to_blocks(log.model_id, "prediction", scored, labels))
