"""Fit any family to the logarithm of a numeric target, where the user asks or validation shows."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np

from models.family import Family, Fit, FitFunction, Outputs
from models.run import Run
from models.tasks.tabular.examples import Examples
from models.tasks.tabular.regression import RegressionHead
from models.tasks.tabular.target_link import load_estimator, log_link, unlink

#: Below this skewness, a logarithm seldom helps and is not worth a second fit.
_LEAST_SKEW = 0.5
_MOST_ROWS_FOR_FACTOR, _MOST_CELLS_SIDE_BY_SIDE = 20_000, 2_000_000

type Trainer = FitFunction[Examples, Examples, Any, Any]


def is_worth_trying(examples: Examples) -> bool:
    head, y = examples.head, examples.y
    if not isinstance(head, RegressionHead) or head.power or head.state["lowest"] < 0:
        return False
    scaled = (y - y.mean()) / (y.std() or 1.0)
    return bool(np.mean(scaled**3) > _LEAST_SKEW)


def fit_transformed(
    family: Family,
    examples: Examples,
    validation: Examples | None,
    params: Any,
    run: Run,
    fit: Trainer | None = None,
) -> Fit:
    """The family's own fit, or `fit` in its place, with the `target_transform` of the params."""
    is_elsewhere = fit is not None
    fit, asked = fit or family.import_fit(), getattr(params, "target_transform", "none")
    if family.transforms_target == "itself" or asked == "none":
        return fit(examples, validation, params, run)
    if asked == "log":
        return _fit_logged(family, fit, examples, validation, params, run)
    if family.transforms_target == "asked" or examples.classes:
        return fit(examples, validation, params, run)
    plain, logged = (params.model_copy(update={"target_transform": x}) for x in ("none", "log"))
    if validation is None or not is_worth_trying(examples):
        return fit(examples, validation, plain, run)
    # Two fits side by side use the threads better than each does in turn, at twice the memory.
    in_turn = (
        run.threads == 1 or is_elsewhere or examples.rows.values.size > _MOST_CELLS_SIDE_BY_SIDE
    )
    run = run if in_turn else replace(run, threads=run.threads // 2)
    with ThreadPoolExecutor(1 if in_turn else 2) as pool:
        first = pool.submit(fit, examples, validation, plain, run.within(0, 0.5 if in_turn else 1))
        second = pool.submit(_fit_logged, family, fit, examples, validation, logged, run.quiet())
    return min(first.result(), second.result(), key=lambda x: _held_out_loss(family, x, validation))


def _fit_logged(
    family: Family,
    train: Trainer,
    examples: Examples,
    validation: Examples | None,
    params: Any,
    run: Run,
) -> Fit:
    head, positive = examples.head, examples.y[examples.y > 0]
    assert isinstance(head, RegressionHead)
    # Zeros must not lie far below the other values. For counts this is log(y + 1).
    has_zeros = head.state["lowest"] <= 0
    shift = has_zeros * float(np.quantile(positive, 0.1, method="lower") if len(positive) else 1)
    link = log_link(shift=shift)
    fit = train(examples.logged(link), validation and validation.logged(link), params, run)
    if head.loss_name == "squared":
        # The mean of logarithms stands for a median. This factor makes the totals agree again.
        some = np.arange(0, len(examples), len(examples) // _MOST_ROWS_FOR_FACTOR + 1)
        logs = examples.rows.take(some).apply(family.load(examples.inputs, fit.weights), fit.width)
        weights = 1.0 if examples.row_weights is None else examples.row_weights[some]
        total = np.sum(weights * unlink(log_link(), logs[:, 0]))
        link = log_link(float(np.sum(weights * (examples.y[some] + shift)) / total), shift)
    folds = fit.out_of_fold and Outputs(fit.out_of_fold.rows, unlink(link, fit.out_of_fold.values))
    return replace(fit, weights=fit.weights | {"link": link}, out_of_fold=folds)


def _held_out_loss(family: Family, fit: Fit, validation: Examples) -> float:
    if fit.out_of_fold is None:
        estimate = load_estimator(family, validation.inputs, fit.weights)
        return validation.loss(validation.rows.apply(estimate, fit.width))
    rows, values = fit.out_of_fold
    losses = [x.loss(values[rows.searchsorted(x.positions)]) for _, x in validation.folds]
    return float(np.mean(losses))
