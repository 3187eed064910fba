"""Checks of an upload's target against the live version, and of a recommender's choices.

A version that has decayed still orders new rows roughly right. A flipped target runs against it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from models.arrays import Array, sample_rows
from models.artifact import Artifact
from models.catalog import load_predictor
from models.errors import InputError, quote
from models.retraining.columns import Roles, values_of
from models.retraining.findings import FEWEST_ROWS, Finding
from models.tables.table import Table
from models.tasks.reports import Report
from models.tasks.tabular.predictor import TabularPredictor

_MOST_ROWS, _MOST_FEEDBACK = 3_000, 500_000
_PRIOR_RATINGS = 5
#: In standard errors.
_Z_THRESHOLD = 3.0
#: For some labelled rows: the predictions and the targets, both shaped (rows, outputs).
type Scorer = Callable[[Table], tuple[Array, Array]]


def scorer_of(version: Artifact, report: Report) -> Scorer | None:
    """None unless the version predicts a target, and did so better than its baseline."""
    predictor = load_predictor(version.state)
    if not (isinstance(predictor, TabularPredictor) and predictor.head.is_supervised):
        return None
    head = predictor.head
    pairs = [
        (getattr(report.metrics, x), getattr(report.baseline, x)) for x in ("test", "validation")
    ]
    losses = [(ours.get(head.loss), naive.get(head.loss)) for ours, naive in pairs]
    if not any(naive and ours is not None and ours < 0.95 * naive for ours, naive in losses):
        return None

    def score(table: Table) -> tuple[Array, Array]:
        outputs = predictor.outputs(predictor.inputs.read_columns(table.frame, table.profile))
        y = head.targets(table).reshape(len(table), -1)
        return outputs, y if y.shape == outputs.shape else 1.0 * (y == np.arange(outputs.shape[1]))

    return score


@dataclass(frozen=True)
class LinearFit:
    """The least-squares slope of the targets on the predictions: 1 where those are right."""

    slope: float
    error: float
    correlation: float

    @classmethod
    def of(cls, predicted: Array, actual: Array) -> LinearFit:
        x, y = predicted - predicted.mean(axis=0), actual - actual.mean(axis=0)
        spread, noise, product = np.sum(x**2), np.sum(y**2), np.sum(x * y)
        if not (spread > 0 and noise > 0):
            return cls(0.0, np.inf, 0.0)
        # The standard error under the null hypothesis of no relation, as after a shuffle.
        error = np.sqrt(np.sum((x.T @ x) * (y.T @ y)) / len(x)) / spread
        return cls(product / spread, error, product / np.sqrt(spread * noise))

    @property
    def z(self) -> float:
        return self.slope / self.error


def check_target(old: Table, new: Table, roles: Roles, score: Scorer) -> Iterator[Finding]:
    """Both have labelled rows only, and `old` ends in its latest."""
    if min(len(new), len(old)) < FEWEST_ROWS:
        return
    recent = old.take(sample_rows(np.arange(len(old))[-len(new) :], _MOST_ROWS, 0))
    new = new.take(sample_rows(np.arange(len(new)), _MOST_ROWS, 0))
    try:
        (predicted, actual), (fitted, earlier) = score(new), score(recent)
    except InputError:
        return
    now, before = LinearFit.of(predicted, actual), LinearFit.of(fitted, earlier)
    if before.z < _Z_THRESHOLD:
        return
    name = roles.targets[0]
    # Permuting all of k classes leaves only a (k - 1)th of the agreement, with its sign changed.
    against = -0.5 / max(actual.shape[1] - 1, 1)
    is_reversed = now.slope < against and now.correlation < against * before.correlation
    if now.z < -_Z_THRESHOLD and is_reversed:
        what = "runs against the live version's predictions, as if flipped"
        yield Finding("flipped", f"Column {quote(name)} {what}.", name)


def _numbered(old: Table, new: Table, name: str) -> tuple[Array, Array, int]:
    ids, numbers = np.unique_inverse(np.append(values_of(old, name), values_of(new, name)))
    return numbers[: len(old)], numbers[len(old) :], int(numbers.max()) + 1 if len(ids) else 0


def rating_scorer(known: Table, roles: Roles) -> Scorer:
    """Predicts by the item's mean in `known`. A few busy users would sway one that used theirs."""
    ratings = known.numeric(roles.targets[0])

    def score(table: Table) -> tuple[Array, Array]:
        ours, theirs, size = _numbered(known, table, roles.ids[1])
        counts = np.bincount(ours, minlength=size) + _PRIOR_RATINGS
        means = np.bincount(ours, ratings - ratings.mean(), size) / counts
        return means[theirs, None], table.numeric(roles.targets[0])[:, None]

    return score


def _affinity(old: Table, new: Table, roles: Roles) -> tuple[float, float] | None:
    """How much closer new items are to their user than shuffled ones: mean and standard error.

    Closeness is the cosine in a truncated SVD of the earlier choices.
    """
    from sklearn.preprocessing import normalize
    from sklearn.utils.extmath import randomized_svd

    (users, new_users, height), (items, new_items, width) = (
        _numbered(old, new, x) for x in roles.ids
    )
    seen = csr_array((np.ones(len(old)), (users, items)), shape=(height, width)).sign()
    pairs = users * width + items
    usable = np.isin(new_users, users) & np.isin(new_items, items)
    user, item = new_users[usable], new_items[usable]
    if len(user) < FEWEST_ROWS or min(height, width) < 10:
        return None
    left, singular_values, right = randomized_svd(
        normalize(seen), min(16, min(seen.shape) // 3), random_state=0
    )
    user_factors, item_factors = (
        normalize(left * singular_values),
        normalize(right.T * singular_values),
    )

    def mean_cosines(items: Array) -> Array:
        """The mean for each user, as one user's choices are not independent."""
        # An item that the user already had is close by construction.
        counted = ~np.isin(user * width + items, pairs)
        totals = np.bincount(
            user, np.sum(user_factors[user] * item_factors[items], axis=1) * counted
        )
        counts = np.bincount(user, counted)
        return np.asarray(totals / np.where(counts > 0, counts, np.nan))

    gains = mean_cosines(item) - mean_cosines(np.random.default_rng(0).permutation(item))
    if len(gains := gains[~np.isnan(gains)]) < FEWEST_ROWS:
        return None
    return float(gains.mean()), float(gains.std(ddof=1) / np.sqrt(len(gains)))


def check_pairs(old: Table, new: Table, roles: Roles) -> Iterator[Finding]:
    """Whether users still choose items like their earlier ones. `old` ends in its latest rows."""
    old = old.take(np.arange(len(old))[-_MOST_FEEDBACK:])
    new = new.take(sample_rows(np.arange(len(new)), _MOST_FEEDBACK, 0))
    now, rows = _affinity(old, new, roles), np.arange(len(old))
    if now is None or now[0] > _Z_THRESHOLD * now[1]:
        return
    if roles.time is None:
        rows = np.random.default_rng(0).permutation(rows)
    cut = len(old) - min(len(new), len(old) // 5)
    before = _affinity(old.take(np.sort(rows[:cut])), old.take(np.sort(rows[cut:])), roles)
    if (
        before
        and before[0] - now[0] > _Z_THRESHOLD * np.hypot(before[1], now[1])
        and now[0] < before[0] / 4
    ):
        user, item = map(quote, roles.ids)
        yield Finding("shuffled", f"Column {item} no longer goes with {user}, as if shuffled.")
