"""Score ratings and lists on held-out feedback."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from models.arrays import Array
from models.metrics import Metrics
from models.metrics.classification import auc, log_losses
from models.metrics.regression import regression_metrics
from models.tasks.recommend import ranking
from models.tasks.recommend.engine import UserProfile
from models.tasks.recommend.interactions import Interactions
from models.tasks.recommend.recommender import Recommender
from models.tasks.recommend.scale import Scale
from models.tasks.recommend.scores import Scores


def by_user(data: Interactions, most_users: int) -> list[tuple[int, slice]]:
    """An even sample of the users of interactions, each with their rows."""
    users, starts = np.unique(data.users, return_index=True)
    ends = np.append(starts[1:], len(data))
    chosen = np.unique(np.linspace(0, len(users) - 1, min(len(users), most_users)).astype(int))
    return [(int(users[i]), slice(starts[i], ends[i])) for i in chosen]


@dataclass
class HeldOutFeedback:
    data: Interactions
    scale: Scale
    #: What the model may know of a user.
    profile_of: Callable[[int], UserProfile]
    #: The items that compete for no place in a user's list.
    seen_by: Callable[[int], Array]
    #: The items that compete.
    catalog_size: int
    most_users: int

    def guesses(self, rate: Callable[[UserProfile, Array], Array]) -> Array:
        """Each row's predicted rating, and NaN for the users outside the sample."""
        guessed = np.full(len(self.data), np.nan)
        if self.scale.kind != "implicit":
            items = np.where(self.data.items < self.catalog_size, self.data.items, -1)
            for user, rows in by_user(self.data, 5 * self.most_users):
                guessed[rows] = rate(self.profile_of(user), items[rows])
        return np.where(np.isnan(self.data.values), np.nan, guessed)

    def places(self, order: Callable[[int], Scores], k: int) -> tuple[Array, float]:
        """Each relevant row's place in its user's list, k if it is not there, and otherwise -1.

        Also returns the share of the catalog that the lists cover.
        """
        relevant = np.flatnonzero(self.data.are_relevant(self.scale))
        places, listed = np.full(len(self.data), -1), np.zeros(self.catalog_size, bool)
        allowed = np.ones(self.catalog_size, bool)
        for user, rows in by_user(self.data.take(relevant), self.most_users):
            top, _ = order(user).top(allowed, self.seen_by(user), k)
            listed[top] = True
            places[relevant[rows]] = k
            place, row = np.nonzero(top[:, None] == self.data.items[relevant[rows]])
            places[relevant[rows][row]] = place
        return places, float(listed.mean())

    def _rating_metrics(self, guessed: Array, rows: Array) -> Metrics:
        if not len(rows := rows[~np.isnan(guessed[rows])]):
            return {}
        truth, guess = self.data.values[rows].astype(float), guessed[rows]
        metrics = regression_metrics(truth, guess)
        if self.scale.kind == "binary":
            losses = log_losses(truth, np.column_stack([1 - guess, guess]))
            metrics |= {"log_loss": float(losses.mean()), "auc": auc(truth == 1, guess)}
        return metrics

    def _list_metrics(self, places: Array, k: int, rows: Array) -> Metrics:
        """Means over the users who have a relevant item."""
        names = (f"ndcg_at_{k}", f"precision_at_{k}", f"recall_at_{k}")
        if not len(rows := rows[places[rows] >= 0]):
            return dict.fromkeys(names)
        _, user, wanted = np.unique(self.data.users[rows], return_inverse=True, return_counts=True)
        gains = np.append(1 / np.log2(np.arange(2, k + 2)), 0)
        ndcg = np.bincount(user, gains[places[rows]]) / np.cumsum(gains)[np.minimum(wanted, k) - 1]
        hits = np.bincount(user, places[rows] < k)
        means = (float(x.mean()) for x in (ndcg, hits / k, hits / wanted))
        return dict(zip(names, means, strict=True))

    def rating_metrics(self, rate: Callable[[UserProfile, Array], Array]) -> Metrics:
        return self._rating_metrics(self.guesses(rate), np.arange(len(self.data)))

    def list_metrics(self, order: Callable[[int], Scores], k: int) -> Metrics:
        places, coverage = self.places(order, k)
        return self._list_metrics(places, k, np.arange(len(self.data))) | {"coverage": coverage}

    def evaluate(
        self, recommender: Recommender, k: int
    ) -> tuple[Metrics, Callable[[Array], Metrics]]:
        """The metrics of all rows, and a way to those of any part."""

        def order(user: int) -> Scores:
            return ranking.personal(recommender, self.profile_of(user))

        guessed = self.guesses(recommender.engine.ratings)
        places, coverage = self.places(order, k)

        def of(rows: Array) -> Metrics:
            return self._rating_metrics(guessed, rows) | self._list_metrics(places, k, rows)

        return of(np.arange(len(self.data))) | {"coverage": coverage}, of

    def ranking_quality(self, scores: Callable[[UserProfile], Array]) -> float:
        """For choosing settings. Long lists hold more hits, so that noise decides less."""
        metrics = self.list_metrics(lambda x: Scores("personal", scores(self.profile_of(x))), 50)
        return metrics["ndcg_at_50"] or 0.0

    def baselines(self, counts: Array, means: Array, k: int) -> dict[str, Metrics]:
        """`means` ends in the global mean, for unknown items."""
        popular = Scores.shared("popular", counts)
        baselines = {"popularity": self.list_metrics(lambda _: popular, k)}
        if self.scale.kind != "implicit":
            ranked = Scores.shared("popular", means[:-1])
            ratings = self.rating_metrics(lambda _, items: means[items])
            baselines["item_mean"] = ratings | self.list_metrics(lambda _: ranked, k)
        return baselines


def best_baseline(baselines: dict[str, Metrics]) -> Metrics:
    """Ratings by the item's mean, and lists by popularity."""
    return baselines.get("item_mean", {}) | baselines["popularity"]


def item_means(data: Interactions, prior: float) -> Array:
    """μ per item, drawn toward the global mean, which follows as the last entry."""
    data = data.rated()
    overall = float(data.values.sum(dtype=float)) / max(len(data), 1)
    size = data.shape[1] + 1
    counts = np.bincount(data.items, minlength=size) + prior
    totals = np.bincount(data.items, data.values, size) + prior * overall
    return np.asarray(np.divide(totals, counts, out=np.full(size, overall), where=counts > 0))
