"""Fit candidates in threads within the budget, and blend them by greedy ensemble selection."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from models.arrays import Array
from models.errors import InputError, ModelError
from models.families.auto import FAMILY, MEMBERS, AutoParams, AutoWeights, Member, MemberWeights
from models.families.auto.portfolio import portfolio
from models.family import Fit
from models.features.params import FeatureParams
from models.run import Run
from models.tasks.params import Situation, refuse_unused
from models.tasks.tabular.examples import Examples

_BLEND_STEPS = 20


class _OutOfTime(Exception):
    pass


@dataclass
class _Candidate:
    family: str
    fit: Fit
    outputs: Array
    loss: float
    seconds: float


@FAMILY.trainer
def fit(
    examples: Examples, validation: Examples | None, params: AutoParams, run: Run
) -> Fit[AutoParams, AutoWeights]:
    linear_family = "logistic" if examples.classes else "linear"
    if params.members is None and validation is not None:
        return _Search(examples, validation, params, run).best()
    members = params.members or [Member(family=linear_family if len(examples) < 30 else "xgboost")]
    if any(member.family in {"linear", "logistic"} - {linear_family} for member in members):
        raise InputError(
            "invalid_request", f"For this target the linear member is `{linear_family}`."
        )
    for member in members:
        task = "classification" if examples.classes else "regression"
        refuse_unused([MEMBERS[member.family].params(**member.params)], Situation(task))
    share = replace(run.quiet(), threads=max(1, run.threads // len(members)))
    with ThreadPoolExecutor(run.threads) as pool:
        fits = pool.map(lambda x: _fit_member(x, examples, validation, params, share), members)
    return _blend([(x.family, y, x.weight) for x, y in zip(members, fits, strict=True)], params)


def _fit_member(
    member: Member, examples: Examples, validation: Examples | None, params: AutoParams, run: Run
) -> Fit:
    family = MEMBERS[member.family]
    shared = params.model_dump(include=set(FeatureParams.model_fields), exclude_defaults=True)
    filled = family.params(**shared | member.params)
    if validation is not None and member.family not in ("linear", "logistic"):
        # Folds would cost five times the budget's largest part, and the blend evens the noise out.
        validation = replace(validation, folds=())
    return family.import_fit()(examples, validation, filled, run)


def _blend(
    members: list[tuple[str, Fit, float]], params: AutoParams
) -> Fit[AutoParams, AutoWeights]:
    total = sum(weight for _, _, weight in members)
    weights: list[MemberWeights] = [
        {"family": name, "weights": x.weights, "weight": w / total} for name, x, w in members
    ]
    settled = [
        Member(family=name, params=x.params.model_dump(exclude_defaults=True), weight=w)
        for name, x, w in members
    ]
    width = max(x.width for _, x, _ in members)
    return Fit({"members": weights}, params.model_copy(update={"members": settled}), width)


class _Search:
    def __init__(
        self, examples: Examples, validation: Examples, params: AutoParams, run: Run
    ) -> None:
        self._examples = examples
        self._validation = validation
        self._params = params
        self._run = run
        # Reading took this long, and reading again for the refit and the report takes as long.
        spent = time.monotonic() - run.started
        self._end = run.started + 0.97 * params.budget_seconds - 2 * spent - 0.15
        self._growth = run.refits * (1 + 2 * len(validation) / len(examples))
        self._tried: list[_Candidate] = []
        self._shares: dict[int, int] = {}

    def _refit_seconds(self, members: list[float]) -> float:
        return self._growth * max(sum(members) / self._run.threads, *members, 0)

    def _try(self, member: Member, required: bool) -> _Candidate | None:
        started = time.monotonic()

        def watch(_: object = None) -> None:
            now = time.monotonic()
            members = [self._tried[i].seconds for i in self._shares]
            if not required and now + self._refit_seconds([*members, now - started]) > self._end:
                raise _OutOfTime

        try:
            watch()
            run = Run(self._run.seed, 1, watch)
            result = _fit_member(member, self._examples, self._validation, self._params, run)
        except _OutOfTime, ModelError:
            if required:
                raise
            return None
        seconds = time.monotonic() - started
        estimator = MEMBERS[member.family].load(self._examples.inputs, result.weights)
        outputs = self._validation.rows.apply(estimator, result.width)
        return _Candidate(member.family, result, outputs, self._loss(outputs), seconds)

    def _loss(self, outputs: Array) -> float:
        return self._examples.head.mean_loss(self._validation.y, outputs)

    def _select(self) -> tuple[dict[int, int], float]:
        """Caruana and others (2004): add whichever helps most, again and again, with repeats."""
        picks: Counter[int] = Counter()
        best, lowest, total = dict(picks), np.inf, np.zeros(1)
        shortlist = sorted(range(len(self._tried)), key=lambda i: self._tried[i].loss)
        # Beside the best, the first of each kind, as unlike models blend well.
        best_of_family = {self._tried[i].family: i for i in reversed(shortlist)}
        pool = list(dict.fromkeys([*shortlist[:8], *best_of_family.values()]))
        for step in range(1, _BLEND_STEPS + 1):
            allowed = pool if len(picks) < self._params.max_members else list(picks)
            blends = ((self._loss((total + self._tried[i].outputs) / step), i) for i in allowed)
            loss, pick = min(blends)
            picks[pick] += 1
            total = total + self._tried[pick].outputs
            if loss < lowest * (1 - 1e-4):
                best, lowest = dict(picks), loss
        return best, lowest

    def best(self) -> Fit:
        examples, run = self._examples, self._run
        numbers = sum(spec.type == "number" for spec in examples.inputs.specs)
        candidates = portfolio(examples.classes, len(examples), numbers, run.seed)
        with ThreadPoolExecutor(run.threads) as pool:
            for tried in pool.map(self._try, candidates, [True] + [False] * len(candidates)):
                if tried is not None:
                    self._tried.append(tried)
                    self._shares, loss = self._select()
                    spent = (time.monotonic() - run.started) / self._params.budget_seconds
                    run.report(spent, len(self._tried), validation=loss)
        picked = ((self._tried[i], count) for i, count in self._shares.items())
        chosen = [(x.family, x.fit, float(count)) for x, count in picked]
        leaderboard = [
            {
                "family": x.family,
                "params": x.fit.params.model_dump(mode="json", exclude_defaults=True),
                "validation_loss": x.loss,
                "seconds": x.seconds,
                "share": self._shares.get(i, 0) / sum(self._shares.values()),
            }
            for i, x in sorted(enumerate(self._tried), key=lambda pair: pair[1].loss)
        ]
        return replace(_blend(chosen, self._params), choices={"leaderboard": leaderboard})
