"""Tell bias from variance, by a fit's errors beside those of the other ways that were tried."""

from dataclasses import dataclass
from math import log, sqrt

from models.insight.diagnosis import ErrorName, Verdict
from models.insight.experiments import Errors, Experiment

#: A gap is wide from this ratio of the two errors, if it is also this share of the naive error.
_WIDE_RATIO, _WIDE_SHARE = 1.3, 0.1
#: By chance, a model gains x in log likelihood over a naive answer with a probability under e^-x.
#: The margin covers that several models are tried, and each fold's settings chosen on its rows.
_EVIDENCE, _EVIDENCE_PER_FOLD = 3.0, 1.0

SUMMARIES = {
    "good_fit": "There is little left to gain from tuning.",
    "high_bias": "The model misses patterns even in the rows that it learned from.",
    "high_variance": "The model learns noise that new rows do not share.",
    "both": "The model misses real patterns, and learns noise too.",
    "nothing_learned": "Nothing was learned: no model that was tried beats a naive answer.",
}


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    baseline: float
    #: Differences up to this size do not matter, or may be chance.
    tolerance: float


def judge(error: ErrorName, current: Experiment, baseline: float) -> Judgement:
    errors = current.errors[error]
    naive = errors.naive
    variance = {"rmse": baseline**2 / 2, "error_rate": baseline * max(1 - baseline, 0)}
    noise = 1.5 * sqrt(variance.get(error, baseline / 2) / current.scored_rows)
    slack = min(0.15 * baseline, 0.25 * max(naive - baseline, 0.3 * naive))
    tolerance = max(0.04 * naive, slack, noise, 1e-9)
    return Judgement(_verdict(errors, baseline, tolerance), baseline, tolerance)


def _verdict(errors: Errors, baseline: float, tolerance: float) -> Verdict:
    train, validation, naive = errors
    bias, variance = train - baseline, validation - max(train, baseline)
    wide = validation > _WIDE_RATIO * train and validation - train > _WIDE_SHARE * naive
    if validation - baseline <= tolerance:
        return "high_variance" if wide else "good_fit"
    if bias > tolerance and (
        wide or min(bias, variance) > max(tolerance, 0.25 * max(bias, variance))
    ):
        return "both"
    return "high_bias" if bias > variance and not wide else "high_variance"


def beats_naive(loss: ErrorName, best: Experiment, folds: int) -> bool:
    _, validation, naive = best.errors[loss]
    if validation <= 0 or naive <= 0:
        return validation <= naive
    gain = log(naive / validation) if loss == "rmse" else naive - validation
    return gain * best.scored_rows > _EVIDENCE + _EVIDENCE_PER_FOLD * folds
