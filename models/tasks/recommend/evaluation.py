"""Score a recommender version on a table of feedback."""

from dataclasses import replace
from functools import cache
from typing import NotRequired, TypedDict

import numpy as np

from models.arrays import Array
from models.insight.intervals import intervals
from models.tables.columns import Names
from models.tables.table import Table
from models.tasks.base import ScoredRows
from models.tasks.fingerprints import among
from models.tasks.recommend.engine import UserProfile
from models.tasks.recommend.events import UserEvents
from models.tasks.recommend.history import EventLog, pair_keys
from models.tasks.recommend.interactions import Interactions
from models.tasks.recommend.recommender import Recommender
from models.tasks.recommend.requests import usual_event_column
from models.tasks.recommend.scoring import HeldOutFeedback, best_baseline
from models.tasks.recommend.tables import as_events, number_ids, read_log
from models.tasks.reports import Evaluation, seen_warnings

_MOST_USERS = 20_000


class RecommenderArchive(TypedDict):
    #: Sorted keys of the pairs that were consumed in the training rows.
    pairs: Array
    #: Likewise, of the rows that settings were only chosen on. New in format 2.
    tuned_on: NotRequired[Array]
    #: Per item, for the baselines. `means` ends in the global mean.
    counts: Array
    means: Array
    k: int


class _Feedback:
    """A table's pairs, in an order that is the same for every version."""

    def __init__(self, recommender: Recommender, archive: RecommenderArchive, table: Table) -> None:
        names, roles = Names(table.frame.columns), recommender.columns
        scale = recommender.scale
        columns = {x: names.find(roles.get(x) or x) for x in ("user", "item", "rating", "quantity")}
        event = roles.get("event") and names.find(roles["event"])
        columns["event"] = event or usual_event_column(table.profile)
        needed = ["user", "item", *(["rating"] if roles["rating"] else [])]
        columns |= {x: columns[x] or names.require(x) for x in needed}
        columns |= {x: None for x in ("rating", "quantity") if not roles.get(x)}
        frame = read_log(table, columns)
        self.incomplete = len(table) - len(frame)
        users: dict[str, int] = {}
        items = dict(recommender.items)
        numbered = number_ids(frame["user"], users), number_ids(frame["item"], items)
        if scale.kind == "binary":
            for value in frame["value"].drop_nulls().unique():
                scale.check(value, "The table")
        # The rows' own positions stand in for times, and so come through the netting.
        positions = np.arange(len(frame), dtype=np.uint32)
        events = as_events(frame, numbered[1], positions, scale)
        if scale.kind != "implicit":
            # A rating off the scale is judged as it is.
            ratings = frame["value"].to_numpy().clip(-1e30, 1e30).astype(np.float32)
            events = events._replace(amounts=np.where(np.isnan(ratings), events.amounts, ratings))
        log = EventLog.sorted(numbered[0], events, (len(users), len(items)))
        data, user_ids = Interactions.of(log, scale, recommender.clock), list(users)
        self.positions = log.events.times[data.last_events].astype(np.int64)
        trained = np.array([recommender.users.get(name, -1) for name in user_ids])
        pairs = pair_keys(trained[data.users], data.items)
        self.seen = among(pairs, archive["pairs"])
        self.tuned_on = np.isin(pairs, archive.get("tuned_on", []))

        @cache
        def profile_of(number: int) -> UserProfile:
            return recommender.user_profile(user_ids[number], UserEvents())[0]

        size = len(recommender.items)
        self.all = HeldOutFeedback(
            data, scale, profile_of, lambda x: profile_of(x).consumed, size, _MOST_USERS
        )


def score(recommender: Recommender, archive: RecommenderArchive, table: Table) -> ScoredRows:
    feedback, k = _Feedback(recommender, archive, table), archive["k"]
    data = feedback.all.data
    _, of = feedback.all.evaluate(recommender, k)
    order = np.argsort(positions := feedback.positions)
    deciders = dict[str, object].fromkeys((f"ndcg_at_{k}", "rmse"))
    seen, users = (feedback.seen | feedback.tuned_on)[order], data.users[order]
    return ScoredRows(positions[order], seen, lambda rows: of(order[rows]), deciders, users)


def evaluate(recommender: Recommender, archive: RecommenderArchive, table: Table) -> Evaluation:
    feedback, k = _Feedback(recommender, archive, table), archive["k"]
    data, seen = feedback.all.data, int(feedback.seen.sum())
    # An item that was learned from is never listed, so lists are judged on the other rows.
    unseen = replace(feedback.all, data=data.take(~feedback.seen))
    unseen_metrics, of = unseen.evaluate(recommender, k)
    flattered = feedback.all.rating_metrics(recommender.engine.ratings) if seen else {}
    baselines = unseen.baselines(archive["counts"], archive["means"], k)
    fair = {name: value for name, value in unseen_metrics.items() if name not in flattered}
    return Evaluation(
        rows=len(data),
        metrics=unseen_metrics | flattered,
        baseline=best_baseline(baselines),
        intervals=intervals(fair, of, len(unseen.data), unseen.data.users),
        rows_seen_in_training=seen,
        unseen_metrics=unseen_metrics,
        rows_without_target=feedback.incomplete,
        evaluation={"baselines": baselines},
        warnings=seen_warnings(seen, len(data)),
    )
