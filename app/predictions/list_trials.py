"""The verdict on a recommender's canary, and the alert for one that is worse."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa

from app.alerts.records import IS_OPEN, open_alert, resolve_alert
from app.db.database import Database
from app.db.schema import alerts, aliases, list_counts, models
from app.predictions.open_trials import describe_trial, open_trials
from app.predictions.shapes import Trial
from models.arrays import Array
from models.insight.decay import FEWEST_ROWS_FOR_VERDICT
from models.insight.rates import (
    BUCKETS,
    FEWEST_BUCKETS,
    FEWEST_HITS,
    compare_rates,
    deciding_rate,
)
from models.tasks.recommend.recommender import RECOMMENDATION

_TOO_FEW = (
    f" A verdict needs about {FEWEST_ROWS_FOR_VERDICT} lists, {FEWEST_BUCKETS} users and "
    f"{FEWEST_HITS} clicks on each side, through the alias. A click is feedback that names "
    "the `list`."
)


def sum_counts(
    connection: sa.Connection, which: Sequence[Any], *by: Any
) -> defaultdict[tuple[int, ...], Array]:
    """For each value of `by`: the lists, clicks and conversions in each bucket."""
    table = list_counts.c
    sums = (sa.func.sum(x) for x in (table.lists, table.clicks, table.conversions))
    query = sa.select(*by, table.bucket, *sums).where(*which).group_by(*by, table.bucket)
    found: defaultdict[tuple[int, ...], Array] = defaultdict(lambda: np.zeros((BUCKETS, 3), int))
    for *key, bucket, lists, clicks, conversions in connection.execute(query):
        found[tuple(key)][bucket] = lists, clicks, conversions
    return found


def list_trials(connection: sa.Connection, model_id: str) -> Iterator[Trial]:
    table = list_counts.c
    for trial, moves in open_trials(connection, model_id):
        which = table.model_id == model_id, table.move.in_(moves)
        found = sum_counts(connection, which, table.version, table.move)
        counts = np.array([[found[x, y] for y in moves] for x in (trial.against, trial.version)])
        trial.rows = int(counts[1, ..., 0].sum())
        if compared := compare_rates(counts):
            trial.metric = deciding_rate(compared)
            trial.verdict, trial.figures = compared[trial.metric]
        trial.detail = describe_trial(trial, "lists")
        if trial.figures is None or trial.figures.interval is None:
            trial.detail += _TOO_FEW
        yield trial


def check_canaries(database: Database) -> None:
    tried = sa.select(aliases.c.model_id).where(aliases.c.canary.is_not(None))
    alerted = sa.select(alerts.c.model_id).where(IS_OPEN, alerts.c.kind == "canary_worse")
    has_alert = models.c.id.in_(alerted)
    query = sa.select(models.c.id, models.c.revision, has_alert).filter_by(task=RECOMMENDATION.name)
    for model_id, revision, is_open in database.query(
        query.where(models.c.id.in_(tried) | has_alert)
    ):
        with database.read() as connection:
            trials = list(list_trials(connection, model_id))
        worse = next((x for x in trials if x.verdict == "worse"), None)
        if worse or is_open:
            unchanged = sa.select(models.c.id).filter_by(id=model_id, revision=revision)
            with database.exclusive() as connection:
                if worse is None:
                    resolve_alert(connection, model_id, "canary_worse")
                elif connection.scalar(unchanged):
                    open_alert(connection, model_id, "canary_worse", worse.detail, worse.version)
