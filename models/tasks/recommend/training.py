"""Feedback made ready for the driver: numbered, netted, and measured as ratings and as lists."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
import polars as pl

from models.arrays import Array, State
from models.artifact import Artifact
from models.family import Fit
from models.insight.intervals import intervals
from models.run import Run
from models.tables.columns import TypeOptions
from models.tables.table import Table
from models.tasks.fingerprints import among
from models.tasks.recommend.attribute_index import AttributeIndex
from models.tasks.recommend.blend import OWN_PREFIX
from models.tasks.recommend.data import NumberedFeedback, read_data
from models.tasks.recommend.engine import UserProfile
from models.tasks.recommend.evaluation import RecommenderArchive
from models.tasks.recommend.events import LiveChoices
from models.tasks.recommend.fit_signals import SignalFit
from models.tasks.recommend.history import EventLog, pair_keys
from models.tasks.recommend.ids import erasures_among
from models.tasks.recommend.interactions import Interactions
from models.tasks.recommend.profiles import profile_of
from models.tasks.recommend.recommender import Recommender, RecommenderState, id_inputs
from models.tasks.recommend.scale import Role
from models.tasks.recommend.scoring import HeldOutFeedback, best_baseline, item_means
from models.tasks.recommend.tables import ROLES
from models.tasks.recommend.text_embeddings import TextEmbeddingState, fit_text_embeddings
from models.tasks.recommend.tuning import choose_blend, choose_prior, choose_trend_days
from models.tasks.reports import Signature
from models.training.data import ExtraOutputs, Measurement, ReportFields, TrainingData, TrainingSpec
from models.training.split import ASKED, Parts, SplitKeys

#: Lists are scored for a sample of the users, as each takes a while.
_USERS_SCORED_IN_TRAINING = 1_500
_TYPE_OF_ROLE = ["view", "purchase", "return", None]


@dataclass(frozen=True)
class FeedbackExamples:
    """What a recommender family's `fit(examples, validation, params, run)` learns from."""

    source: NumberedFeedback
    data: Interactions
    #: μ per item, then the global mean.
    means: Array
    meanings: TextEmbeddingState | None = None


class FeedbackData(TrainingData[FeedbackExamples, HeldOutFeedback]):
    """Its rows are the events."""

    def __init__(self, spec: TrainingSpec) -> None:
        self.spec, self._source = spec, read_data(spec.request, spec.tables, spec.updates)
        source = self._source
        self._log, self.row_counts, self.warnings = source.log, source.rows, source.warnings
        self.keys = SplitKeys(len(self._log))
        if source.clock["is_ordered"]:
            column, why = spec.request.time, ASKED if spec.request.time else "feedback has times"
            times = self._log.events.times.astype(np.int64)
            self.keys = replace(self.keys, times=times, column=column or "time", why=why)
        elif not np.diff(np.sort(pairs := self._log.pair_keys())).all():
            self.keys = replace(self.keys, groups=pairs)
        if count := self.row_counts["incomplete"]:
            self.warnings.append(
                f"{count} rows lack a user, an item or a rating and were left out."
            )
        self._last_netted: tuple[Array, EventLog, Interactions] | None = None

    def _pairs(self, log: EventLog) -> Interactions:
        return Interactions.of(log, self._source.scale, self._source.clock)

    def _learned(self, rows: Array) -> tuple[EventLog, Interactions]:
        """Each step of a fit asks for the same rows."""
        if self._last_netted is None or self._last_netted[0] is not rows:
            self._last_netted = None
            log = self._log.take(rows)
            self._last_netted = rows, log, self._pairs(log)
        return self._last_netted[1:]

    def _profiles(self, known: EventLog, is_trained: bool) -> Callable[[int], UserProfile]:
        source = self._source

        @cache
        def profile(user: int) -> UserProfile:
            attributes, trained = source.user_attributes.record(user), user if is_trained else -1
            return profile_of(known.of_user(user), source.scale, source.clock, attributes, trained)

        return profile

    def _held_out(
        self, data: Interactions, profiles: Callable[[int], UserProfile], seen: Interactions | None
    ) -> HeldOutFeedback:
        """No list holds what a user has consumed in `seen`, and it is no hit either."""
        scale, size = self._source.scale, self._log.shape[1]
        seen = data.take(slice(0)) if seen is None else seen.take(seen.consumed)
        starts, items = seen.starts(), seen.items
        data = data.take(~among(data.keys(), seen.keys()))

        def seen_by(user: int) -> Array:
            return items[starts[user] : starts[user + 1]]

        return HeldOutFeedback(data, scale, profiles, seen_by, size, _USERS_SCORED_IN_TRAINING)

    def _validation(self, parts: Parts) -> HeldOutFeedback:
        (log, known), later = self._learned(parts.train), self._log.take(parts.validation)
        return self._held_out(self._pairs(later), self._profiles(log, True), known)

    def examples(
        self, params: Any, parts: Parts
    ) -> tuple[FeedbackExamples, HeldOutFeedback | None, Any]:
        _, known = self._learned(parts.train)
        held_out = self._validation(parts) if len(parts.validation) else None
        held_out = held_out if held_out is not None and len(held_out.data) else None
        if params.mean_prior is None:
            params = params.model_copy(update={"mean_prior": choose_prior(known, held_out)})
        means = item_means(known, params.mean_prior)
        meanings = self._meanings(params) if params.uses_encoder else None
        if meanings:
            params = params.model_copy(
                update={"encoder": meanings["encoder"]["network"]["pretrained"]}
            )
        return FeedbackExamples(self._source, known, means, meanings), held_out, params

    def _meanings(self, params: Any) -> TextEmbeddingState:
        """Every fit of a job shares them, as they do not depend on the feedback."""
        plans: dict[object, TextEmbeddingState] = self.spec.plans
        if (key := (params.text, params.encoder)) not in plans:
            found = plans[key] = fit_text_embeddings(self._source.item_attributes, params)
            plans[params.text, found["encoder"]["network"]["pretrained"]] = found
        return plans[key]

    @cached_property
    def _index(self) -> AttributeIndex:
        return AttributeIndex(self._source.item_attributes)

    def completed(
        self, fit: Fit, validation: HeldOutFeedback | None, parts: Parts, run: Run
    ) -> Fit:
        source, params = self._source, fit.params
        self._signals = signals = SignalFit(*self._learned(parts.train), source.clock, run)
        if params.trend_days is None and source.clock["is_ordered"]:
            days = choose_trend_days(signals, validation)
            params = params.model_copy(update={"trend_days": days})
        engine = self.spec.family.load(source.scale, fit.weights)
        later = self._log.take(parts.validation)
        blend = choose_blend(params.blend, source, signals, engine, lambda: self._index, later)
        return replace(fit, params=params.model_copy(update={"blend": blend}))

    def state(self, examples: FeedbackExamples, fit: Fit) -> RecommenderState:
        source, data, params, signals = self._source, examples.data, fit.params, self._signals
        del self._signals
        liked = np.bincount(data.items, data.likes.clip(max=1), data.shape[1])
        state = RecommenderState(
            scale=source.scale.model_dump(),
            columns=self.spec.request.model_dump(include={*ROLES}),
            users=list(source.users),
            items=list(source.items),
            history=self._history(source.uploaded, signals.log),
            user_attributes=source.user_attributes.state,
            item_attributes=source.item_attributes.state,
            popularity=(liked / data.shape[0]).astype(np.float32),
            feedback_number=self.spec.updates.number,
            after_erasures=sorted(erasures_among(source.users, self.spec.updates.erasures)),
            clock=source.clock,
            blend=params.blend,
            signals=signals.state({x.removeprefix(OWN_PREFIX) for x in params.blend}),
            past_choices=signals.past_choices(),
        )
        if examples.meanings:
            state["meanings"] = examples.meanings
        if params.trend_days is not None:
            state["trend"] = signals.shares(params.trend_days)
        return state

    def _history(self, stored: EventLog, learned: EventLog) -> dict[str, Array]:
        # Whether a user's stored rows are exactly what the fit learned of them.
        same = np.diff(stored.starts) == np.diff(learned.starts)
        same[self._source.users_with_feedback] = False
        events = stored.events._asdict()
        del events["baskets"]
        return {"starts": stored.starts, "learned": same, **events}

    def _test(
        self, recommender: Recommender, parts: Parts
    ) -> tuple[Recommender, HeldOutFeedback, HeldOutFeedback]:
        """The test's new items, and the same with repeats.

        By time, the events between the fit and the test count as feedback, as they do in service.
        """
        before = self._log.take(np.delete(np.arange(len(self._log)), parts.test))
        profiles = self._profiles(self._learned(parts.train)[0], True)
        if self.keys.times is not None and len(parts.validation):
            since = self._log.take(parts.validation)
            chosen, profiles = self._pairs(since), self._profiles(before, False)
            times = since.events.times[chosen.last_events]
            rows = np.argsort(times, kind="stable")
            choices = LiveChoices(chosen.items[rows], chosen.likes[rows].clip(max=1), times[rows])
            recommender = recommender.with_live(choices)
        test = self._pairs(self._log.take(parts.test))
        new = self._held_out(test, profiles, self._pairs(before))
        return recommender, new, self._held_out(test, profiles, None)

    def measure(
        self, recommender: Recommender, fit: Fit, parts: Parts, _: ExtraOutputs
    ) -> Measurement:
        (log, known), k = self._learned(parts.train), fit.params.k
        counts, means = _item_counts(known), item_means(known, fit.params.mean_prior)
        later, test, with_repeats = self._test(recommender, parts)
        scored = {"validation": self._validation(parts), "test": test}
        scored = {name: x for name, x in scored.items() if len(x.data)}
        found = {
            name: x.evaluate(later if name == "test" else recommender, k)
            for name, x in scored.items()
        }
        metrics = {name: whole for name, (whole, _) in found.items()}
        learned = self._held_out(known, self._profiles(log, True), None)
        metrics["train"] = learned.rating_metrics(recommender.engine.ratings)
        naive = {name: x.baselines(counts, means, k) for name, x in scored.items()}

        def findings() -> ReportFields:
            users, items = self._log.shape
            fields = self._source.item_attributes.fields
            result = ReportFields(details={"users": users, "items": items, "attributes": fields})
            if scored:
                part = list(scored)[-1]
                data = scored[part].data
                result["intervals"] = intervals(*found[part], len(data), data.users)
                result["evaluation"] = {"rows": part, "baselines": naive[part]}
            if len(with_repeats.data) > len(test.data):
                repeats = {"with_repeats": with_repeats.evaluate(later, k)[0]}
                usual = {"rows": "test", "baselines": with_repeats.baselines(counts, means, k)}
                result["evaluation"] = result.get("evaluation", usual) | repeats
            return result

        baseline = {name: best_baseline(x) for name, x in naive.items()}
        return Measurement(f"ndcg_at_{k}", metrics, baseline, findings)

    def archive(self, fit: Fit, rows: Array, tuned_on: Array) -> RecommenderArchive:
        _, data = self._learned(rows)
        only_tuned = self._pairs(self._log.take(np.setdiff1d(tuned_on, rows, assume_unique=True)))
        return {
            "pairs": data.keys()[data.consumed],
            "tuned_on": only_tuned.keys(),
            "counts": _item_counts(data),
            "means": item_means(data, fit.params.mean_prior),
            "k": fit.params.k,
        }

    def signature(self, state: RecommenderState) -> Signature:
        return Signature(inputs=id_inputs(state["columns"]), feedback=self._source.scale)

    def seen_by(self, version: Artifact, rows: Array) -> Array:
        log, sides = self._log.take(rows), []
        for side, ours in (("users", self._source.users), ("items", self._source.items)):
            theirs = {name: number for number, name in enumerate(version.state[side])}
            sides.append(np.array([theirs.get(name, -1) for name in ours]))
        pairs = pair_keys(sides[0][log.users], sides[1][log.events.items])
        archive = version.archive
        return among(pairs, archive["pairs"]) | np.isin(pairs, archive.get("tuned_on", []))

    def for_comparison(self, state: State, learned: Array, test: Array) -> tuple[State, Table]:
        known, rest = self._log.take(learned), self._log.take(test)
        roles, amounts = rest.events.roles, rest.events.amounts
        has_value = (roles == Role.RATING) | (self._source.scale.kind == "implicit")
        columns = {
            "user": pl.Series(state["users"])[rest.users],
            "item": pl.Series(state["items"])[rest.events.items],
            "rating": pl.Series(np.where(has_value, amounts, np.nan), nan_to_null=True),
            "event": pl.Series(_TYPE_OF_ROLE)[roles],
        }
        table = Table.infer(pl.DataFrame(columns), TypeOptions(infer=False))
        return state | {"history": self._history(known, known)}, table


DATA = FeedbackData


def _item_counts(data: Interactions) -> Array:
    return np.bincount(data.items, minlength=data.shape[1]).astype(np.float32)
