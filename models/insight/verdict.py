"""Tell bias from variance, by comparing a fit's errors with those of the other experiments."""

from dataclasses import dataclass
from math import log, sqrt

from models.insight.diagnosis import ErrorName, Verdict
from models.insight.experiments import Errors, Experiment
from models.tasks.reports import Report

#: (ratio, share): validation error is far above training error if it is more than `ratio` times
#: that, and also higher by more than `share` of the naive error. Either pair will do.
_WIDE_GAPS = ((1.3, 0.1), (2.0, 0.04))
#: From this ratio, the experiments bear out a wide gap in the version's own report.
_SOME_GAP = 1.1
#: By chance, a model gains x in log likelihood over a naive answer with a probability under e^-x.
#: The margin covers that several models are tried, and each fold's settings chosen on its rows.
_EVIDENCE, _EVIDENCE_PER_FOLD = 3.0, 1.0
_DEVIANCES = ("poisson_deviance", "tweedie_deviance")

SUMMARIES = {
    "good_fit": "There is little left to gain from tuning.",
    "high_bias": "The model misses patterns even in the rows that it learned from.",
    "high_variance": "The model learns noise that new rows do not share.",
    "both": "The model misses real patterns, and learns noise too.",
    "nothing_learned": "Nothing was learned: a naive answer does about as well as any model tried.",
}


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    baseline: float
    #: Differences up to this size do not matter, or may be chance.
    tolerance: float


def has_wide_gap(errors: Errors) -> bool:
    train, validation, naive = errors
    return any(validation > max(x * train, train + share * naive) for x, share in _WIDE_GAPS)


def judge(error: ErrorName, current: Experiment, baseline: float, report: Report) -> Judgement:
    errors = current.errors[error]
    naive = errors.naive
    variance = {"rmse": baseline**2 / 2, "error_rate": baseline * max(1 - baseline, 0)}
    variance |= {"mae": baseline**2} | dict.fromkeys(_DEVIANCES, 2 * baseline**2)
    noise = 1.5 * sqrt(variance.get(error, baseline / 2) / current.scored_rows)
    slack = min(0.15 * baseline, 0.25 * max(naive - baseline, 0.3 * naive))
    tolerance = max(0.04 * naive, slack, noise, 1e-9)
    sides = report.metrics.train, report.metrics.validation, report.baseline.validation
    reported = [x for side in sides if (x := side.get(error)) is not None]
    is_confirmed = len(reported) == 3 and errors.validation > _SOME_GAP * errors.train
    wide = has_wide_gap(errors) or (is_confirmed and has_wide_gap(Errors(*reported)))
    return Judgement(_verdict(errors, baseline, tolerance, wide), baseline, tolerance)


def _verdict(errors: Errors, baseline: float, tolerance: float, wide: bool) -> Verdict:
    train, validation, naive = errors
    bias, variance = train - baseline, validation - max(train, baseline)
    if validation - baseline <= tolerance:
        return "high_variance" if wide else "good_fit" if validation < naive else "nothing_learned"
    if bias > tolerance and (
        wide or min(bias, variance) > max(tolerance, 0.25 * max(bias, variance))
    ):
        return "both"
    return "high_bias" if bias > variance and not wide else "high_variance"


def beats_naive(loss: ErrorName, best: Experiment, folds: int) -> bool:
    _, validation, naive = best.errors[loss]
    if validation <= 0 or naive <= 0:
        return validation <= naive
    gain = naive - validation if loss.endswith("log_loss") else log(naive / validation)
    return gain * best.scored_rows > _EVIDENCE + _EVIDENCE_PER_FOLD * folds
