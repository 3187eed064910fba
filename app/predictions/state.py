"""A model's log as the database has it: its settings, its versions and its revision counters."""

from typing import Any

import sqlalchemy as sa

from app.db.database import Database
from app.db.schema import log_blocks, log_versions, logs, models, versions
from app.errors import Conflict, Invalid
from app.names import LIVE
from app.registry.records import LogSettings, find_model, find_version
from models.errors import quote
from models.tables.columns import fold
from models.tasks.recommend.recommender import RECOMMENDATION
from models.tasks.reports import Signature
from models.tasks.tabular.predictor import HEADS, TabularPredictor

SECOND, DAY = 10**9, 86_400 * 10**9
LOG_IS_OFF = (
    "The model '{0}' logs no predictions. Turn that on with PATCH /v1/models/{0} and "
    '{{"log": {{"key": "order_id", "days": 90}}}}.'
)


def set_log(
    connection: sa.Connection, model: sa.Row[Any], wanted: LogSettings | None, key_id: str
) -> None:
    """Needs an exclusive transaction. Turned off, a log keeps its rows until they expire."""
    values: dict[str, Any] = {"is_on": False}
    if wanted is not None:
        _check(connection, model, wanted)
        values = wanted.model_dump(exclude_unset=True) | {"is_on": True, "key_id": key_id}
    changed = connection.execute(logs.update().filter_by(model_id=model.id).values(values))
    if wanted is not None and not changed.rowcount:
        connection.execute(
            logs.insert().values(wanted.model_dump() | values | {"model_id": model.id})
        )


def _check(connection: sa.Connection, model: sa.Row[Any], wanted: LogSettings) -> None:
    if model.task == RECOMMENDATION.name:
        raise Conflict("task_mismatch", "A recommender has no prediction log. It has feedback.")
    live = Signature(**find_version(connection, model, LIVE).report)
    taken = [*live.targets(), *(x for spec in live.inputs for x in (spec.name, *spec.aliases))]
    if wanted.key is not None and fold(wanted.key) in map(fold, taken):
        raise Invalid(
            "invalid_request",
            f"The key {quote(wanted.key)} is a feature or the target of the live version. Name a "
            "field that tells rows apart, such as an order's id, or leave `key` out.",
        )


def find_log(connection: sa.Connection, name: str) -> sa.Row[Any]:
    """Of a model whose log is on, or has been."""
    query = logs.select().filter_by(model_id=find_model(connection, name).id)
    if (log := connection.execute(query).first()) is None:
        raise Conflict("log_is_off", LOG_IS_OFF.format(name))
    return log


def outcomes_revision(connection: sa.Connection, model_id: str) -> int:
    """It changes whenever the labelled rows do."""
    return connection.scalar(sa.select(logs.c.outcomes_revision).filter_by(model_id=model_id)) or 0


def describe_version(database: Database, model_id: str, number: int, predictor: object) -> None:
    """Keep what measures a version's rows, as outcomes may come after the version is deleted."""
    if not isinstance(predictor, TabularPredictor):
        return
    key = {"model_id": model_id, "version": number}
    with database.exclusive() as connection:
        if connection.scalar(sa.select(log_versions.c.version).filter_by(**key)) is not None:
            return
        stored = sa.select(versions.c.report).filter_by(model_id=model_id, number=number)
        if (report := connection.scalar(stored)) is None:
            return
        part, promised = report.get("evaluation", {}).get("rows"), {}
        if part in ("validation", "test"):
            promised = {"metrics": report["metrics"][part], "intervals": report["intervals"]}
            # Outcomes have no weights.
            promised = report.get("unweighted") or promised
        task = next(name for name, head in HEADS.items() if type(predictor.head) is head)
        values = {"task": task, "head": predictor.head.state, "promised": promised}
        values["target"] = report.get("target")
        connection.execute(log_versions.insert().values(**key, **values))


#: Changes whenever the state of the live version or of a canary may.
JUDGED_ON = logs.c.outcomes_revision + models.c.revision


def due_for_alerts() -> sa.Select[str]:
    """The ids of the models whose outcomes or aliases changed since their alerts were set."""
    return sa.select(logs.c.model_id).join_from(logs, models).where(logs.c.judged_on != JUDGED_ON)


def with_work() -> sa.CompoundSelect[str]:
    """The ids of the models whose logs need a worker's turn."""
    blocks = log_blocks.c
    # Apart, so that each uses its index.
    conditions = blocks.is_new == sa.true(), blocks.shadow > 0
    return due_for_alerts().union(*(sa.select(blocks.model_id).where(x) for x in conditions))


def count_change(model_id: str, is_labelled: bool) -> sa.Update:
    """A statement that advances the log's revision, and with `is_labelled` that of outcomes."""
    counters = [logs.c.revision, *([logs.c.outcomes_revision] if is_labelled else [])]
    return logs.update().filter_by(model_id=model_id).values({x.name: x + 1 for x in counters})
