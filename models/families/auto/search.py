"""Fit candidates in threads within the budget, and blend them by their out-of-fold outputs."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from math import inf, isfinite
from threading import Lock

import numpy as np

from models.arrays import Array
from models.errors import ModelError
from models.families.auto import MEMBERS, AutoParams, Member
from models.families.auto.members import blend, fit_member, member_params
from models.families.auto.portfolio import PROBE, portfolio
from models.families.auto.selection import Candidate, select
from models.family import Fit, Outputs
from models.insight.latency import milliseconds
from models.insight.mistakes import as_sent
from models.run import Run
from models.tasks.tabular.examples import Examples
from models.tasks.tabular.target_link import load_estimator

#: One fold of the first few candidates takes about so many times as long as the probe.
_PROBES_IN_A_FOLD = 30
#: No candidate takes more of the time that the search has.
_MOST_TIME_FOR_ONE = 0.45
#: The report predicts about so many rows, beside the table's own up to a limit.
_REPORT_ROWS, _MOST_TABLE_ROWS = 22_000, 60_000
#: A served row finds colder caches than a measured one.
_LATENCY_MARGIN = 0.7
_TIMED_ROWS = 128


class _OutOfTime(Exception):
    pass


class Search:
    def __init__(
        self, examples: Examples, validation: Examples, params: AutoParams, run: Run
    ) -> None:
        self._examples, self._validation, self._params, self._run = (
            examples,
            validation,
            params,
            run,
        )
        self._folds = [(examples, replace(validation, folds=(), rotations=()))]
        # Reading took this long, and reading again for the refit and the report takes as long.
        spent = (now := time.monotonic()) - run.started
        self._end = run.started + 0.97 * params.budget_seconds - 2 * spent - 0.15
        self._seconds = self._end - now
        self._rows = len(examples) + 2 * len(validation)
        self._tried: list[Candidate] = []
        self._picks: Counter[Candidate] = Counter()
        self._lock = Lock()
        sent = [as_sent(examples.inputs, examples.rows, 0)]
        self._reading_ms = milliseconds(lambda: examples.inputs.read_rows(sent))
        self._row = examples.inputs.read_rows(sent)
        self._most_ms = _LATENCY_MARGIN * params.max_latency_ms - self._reading_ms

    def best(self) -> Fit:
        examples, run = self._examples, self._run
        probe = self._fit(PROBE, is_required=True, threads=run.threads)
        assert probe is not None
        affordable = run.threads * self._seconds / (_PROBES_IN_A_FOLD * probe.seconds)
        self._folds += [
            make() for make in self._validation.rotations[: max(0, int(affordable) - 1)]
        ]
        candidates = portfolio(examples, self._params, run.seed)
        if len(self._folds) == 1:
            self._add(probe)
        else:
            candidates.insert(0, PROBE)
        with ThreadPoolExecutor(run.threads) as pool:
            found = list(pool.map(self._try, candidates))
        # In the portfolio's order, so that the result does not depend on which thread was first.
        self._tried = [x for x in [probe if len(self._folds) == 1 else None, *found] if x]
        if not self._tried:
            self._folds, self._tried = self._folds[:1], [probe]
        return self._result()

    def _try(self, member: Member) -> Candidate | None:
        if (found := self._fit(member)) is not None:
            self._add(found)
        return found

    def _add(self, candidate: Candidate) -> None:
        with self._lock:
            self._tried.append(candidate)
            # The blend only sets the time to keep back, so it need not follow every candidate.
            if len(self._tried) < 12 or len(self._tried) % 4 == 0:
                self._picks, loss = select(self._tried, self._loss, self._is_allowed)
                spent = (time.monotonic() - self._run.started) / self._params.budget_seconds
                self._run.report(spent, len(self._tried), validation=loss)

    def _later_seconds(self, each: list[float]) -> float:
        return max(sum(each) / self._run.threads, *each, 0)

    def _refit_seconds(self, seconds: float) -> float:
        """From the time that all folds took, which ran past their best step."""
        return (
            0.85 * self._run.refits * seconds / len(self._folds) * self._rows / len(self._examples)
        )

    def _fit(self, member: Member, is_required: bool = False, threads: int = 1) -> Candidate | None:
        started = time.monotonic()

        def spare_seconds() -> float:
            now, later = time.monotonic(), [x.later_seconds for x in self._picks]
            return (
                self._end - now - self._later_seconds([*later, self._refit_seconds(now - started)])
            )

        def should_finish() -> bool:
            took = time.monotonic() - started
            return (
                spare_seconds() < 0.02 * self._seconds or took > _MOST_TIME_FOR_ONE * self._seconds
            )

        def watch(_: object) -> None:
            if not is_required and spare_seconds() < 0:
                raise _OutOfTime

        if not is_required and spare_seconds() < 0.03 * self._seconds:
            return None
        run = Run(
            self._run.seed, threads, watch, refits=self._run.refits, should_finish=should_finish
        )
        try:
            fit, outputs = self._on_folds(member, run)
        except _OutOfTime, ModelError:
            if is_required:
                raise
            return None
        seconds, loss = time.monotonic() - started, self._loss(outputs)
        estimate = load_estimator(MEMBERS[member.family], self._examples.inputs, fit.weights)
        some = self._validation.rows.block(0, _TIMED_ROWS)
        batch_ms = milliseconds(lambda: some.apply(estimate, fit.width), calls=1)
        report_seconds = (
            batch_ms / 1e3 / len(some) * (_REPORT_ROWS + min(self._rows * 2, _MOST_TABLE_ROWS))
        )
        # The refit is spread over the threads, and the report is not.
        later = self._refit_seconds(seconds) + report_seconds * self._run.threads
        latency = milliseconds(lambda: estimate(self._row))
        fit = replace(fit, archive={}, out_of_fold=None)
        return Candidate(
            member.family, fit, outputs, loss if isfinite(loss) else inf, seconds, later, latency
        )

    def _on_folds(self, member: Member, run: Run) -> tuple[Fit, Array]:
        """The fit on the training rows, and the outputs for each fold's held-out rows in turn."""
        (train, first), name = self._folds[0], member.family
        params = member_params(member, self._params)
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
            own = fit if part is train else fit_member(name, part, None, fit.params, run)
            estimate = load_estimator(MEMBERS[name], train.inputs, own.weights)
            outputs.append(rest.rows.apply(estimate, own.width))
        return fit, np.concatenate(outputs)

    def _loss(self, outputs: Array) -> float:
        held_out = [rest for _, rest in self._folds]
        weights = [x.row_weights for x in held_out if x.row_weights is not None]
        y = np.concatenate([x.y for x in held_out])
        return self._examples.head.mean_loss(
            y, outputs, np.concatenate(weights) if weights else None
        )

    def _is_allowed(self, members: list[Candidate]) -> bool:
        is_quick = sum(x.latency_ms for x in members) <= self._most_ms
        return is_quick and len(members) <= self._params.max_members

    def _result(self) -> Fit:
        # A late candidate must not bring a blend whose refit there is no time for.
        spare = max(
            self._end - time.monotonic(),
            self._later_seconds([x.later_seconds for x in self._picks]),
        )

        def is_allowed(members: list[Candidate]) -> bool:
            is_in_time = self._later_seconds([x.later_seconds for x in members]) <= 1.05 * spare
            return self._is_allowed(members) and (is_in_time or len(members) == 1)

        picks, _ = select(self._tried, self._loss, is_allowed)
        chosen = [(x.family, x.fit, float(count)) for x, count in picks.items()]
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
            if x.loss < inf
        ]
        found.choices = {"leaderboard": leaderboard, "folds": len(self._folds)}
        rows = np.concatenate([rest.positions for _, rest in self._folds])
        outputs = sum(count * x.outputs for x, count in picks.items()) / picks.total()
        found.out_of_fold = Outputs.join([Outputs(rows, np.asarray(outputs))])
        if (
            least := self._reading_ms + sum(x.latency_ms for x in picks)
        ) > self._params.max_latency_ms:
            found.warnings.append(
                f"No model keeps to `max_latency_ms`. This is the quickest, with {least:.2g} ms."
            )
        return found
