"""Checks of a report: target leaks, skewed classes, and no gain over the baseline."""

import numpy as np

from models.arrays import Array, sample_rows
from models.errors import quote, quote_all
from models.features.inputs import Inputs
from models.features.rows import Rows
from models.metrics import as_loss
from models.tasks.reports import BySplit, Check
from models.tasks.requests import FEWEST_ROWS_TO_SPLIT

_MOST_ROWS = 4_000
_REMEDY = "If that is not known when you predict, name it in `leave_out`."


def find_leaks(inputs: Inputs, rows: Rows, y: Array, classes: int) -> list[Check]:
    """For one target: `classes` is 0 where it is a number."""
    if len(y) < FEWEST_ROWS_TO_SPLIT or y.min() == y.max():
        return []
    chosen = sample_rows(np.arange(len(y)), _MOST_ROWS, 0)
    values, y = rows.values[chosen], y[chosen]
    columns = zip(inputs.numeric, values.T, strict=True)
    alone = [
        spec.name
        for spec, column in columns
        if _predicts_target(column, spec.categories is not None, y, classes)
    ]
    detail = f"Column {{}} gives the target away. {_REMEDY}"
    checks = [Check(code="leak", columns=[x], detail=detail.format(quote(x))) for x in alone]
    others = ((i, x) for i, x in enumerate(inputs.numeric) if x.name not in alone)
    numbers = [i for i, x in others if x.type == "number"]
    if not classes and len(terms := _exact_sum(values[:, numbers], y)) > 1:
        names = [inputs.numeric[numbers[i]].name for i in terms]
        detail = f"The target is a weighted sum of {quote_all(names)}, which gives it away."
        checks.append(Check(code="leak", columns=names, detail=f"{detail} {_REMEDY}"))
    return checks


def _predicts_target(column: Array, is_category: bool, y: Array, classes: int) -> bool:
    """One-nearest-neighbour on this column alone: the even rows predict the odd ones."""
    column = np.nan_to_num(column, nan=np.nanmin(np.append(column, 0)) - 1e6)
    order = np.argsort(column[::2], kind="stable")
    known, answers, asked, truth = column[::2][order], y[::2][order], column[1::2], y[1::2]
    above = np.searchsorted(known, asked).clip(max=len(known) - 1)
    below = np.maximum(above - 1, 0)
    nearest = np.where(asked - known[below] < known[above] - asked, below, above)
    guess = answers[nearest]
    if classes:
        usual = np.bincount(y.astype(int)).argmax()
        guess = np.where(is_category & (known[nearest] != asked), usual, guess)
        naive = int((truth != usual).sum())
        return naive >= 10 and int((guess != truth).sum()) <= 0.02 * naive
    # Absolute errors, so that a long tail does not hide a monotone copy of the target.
    return bool(np.abs(guess - truth).mean() < 0.03 * np.abs(truth - np.median(truth)).mean())


def _exact_sum(numbers: Array, y: Array) -> Array:
    """The columns of a linear formula that leaves next to nothing of the target unexplained."""
    if numbers.shape[1] > min(500, len(y) / 5):
        return np.zeros(0, int)
    masked = np.ma.masked_invalid(numbers)
    z = ((masked - masked.mean(axis=0)) / masked.std(axis=0)).filled(0)
    target = (y - y.mean()) / y.std()
    weights = np.linalg.lstsq(z.T @ z, z.T @ target)[0]
    unexplained = float(np.mean((z @ weights - target) ** 2))
    return np.flatnonzero((np.abs(weights) > 0.01) & (unexplained < 1e-4))


def find_skew(y: Array, labels: list[object], addressed: bool) -> list[Check]:
    """`addressed` says that the request has class weights or a threshold already."""
    counts = np.bincount(y.astype(int), minlength=len(labels))
    if counts.min() * 9 >= counts.max():
        return []
    rare, common, shares = labels[counts.argmin()], labels[counts.argmax()], counts / len(y)
    detail = (
        f"The classes are skewed: {quote(rare)} has {shares.min():.1%} of the rows, and always "
        f"answering {quote(common)} is right for {shares.max():.1%}. Judge by precision and "
        f"recall{'' if addressed else ', and consider `threshold` or `class_weight`'}."
    )
    return [Check(code="skewed_classes", detail=detail)]


def find_no_gain(metric: str, metrics: BySplit, baseline: BySplit) -> list[Check]:
    part = "test" if metrics.test else "validation"
    reached, naive = (getattr(side, part).get(metric) for side in (metrics, baseline))
    if reached is None or naive is None or as_loss(metric, naive - reached) > 0.01 * abs(naive):
        return []
    detail = (
        f"The model is no better than a naive answer: its {part} {metric} is {reached:.4g}, and "
        f"the baseline's {naive:.4g}. It overfits, or the features say too little."
    )
    return [Check(code="no_better_than_baseline", detail=detail)]
