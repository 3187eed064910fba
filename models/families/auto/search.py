"""Fit candidates in threads within the budget, and blend them by their out-of-fold outputs."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from math import inf, isfinite
from threading import Lock

import numpy as np

from models.arrays import Array
from models.errors import ModelError
from models.families.auto import MEMBERS, AutoParams, Member, smoothed
from models.families.auto.budget import Budget
from models.families.auto.encoder import EncoderSkipped, prepare_encoder
from models.families.auto.members import (
    blend,
    estimated_ms,
    fit_member,
    member_params,
    smoothing_share,
)
from models.families.auto.portfolio import for_text, portfolio, probe
from models.families.auto.selection import Candidate, select
from models.family import Fit, Outputs
from models.features.pretrained import columns_of
from models.insight.latency import milliseconds, row_reader
from models.run import Run
from models.tasks.tabular.examples import Examples
from models.tasks.tabular.target_link import load_estimator

#: The probe is a quick first fit. One fold of the first few candidates takes about this many times
#: as long, or more if the probe used nearly all of its rounds.
_PROBES_IN_A_FOLD, _PROBES_IN_A_SLOW_FOLD = 30, 120
#: With fewer validation rows, folds are worth more than further candidates.
_FEW_ROWS, _PROBES_IN_A_SMALL_FOLD = 500, 8
#: Shares of the search's time: the most for one candidate, and the least that must be spare to go
#: on with one, and to begin another.
_MOST_FOR_ONE, _SPARE_TO_GO_ON, _SPARE_TO_BEGIN = 0.27, 0.03, 0.05
#: A blend finds colder caches than its members did alone, and must also be made into an answer.
_LATENCY_MARGIN, _ANSWER_MS = 0.6, 0.015
#: The default limit on a blend's estimated latency. It leaves room for HTTP within 1 ms.
_DEFAULT_LIMIT_MS = 0.45
_TIMED_ROWS = 128
#: No encoder answers sooner, so under such a limit it would only waste the budget.
_ENCODER_LEAST_MS = 1.5


class _OutOfTime(Exception):
    pass


class PortfolioSearch:
    def __init__(
        self, examples: Examples, validation: Examples, params: AutoParams, run: Run
    ) -> None:
        self._examples, self._validation = examples, validation
        self._params, self._run = params, run
        self._folds = [(examples, replace(validation, folds=(), rotations=()))]
        self._budget = Budget(params.budget_seconds, run, examples, validation)
        self._smoothing = smoothing_share(examples)
        self._tried: list[Candidate] = []
        self._lock, self._notes = Lock(), list[str]()
        read = row_reader(examples.inputs, examples.rows)
        self._reading_ms, self._row = milliseconds(read), read()

    def best(self) -> Fit:
        examples, run = self._examples, self._run
        has_text = bool(columns_of("text", examples.inputs, examples.rows))
        may_try_encoder = (
            self._params.text is None and (self._params.max_latency_ms or inf) > _ENCODER_LEAST_MS
        )
        encoder = self._encoder() if has_text and may_try_encoder else None
        quick = probe(examples, encoder)
        first = self._fit(quick, is_required=True, threads=run.threads)
        assert first is not None
        rounds = quick.params.get("n_estimators")
        is_slow = rounds is not None and first.fit.params.n_estimators > 0.9 * rounds
        self._add_folds(first.seconds, is_slow)
        candidates = portfolio(examples, self._params, is_slow, run.seed)
        candidates = for_text(candidates, encoder) if has_text else candidates
        if len(self._folds) == 1:
            candidates = [x for x in candidates if x != quick]
            self._add(first)
        with ThreadPoolExecutor(run.threads) as pool:
            found = list(filter(None, pool.map(self._try, candidates)))
        if not found:
            del self._folds[1:]
        # In the portfolio's order, so that the result does not depend on which thread was first.
        self._tried = [first, *found] if len(self._folds) == 1 else found
        return self._result()

    def _encoder(self) -> str | None:
        name, test_seconds = None, 0.0
        try:
            name, test_seconds = prepare_encoder(
                self._examples, self._validation, self._params, self._budget.seconds
            )
        except EncoderSkipped as reason:
            self._notes.append(f"No pretrained encoder was tried on the text. {reason}")
        self._budget.reserve_seconds(test_seconds)
        return name

    def _add_folds(self, probe_seconds: float, is_slow: bool) -> None:
        probes = _PROBES_IN_A_SLOW_FOLD if is_slow else _PROBES_IN_A_FOLD
        probes = _PROBES_IN_A_SMALL_FOLD if len(self._validation) < _FEW_ROWS else probes
        # A candidate's folds share one thread, so more than a few threads allow no more of them.
        affordable = int(
            min(self._run.threads, 4) * self._budget.seconds / (probes * probe_seconds)
        )
        self._folds += [make() for make in self._validation.rotations[: max(0, affordable - 1)]]
        self._budget.folds = len(self._folds)

    def _try(self, member: Member) -> Candidate | None:
        while self._budget.spare_share() < _SPARE_TO_BEGIN:
            if self._budget.is_idle:
                return None
            # One that is running may not join the blend, which frees its time.
            time.sleep(0.01)
        if (found := self._fit(member)) is not None:
            self._add(found)
        return found

    def _add(self, candidate: Candidate) -> None:
        with self._lock:
            self._tried.append(candidate)
            # This interim blend only sets the reserved time, so it is not redone for each.
            if len(self._tried) < 12 or len(self._tried) % 4 == 0:
                picks, loss = self._select()
                self._budget.reserved = [x.remaining_cost for x in picks]
                spent = (time.monotonic() - self._run.started) / self._params.budget_seconds
                self._run.report(spent, len(self._tried), validation=loss)

    def _fit(self, member: Member, is_required: bool = False, threads: int = 1) -> Candidate | None:
        budget, was_cut = self._budget, False

        def should_finish() -> bool:
            nonlocal was_cut
            is_long = time.monotonic() - started > _MOST_FOR_ONE * budget.seconds
            was_cut = is_long or budget.spare_share() < _SPARE_TO_GO_ON
            return was_cut

        def watch(_: object) -> None:
            # Boosters and networks can stop early and keep a usable model. The others are aborted.
            can_stop_early = member.family in ("xgboost", "embedding")
            if not (can_stop_early or is_required) and budget.spare_share() < 0:
                raise _OutOfTime

        run = Run(
            self._run.seed, threads, watch, refits=self._run.refits, should_finish=should_finish
        )
        try:
            with budget.running() as started:
                fit, outputs = self._on_folds(member, run)
        except _OutOfTime, ModelError:
            if is_required:
                raise
            return None
        seconds, loss = time.monotonic() - started, self._loss(outputs)
        if not (isfinite(loss) or is_required):
            return None
        estimate = load_estimator(MEMBERS[member.family], self._examples.inputs, fit.weights)
        # Each call gets new `Rows`, as those keep their encodings.
        some = partial(self._validation.rows.block, 0, _TIMED_ROWS)
        row_seconds = milliseconds(lambda: some().apply(estimate, fit.width), 2) / 1e3 / len(some())
        costs = (
            budget.remaining_cost(seconds, row_seconds, was_cut),
            milliseconds(lambda: estimate(self._row.block(0, 1))),
        )
        fit = replace(fit, archive={}, out_of_fold=None)
        return Candidate(member.family, fit, outputs, loss, seconds, *costs)

    def _on_folds(self, member: Member, run: Run) -> tuple[Fit, Array]:
        """The fit on the training rows, and the outputs for each fold's held-out rows in turn."""
        (train, first), name = self._folds[0], member.family
        params = member_params(member, self._params, not train.classes)
        # A forest's one setting needs no folds, and they would cost as much again.
        folds = tuple(self._folds) if len(self._folds) > 1 and name != "forest" else ()
        fit = fit_member(name, train, replace(first, folds=folds), params, run)
        outputs = []
        for part, rest in self._folds:
            if fit.out_of_fold is not None:
                outputs.append(
                    fit.out_of_fold.values[fit.out_of_fold.rows.searchsorted(rest.positions)]
                )
                continue
            fold_fit = fit if part is train else fit_member(name, part, None, fit.params, run)
            estimate = load_estimator(MEMBERS[name], train.inputs, fold_fit.weights)
            outputs.append(rest.rows.apply(estimate, fold_fit.width))
        return fit, np.concatenate(outputs)

    def _loss(self, outputs: Array) -> float:
        held_out = [rest for _, rest in self._folds]
        weights = [x.row_weights for x in held_out if x.row_weights is not None]
        y = np.concatenate([x.y for x in held_out])
        return self._examples.head.mean_loss(
            y, smoothed(outputs, self._smoothing), np.concatenate(weights) if weights else None
        )

    def _select(self) -> tuple[Counter[Candidate], float]:
        best, limit_ms = min(self._tried, key=lambda x: x.loss), self._params.max_latency_ms

        def is_quick(members: list[Candidate]) -> bool:
            if limit_ms is not None:
                total = self._reading_ms + _ANSWER_MS + sum(x.latency_ms for x in members)
                return total <= _LATENCY_MARGIN * limit_ms
            # The default limit must never rule out the best model, as on a wide table.
            most = max(_DEFAULT_LIMIT_MS, 2 * estimated_ms(best.fit))
            return sum(estimated_ms(x.fit) for x in members) <= most

        def is_allowed(members: list[Candidate]) -> bool:
            spare = self._budget.spare(x.remaining_cost for x in members)
            # Each candidate was stopped about in time for its own refit.
            least = min(0, *(self._budget.spare([x.remaining_cost]) for x in members))
            is_in_time = spare > least - 0.02 * self._params.budget_seconds
            return is_in_time and is_quick(members) and len(members) <= self._params.max_members

        # Rule of three: n rows cannot tell apart log losses within about 3 / n of each other.
        tolerance = 3 / len(best.outputs) if self._examples.classes else 0.0
        return select(self._tried, self._loss, is_allowed, tolerance)

    def _result(self) -> Fit:
        picks, _ = self._select()
        # The refit takes them in this order, and ends soonest with the largest first.
        ordered = sorted(picks, key=lambda x: -estimated_ms(x.fit))
        chosen = [(x.family, x.fit, float(picks[x])) for x in ordered]
        found = blend(chosen, self._examples, self._params)
        leaderboard = [
            {
                "family": x.family,
                "params": x.fit.params.model_dump(mode="json", exclude_defaults=True),
                "validation_loss": x.loss,
                "seconds": x.seconds,
                "latency_ms": x.latency_ms,
                "share": picks[x] / picks.total(),
            }
            for x in sorted(self._tried, key=lambda x: x.loss)
        ]
        found.choices = {"leaderboard": leaderboard, "folds": len(self._folds)}
        found.warnings += self._notes
        rows = np.concatenate([rest.positions for _, rest in self._folds])
        outputs = sum(count * x.outputs for x, count in picks.items()) / picks.total()
        served = smoothed(np.asarray(outputs), self._smoothing)
        found.out_of_fold = Outputs.join([Outputs(rows, served)])
        least = self._reading_ms + sum(x.latency_ms for x in picks)
        if least > (self._params.max_latency_ms or inf):
            found.warnings.append(
                f"No model keeps to `max_latency_ms`. This is the quickest, with {least:.2g} ms."
            )
        return found
