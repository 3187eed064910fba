"""Tell bias from variance, and measure the next steps before suggesting them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from models.catalog import FAMILIES
from models.errors import InputError, ModelError
from models.family import Dial, Family
from models.insight.diagnosis import (
    CurvePoint,
    Diagnosis,
    Suggestion,
    ValidationCurve,
    Verdict,
    error_name,
)
from models.insight.trials import SMALL_ROWS, Folds
from models.run import Run
from models.tasks.base import Order
from models.tasks.reports import Report

_SHARES = (0.1, 0.25, 0.5, 0.75)
#: Strong and unlike each other. The best on validation stands in for the best possible.
_REFERENCES: list[tuple[str, dict[str, Any]]] = [
    ("xgboost", {}),
    ("forest", {"n_estimators": 50}),
    *((name, {"degree": degree}) for name in ("linear", "logistic") for degree in (1, 2, 3, 5)),
]
_MOST_REFERENCE_WEIGHTS = 300**2
_FEATURE_PARAMS = ("transforms", "max_categories", "class_weight")


@dataclass
class _Option:
    """A way to train, and how it did."""

    family: Family
    params: dict[str, Any]
    words: str
    train: float
    validation: float
    rows: int


class _Bench:
    def __init__(self, order: Order, report: Report, run: Run) -> None:
        self.order, self._run = order, run
        self.error = error_name(order.task, report)
        small = report.rows["learned_from"] <= 3 * SMALL_ROWS and not order.request.split.time
        self.folds = 4 if small and order.family.is_quick else 1
        self._done = 0

    def _errors(self, folds: Folds, part: str, side: str = "metrics") -> float:
        found = [
            getattr(getattr(x, side), part).get("rmse" if self.error == "rmse" else "accuracy")
            for x in folds.reports
        ]
        if None in found:
            raise InputError(
                "too_few_rows", "The rows are too few, or too alike, to hold some out."
            )
        return float(
            np.sqrt(np.mean(np.square(found))) if self.error == "rmse" else 1 - np.mean(found)
        )

    def measure(
        self,
        params: dict[str, Any],
        words: str = "",
        family: Family | None = None,
        share: float = 1,
    ) -> _Option:
        self._done += 1
        # The number of fits is not known ahead, so progress closes in on the end.
        part = self._run.within(1 - 0.92 ** (self._done - 1), 1 - 0.92**self._done, "diagnose")
        folds = Folds.run(self.order, params, self.folds, part, family=family, share=share)
        self.naive = self._errors(folds, "validation", "baseline")
        self.scored_rows = sum(report.rows["validation"] for report in folds.reports)
        errors = self._errors(folds, "train"), self._errors(folds, "validation")
        return _Option(
            family or self.order.family, params, words, *errors, folds.reports[0].rows["train"]
        )

    def attempt(
        self,
        params: dict[str, Any],
        words: str = "",
        family: Family | None = None,
        share: float = 1,
    ) -> list[_Option]:
        """Nothing where the option does not fit this data, or is too large to try."""
        family = family or self.order.family
        try:
            request = family.request.model_construct(
                **dict(self.order.request) | {"params": family.params(**params)}
            )
            profiles = {name: table.profile for name, table in self.order.tables.items()}
            if share == 1 and request.weights_needed(profiles) > self._most_weights(family):
                return []
            return [self.measure(params, words, family, share)]
        except ModelError:
            return []

    def _most_weights(self, family: Family) -> float:
        return _MOST_REFERENCE_WEIGHTS * (100 if family is self.order.family else 1)


def diagnose(
    order: Order, report: Report, model: str, baseline: float | None, run: Run
) -> Diagnosis:
    bench, params = _Bench(order, report, run), report.params
    learning = [x for share in _SHARES for x in bench.attempt(params, share=share)]
    current = bench.measure(params)
    naive, scored_rows = bench.naive, bench.scored_rows
    curves, options = [], []
    for dial in order.family.dials:
        turned = _turn(bench, dial, params)
        options += turned
        points = [
            CurvePoint(value=x.params[dial.param], train=x.train, validation=x.validation)
            for x in turned
        ]
        curves.append(ValidationCurve(param=dial.param, current=params[dial.param], points=points))
    options += _alternatives(bench, params, report)

    source = "You gave it."
    if baseline is None:
        best = min([current, *options], key=lambda option: option.validation)
        baseline = best.validation
        source = f"Estimated from the best of {len(options) + 1} models, a `{best.family.name}`."
    noise = (
        baseline / np.sqrt(2 * scored_rows)
        if bench.error == "rmse"
        else np.sqrt(baseline * max(1 - baseline, 0) / scored_rows)
    )
    tolerance = max(
        0.04 * naive,
        min(0.15 * baseline, 0.25 * max(naive - baseline, 0.3 * naive)),
        1.5 * noise,
        1e-9,
    )
    verdict = _verdict(current.train, current.validation, baseline, tolerance)
    return Diagnosis(
        verdict=verdict,
        summary=_SUMMARIES[verdict].format(
            name=bench.error.replace("_", " "),
            train=current.train,
            validation=current.validation,
            baseline=baseline,
        ),
        error=bench.error,
        train_error=current.train,
        validation_error=current.validation,
        baseline_error=baseline,
        baseline_source=source,
        naive_error=naive,
        folds=bench.folds,
        learning_curve=[
            CurvePoint(value=x.rows, train=x.train, validation=x.validation)
            for x in (*learning, current)
        ],
        validation_curve=curves[0] if curves else None,
        other_curves=curves[1:],
        suggestions=_measured_steps(order, model, current, options, tolerance)
        + _advice(verdict, learning, current, tolerance),
    )


def _turn(bench: _Bench, dial: Dial, params: dict[str, Any]) -> list[_Option]:
    tried = []
    for value in dial.values:
        words = f"Set `{dial.param}` to {value} (it is {params[dial.param]}). {dial.effect}"
        tried += bench.attempt(params | {dial.param: value}, words)
    return tried


def _alternatives(bench: _Bench, params: dict[str, Any], report: Report) -> list[_Option]:
    order = bench.order
    kept = {
        name: params[name]
        for name in (*_FEATURE_PARAMS, "base", "feedback", "scale")
        if name in params
    }
    options = bench.attempt(kept, "Drop your settings, and let them be chosen on validation.")
    if any(spec.type == "image" for spec in report.inputs):
        return options
    for name, own in _REFERENCES:
        family = FAMILIES[name]
        if order.task in {task.name for task in family.tasks} and (
            own or family is not order.family
        ):
            shared = {
                x: kept[x] for x in kept if x in _FEATURE_PARAMS and x in family.params.model_fields
            }
            words = f"Train `{name}`" + "".join(f" with `{x}` {value}" for x, value in own.items())
            options += bench.attempt(
                shared | own, f"{words}, and the rest chosen on validation.", family
            )
    return options


def _verdict(train: float, validation: float, baseline: float, tolerance: float) -> Verdict:
    """A training error below the baseline is no fault while the validation error is near it."""
    bias, variance = train - baseline, validation - max(train, baseline)
    if validation - baseline <= tolerance:
        return "good_fit"
    if min(bias, variance) > max(tolerance, 0.25 * max(bias, variance)):
        return "both"
    return "high_bias" if bias > variance else "high_variance"


_FIGURES = (
    "The {name} is {train:.4g} in training and {validation:.4g} on validation, "
    "against a baseline of {baseline:.4g}. "
)
_SUMMARIES = {
    "good_fit": _FIGURES + "There is little left to gain from tuning.",
    "high_bias": _FIGURES + "The model misses patterns even in the rows that it learned from.",
    "high_variance": _FIGURES + "The model learns noise that new rows do not share.",
    "both": _FIGURES + "The model misses real patterns, and learns noise too.",
}


def _measured_steps(
    order: Order, model: str, current: _Option, options: list[_Option], tolerance: float
) -> list[Suggestion]:
    gains = [x for x in options if current.validation - x.validation > tolerance / 3]

    def rank(option: _Option) -> float:
        # The user chose the family, so another must be clearly better to come first.
        return (option.validation - current.validation) * (
            1 if option.family is order.family else 0.75
        )

    steps: dict[tuple[str, str], Suggestion] = {}
    for option in sorted(gains, key=rank):
        fields = set(option.family.request.model_fields) - {
            "params",
            "search",
            "promote",
            "force",
            "rows",
        }
        steps.setdefault(
            (option.family.name, option.words.split(" to ")[0].split(" with ")[0]),
            Suggestion(
                text=f"{option.words} That took the validation error from "
                f"{current.validation:.4g} to {option.validation:.4g}.",
                validation_error=option.validation,
                url=f"/v1/{option.family.name}/{model}/train",
                request=order.request.model_dump(mode="json", include=fields)
                | {"params": option.params},
            ),
        )
    return list(steps.values())[:4]


def _advice(
    verdict: Verdict, learning: list[_Option], current: _Option, tolerance: float
) -> list[Suggestion]:
    texts = []
    half = learning[-2] if len(learning) > 1 else current
    if half.validation - current.validation > tolerance / 2 and verdict != "high_bias":
        texts.append(
            f"Get more rows. From {half.rows:,} to {current.rows:,}, the error fell from "
            f"{half.validation:.4g} to {current.validation:.4g}."
        )
    elif verdict in ("high_variance", "both"):
        texts.append("Get more rows, which narrows the gap between training and validation.")
    if verdict in ("high_variance", "both"):
        texts.append(
            "Use fewer features. The version's `importances` show which it can do without."
        )
    if verdict in ("high_bias", "both"):
        more_rows = " More rows alone will not help." if verdict == "high_bias" else ""
        texts.append(
            f"Add features that say more of the target, or declare `transforms`.{more_rows}"
        )
    if verdict == "good_fit":
        texts.append(
            "To do much better, add new features. The version's `error_slices` show where."
        )
    return [Suggestion(text=text) for text in texts]
