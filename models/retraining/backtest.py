"""Judge an upload's target by how well the rows before it predict it.

A small forest learns from the history and predicts the new rows. The same is done for earlier
windows, each from the rows before it, which shows how far seasons and trends throw it off. The
live version cannot show that, as it has learned those windows.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from models.arrays import Array, sample_rows
from models.errors import InputError, quote
from models.retraining.columns import Roles, values_of
from models.retraining.findings import FEWEST_ROWS, Fault, Finding
from models.retraining.target_checks import LinearFit, Scorer
from models.tables.table import Table

_WINDOWS, _MOST_ROWS, _MOST_COLUMNS, _MOST_CLASSES = 12, 1_500, 200, 20
#: A row is far off by this factor, or by so many standard deviations of the history's target.
#: Twice the prediction is thus a change to learn, and three times a fault.
_FAR_FACTOR, _FAR_DEVIATIONS = 2.3, 2.0
_MISSES = ("a multiple of", "a fraction of", "far above", "far below")
#: The margins by which the share of far rows, or the surplus of a class, must exceed all windows.
_MORE_FAR, _MORE_OF_A_CLASS = 0.15, 0.25
#: The target is spoiled if it keeps less than this of its correlation in the weakest window.
_KEPT_CORRELATION = 0.75
#: In standard errors.
_Z_THRESHOLD = 2.5


def _forest(x: Array, y: Array, trees: int = 20, out_of_bag: bool = False) -> Any:
    from sklearn.ensemble import ExtraTreesRegressor

    options = {"bootstrap": out_of_bag, "oob_score": out_of_bag, "random_state": 0}
    forest = ExtraTreesRegressor(trees, min_samples_leaf=3, max_features=0.5, **options)
    return forest.fit(x, y.squeeze())


class _Window:
    """Consecutive rows, predicted from those before them. `y` is shaped (rows, outputs)."""

    def __init__(self, x: Array, y: Array, start: int, size: int) -> None:
        self._known_x, self._x = x[:start], x[start : start + size]
        self.known, self.actual = y[:start], y[start : start + size]

    def predict_from(self, rows: Array) -> Array:
        forest = _forest(self._known_x[rows], self.known[rows])
        return np.reshape(forest.predict(self._x), self.actual.shape)

    @cached_property
    def predicted(self) -> Array:
        rows = np.arange(len(self.known))
        return self.predict_from(np.union1d(sample_rows(rows, _MOST_ROWS, 0), rows[-_MOST_ROWS:]))

    def far_off(self, predicted: Array) -> Array:
        """For a numeric target: a mask of the rows for each of `_MISSES`."""
        actual, predicted = self.actual[:, 0], predicted[:, 0]
        size, expected = actual * np.sign(predicted), np.abs(predicted)
        gap, far = actual - predicted, _FAR_DEVIATIONS * self.known.std()
        return np.array(
            [size > _FAR_FACTOR * expected, size * _FAR_FACTOR < expected, gap > far, gap < -far]
        )

    @cached_property
    def class_surplus(self) -> float:
        """By how much a known class has a larger share than predicted, at most."""
        gaps = np.mean(self.actual - self.predicted, axis=0)
        return float(gaps.max(initial=0, where=self.known.any(axis=0)))

    @cached_property
    def correlation(self) -> float:
        return LinearFit.of(self.predicted, self.actual).correlation

    @cached_property
    def oob_correlation(self) -> float:
        """The better of `correlation` and an out-of-bag fit, which can learn a new relation."""
        # Equal rows would predict each other.
        rows = np.unique(np.column_stack([self._x, self.actual]), axis=0, return_index=True)[1]
        if len(rows) < FEWEST_ROWS:
            return abs(self.correlation)
        actual = self.actual[rows]
        oob = _forest(self._x[rows], actual, 40, out_of_bag=True).oob_prediction_
        return max(self.correlation, LinearFit.of(oob.reshape(actual.shape), actual).correlation)


class _Backtest:
    """Windows are fitted lazily, so a good upload stops at the first earlier one like it."""

    def __init__(self, x: Array, y: Array, old_rows: int) -> None:
        self.new = _Window(x, y, old_rows, len(y))
        size = min(len(y) - old_rows, old_rows // 3)
        starts = np.unique(np.linspace(old_rows // 3, old_rows - size, _WINDOWS).astype(int))
        self.earlier = [_Window(x, y, start, size) for start in starts[::-1]]
        self.margin = _Z_THRESHOLD / np.sqrt(len(self.new.actual))

    def far_off(self, live: Array | None) -> Iterator[tuple[Fault, str]]:
        """A row must be far from every prediction.

        The latest rows alone know best after growth, and `live` may continue a trend.
        """
        new, known = self.new, np.arange(len(self.new.known))
        latest = new.predict_from(known[-len(new.actual) :])
        predictions = [x for x in (new.predicted, latest, live) if x is not None]
        # A history says nothing of a time further ahead than its own length.
        missed = np.all([new.far_off(x) for x in predictions], axis=0)[:, : len(known)]
        for kind, share in enumerate(missed.mean(axis=1)):
            most = share - _Z_THRESHOLD * np.sqrt(share * (1 - share) / missed.shape[1]) - _MORE_FAR
            if most > 0 and all(x.far_off(x.predicted)[kind].mean() < most for x in self.earlier):
                what = (
                    f"is {_MISSES[kind]} what the history predicts in {share:.0%} of the new rows"
                )
                yield "unexpected", what

    def class_shares(self) -> Iterator[tuple[Fault, str]]:
        """Shows flipped labels where one class is rare, even if little predicts it."""
        most = self.new.class_surplus - self.margin / 2 - _MORE_OF_A_CLASS
        if most > 0 and all(x.class_surplus < most for x in self.earlier):
            yield "unexpected", "has one class far more often than the history predicts"

    def relation(self, live: float) -> Iterator[tuple[Fault, str]]:
        """`live` is the target's correlation with the live version's predictions."""
        new, margin = self.new, self.margin
        if new.correlation < -margin and all(x.correlation > margin for x in self.earlier):
            yield "flipped", "runs against what the history predicts, as if flipped"

        def is_weakest(correlation: float) -> bool:
            correlation = max(correlation, 0)
            least = (correlation + margin * (1 - correlation**2) / 2) / _KEPT_CORRELATION
            return least < 1 and all(
                x.correlation > least or x.oob_correlation > least for x in self.earlier
            )

        if is_weakest(max(new.correlation, live)) and is_weakest(new.oob_correlation):
            if new.oob_correlation < margin:
                yield "shuffled", "no longer goes with the other columns, as if shuffled"
            else:
                yield "unexpected", "goes with the other columns far less than in any earlier rows"


def backtest(old: Table, new: Table, roles: Roles, score: Scorer | None) -> Iterator[Finding]:
    """Both have labelled rows only, and `old` ends in its latest. `score` is the live version's."""
    if not roles.targets or len(new) < FEWEST_ROWS or len(old) < 3 * FEWEST_ROWS:
        return
    # Thinned alike, so that a window of as many rows spans as long a time.
    most_old = max(_MOST_ROWS * len(old) // len(new), _MOST_ROWS)
    old = old.take(sample_rows(np.arange(len(old)), most_old, 0))
    new = new.take(sample_rows(np.arange(len(new)), _MOST_ROWS, 0))

    def both(name: str) -> Array:
        return np.append(values_of(old, name), values_of(new, name))

    ranks = (np.unique(both(x), return_inverse=True)[1] for x in roles.descriptive[:_MOST_COLUMNS])
    x = np.column_stack([each.astype(np.float32) for each in ranks])
    y = np.column_stack([both(name) for name in roles.targets])
    if roles.has_classes and len(roles.targets) == 1:
        labels, counts = np.unique_counts(y)
        y = 1.0 * (y == labels[np.argsort(-counts)[:_MOST_CLASSES]])
    elif len(roles.targets) > 1:
        y = 1.0 * (y == y.max(axis=0))
    test, name = _Backtest(x, y, len(old)), roles.targets[0]
    live, agreement = None, 0.0
    if score is not None:
        with suppress(InputError):
            live, actual = score(new)
            agreement = LinearFit.of(live, actual).correlation
    is_quantity = not roles.has_classes and len(roles.targets) == 1
    level = test.far_off(live) if is_quantity else test.class_shares()
    for fault, what in chain(test.relation(agreement), level):
        # One busy user moves a night's ratings anywhere.
        if fault == "shuffled" or not roles.ids:
            yield Finding(fault, f"Column {quote(name)} {what}.", name)
