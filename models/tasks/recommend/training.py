"""Feedback made ready for the driver: numbered, merged, and measured as ratings and as lists."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from models.arrays import Array, State
from models.artifact import Artifact
from models.family import Fit
from models.insight.intervals import intervals
from models.tables.columns import TypeOptions
from models.tables.table import Table
from models.tasks.fingerprints import among
from models.tasks.recommend.data import NumberedFeedback, read_data
from models.tasks.recommend.engine import UserProfile
from models.tasks.recommend.evaluation import RecommenderArchive, pair_keys
from models.tasks.recommend.ids import erasures_among
from models.tasks.recommend.interactions import Interactions
from models.tasks.recommend.recommender import Recommender, RecommenderState, id_inputs
from models.tasks.recommend.scoring import HeldOutFeedback, best_baseline, item_means
from models.tasks.reports import Signature
from models.tasks.requests import FEWEST_ROWS_TO_SPLIT
from models.training.data import Findings, Measurement, SideFits, TrainingData, TrainingSpec
from models.training.split import ASKED, Parts, SplitKeys

#: Lists are scored for a sample of the users, which costs a pass over the catalog each.
_USERS_SCORED_IN_TRAINING = 1_500
_PRIORS = (1.0, 2.0, 5.0, 10.0, 20.0, 50.0)


@dataclass(frozen=True)
class FeedbackExamples:
    """What a recommender family's `fit(examples, validation, params, run)` learns from."""

    source: NumberedFeedback
    data: Interactions
    #: μ per item, then the global mean.
    means: Array


class FeedbackData(TrainingData[FeedbackExamples, HeldOutFeedback]):
    def __init__(self, spec: TrainingSpec) -> None:
        self.spec, self._source = spec, read_data(spec.request, spec.tables, spec.updates)
        self._all, self.row_counts, self.warnings = self._source.data, self._source.rows, []
        self.keys = SplitKeys(len(self._all), times=self._all.times)
        if time := spec.request.time:
            self.keys = replace(self.keys, column=time, why=ASKED)
        if count := self.row_counts["incomplete"]:
            self.warnings.append(
                f"{count} rows lack a user, an item or a rating and were left out."
            )

    def _held_out(self, rows: Array, known: Interactions, seen: Interactions) -> HeldOutFeedback:
        """The model may know `known` of each user, and no list holds what they have `seen`."""
        profile_of, seen_by = (_user_profiles(x, self._source) for x in (known, seen))
        data, scale, size = self._all.take(rows), self._source.scale, self._all.shape[1]
        return HeldOutFeedback(
            data, scale, profile_of, lambda x: seen_by(x).items, size, _USERS_SCORED_IN_TRAINING
        )

    def _take(self, rows: Array) -> Interactions:
        return self._all if len(rows) == len(self._all) else self._all.take(rows)

    def examples(
        self, params: Any, parts: Parts
    ) -> tuple[FeedbackExamples, HeldOutFeedback | None, Any]:
        known, validation = self._take(parts.train), parts.validation
        held_out = self._held_out(validation, known, known) if len(validation) else None
        params = _with_prior(params, known, held_out)
        means = item_means(known, params.mean_prior)
        return FeedbackExamples(self._source, known, means), held_out, params

    def state(self, examples: FeedbackExamples, fit: Fit) -> RecommenderState:
        source, data = self._source, examples.data
        liked = np.bincount(data.items, source.scale.likes(data.values).clip(max=1), data.shape[1])
        return {
            "scale": source.scale.model_dump(),
            "columns": self.spec.request.model_dump(include={"user", "item", "rating"}),
            "users": list(source.users),
            "items": list(source.items),
            "history": self._history(source.uploaded, data),
            "user_attributes": source.user_attributes.state,
            "item_attributes": source.item_attributes.state,
            "popularity": (liked / data.shape[0]).astype(np.float32),
            "feedback_number": self.spec.updates.number,
            "after_erasures": sorted(erasures_among(source.users, self.spec.updates.erasures)),
        }

    def _history(self, stored: Interactions, learned: Interactions) -> dict[str, Array]:
        # Whether a user's stored rows are exactly what the fit learned of them.
        same = np.diff(starts := stored.starts()) == np.diff(learned.starts())
        same[self._source.users_with_feedback] = False
        return {"starts": starts, "items": stored.items, "values": stored.values, "learned": same}

    def measure(self, recommender: Recommender, fit: Fit, parts: Parts, _: SideFits) -> Measurement:
        known, k = self._take(parts.train), fit.params.k
        archive = self.archive(fit, parts.train, parts.train)
        scored = {"validation": self._held_out(parts.validation, known, known)}
        before_test = self._take(np.delete(np.arange(len(self._all)), parts.test))
        scored["test"] = self._held_out(parts.test, known, before_test)
        scored = {name: x for name, x in scored.items() if len(x.data)}
        engine, popularity = recommender.engine, recommender.popularity
        found = {name: x.evaluate(engine, popularity, k) for name, x in scored.items()}
        metrics = {name: whole for name, (whole, _) in found.items()}
        metrics["train"] = self._held_out(parts.train, known, known).rating_metrics(engine.ratings)
        counts, means = archive["counts"], archive["means"]
        naive = {name: x.baselines(counts, means, k) for name, x in scored.items()}

        def findings() -> Findings:
            users, items = self._all.shape
            fields = self._source.item_attributes.fields
            result = Findings(details={"users": users, "items": items, "attributes": fields})
            if scored:
                part = list(scored)[-1]
                data = scored[part].data
                result["intervals"] = intervals(*found[part], len(data), data.users)
                result["evaluation"] = {"rows": part, "baselines": naive[part]}
            return result

        baseline = {name: best_baseline(x) for name, x in naive.items()}
        return Measurement(f"ndcg_at_{k}", metrics, baseline, findings)

    def archive(self, fit: Fit, rows: Array, tuned_on: Array) -> RecommenderArchive:
        data, only_tuned = self._take(rows), np.setdiff1d(tuned_on, rows, assume_unique=True)
        counts = np.bincount(data.items, minlength=data.shape[1]).astype(np.float32)
        means = item_means(data, fit.params.mean_prior)
        pairs, tuned = pair_keys(data), pair_keys(self._all.take(only_tuned))
        return {
            "pairs": pairs,
            "tuned_on": tuned,
            "counts": counts,
            "means": means,
            "k": fit.params.k,
        }

    def signature(self, state: RecommenderState) -> Signature:
        return Signature(inputs=id_inputs(state["columns"]), feedback=self._source.scale)

    def seen_by(self, version: Artifact, rows: Array) -> Array:
        data, sides = self._all.take(rows), []
        for side, ours in (("users", self._source.users), ("items", self._source.items)):
            theirs = {name: number for number, name in enumerate(version.state[side])}
            sides.append(np.array([theirs.get(name, -1) for name in ours]))
        pairs = pair_keys(replace(data, users=sides[0][data.users], items=sides[1][data.items]))
        return among(pairs, version.archive["pairs"]) | np.isin(
            pairs, version.archive.get("tuned_on", [])
        )

    def for_comparison(self, state: State, learned: Array, test: Array) -> tuple[State, Table]:
        known, rest = self._take(learned), self._take(test)
        users, items = pl.Series(state["users"]), pl.Series(state["items"])
        columns = {"user": users[rest.users], "item": items[rest.items], "rating": rest.values}
        table = Table.infer(pl.DataFrame(columns), TypeOptions(infer=False))
        return state | {"history": self._history(known, known)}, table


DATA = FeedbackData


def _user_profiles(data: Interactions, source: NumberedFeedback) -> Callable[[int], UserProfile]:
    starts = data.starts()

    @cache
    def profile_of(user: int) -> UserProfile:
        rows = slice(starts[user], starts[user + 1])
        items, values = data.items[rows], data.values[rows]
        attributes = source.user_attributes.record(user)
        return UserProfile(user, items, values, source.scale.likes(values), attributes)

    return profile_of


def _with_prior(params: Any, training: Interactions, validation: HeldOutFeedback | None) -> Any:
    prior = params.mean_prior
    if prior is None and validation is not None:
        items, values = validation.data.items, validation.data.values
        errors = [np.mean((item_means(training, x)[items] - values) ** 2) for x in _PRIORS]
        prior = _PRIORS[np.argmin(errors)]
    elif prior is None:
        prior = 0.0 if len(training) < FEWEST_ROWS_TO_SPLIT else 5.0
    return params.model_copy(update={"mean_prior": prior})
