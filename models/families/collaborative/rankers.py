"""Serve the models that order lists. Each scores any history, so feedback needs no retraining."""

from abc import ABC, abstractmethod

import numpy as np

from models.arrays import Array, State
from models.kernels.least_squares import fold_in
from models.kernels.lists import dot_rows, sum_dense_rows, sum_rows
from models.tasks.recommend.engine import UserProfile

#: Shrinks the cosine similarity of items that few users chose, by adding to their squared norms.
_SIMILARITY_SHRINK = 3.0
#: How much more a chosen item counts than one passed over, in the factor model.
CONFIDENCE = 4.0


class Ranker(ABC):
    def __init__(self, state: State) -> None:
        #: The share of users who chose each item.
        self.shares: Array = state["shares"]
        #: It knows the first so many items.
        self.size = len(self.shares)

    @abstractmethod
    def scores(self, profile: UserProfile, among: Array | None = None) -> Array:
        """Of the items that it knows, or of `among`, where the others get 0."""

    @abstractmethod
    def similarities(self, item: int) -> Array: ...


class _Ease(Ranker):
    """Steck, Embarrassingly Shallow Autoencoders for Sparse Data (2019). X is users by items."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._by_user: tuple[Array, Array, Array] = state["by_user"]
        self._by_item: tuple[Array, Array, Array] = state["by_item"]
        self._users = np.arange(len(self._by_user[0]) - 1, dtype=np.int32)
        self._lengths: Array = np.sqrt(state["squares"] + np.float32(_SIMILARITY_SHRINK))

    def _overlaps(self, items: Array, likes: Array) -> Array:
        """X h: how much each training user has in common with a history."""
        return np.asarray(sum_rows(*self._by_item, items, likes, len(self._users)))

    def _chosen_by(self, weights: Array) -> Array:
        """Xᵀ a: the items of the training users, weighted."""
        return np.asarray(sum_rows(*self._by_user, self._users, weights, len(self.shares)))

    @abstractmethod
    def _all_scores(self, profile: UserProfile) -> Array: ...

    def scores(self, profile: UserProfile, among: Array | None = None) -> Array:
        scores = self._all_scores(profile)
        return scores if among is None else scores.take(among, mode="clip") * (among < self.size)

    def similarities(self, item: int) -> Array:
        fans = self._overlaps(np.array([item], np.int32), np.ones(1, np.float32))
        together = self._chosen_by(fans)
        return np.asarray(together / self._lengths / self._lengths[item])


class _EaseByItems(_Ease):
    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._weights: Array = state["weights"]

    def _all_scores(self, profile: UserProfile) -> Array:
        return np.asarray(sum_dense_rows(self._weights, profile.items, profile.likes))


class _EaseByUsers(_Ease):
    """The same scores from (X Xᵀ + λI)⁻¹ by the Woodbury identity, where users are fewer."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._inverse: Array = state["inverse"]
        self._leverage: Array = state["leverage"]
        self._minus_l2 = np.float32(-state["l2"])
        self._boost = 1 / (1 - self._leverage)

    def _all_scores(self, profile: UserProfile) -> Array:
        items, likes = profile.items, profile.likes
        if profile.trained >= 0:
            # With K = X Xᵀ, a training user's weights are a row of K (K + λI)⁻¹ = I − λ (K + λI)⁻¹.
            weights = self._inverse[profile.trained] * self._minus_l2
            weights[profile.trained] += 1
        else:
            weights = self._inverse @ self._overlaps(items, likes)
        scores = self._chosen_by(weights)
        # No item predicts itself.
        scores[items] -= likes * self._leverage[items]
        scores *= self._boost
        return scores


class _Factors(Ranker):
    """Hu, Koren and Volinsky, Collaborative Filtering for Implicit Feedback Datasets (2008)."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._factors: Array = state["factors"]
        self._users: Array | None = state.get("users")
        self.size, factors = len(self._factors), self._factors.astype(float)
        self._gram = factors.T @ factors + state["l2"] * np.eye(factors.shape[1])
        self._gram = self._gram.astype(np.float32)
        lengths = np.linalg.norm(self._factors, axis=1)
        self._lengths = np.sqrt(lengths**2 + np.median(lengths) ** 2 / 10 + np.float32(1e-20))

    def scores(self, profile: UserProfile, among: Array | None = None) -> Array:
        if self._users is not None and profile.trained >= 0:
            user = self._users[profile.trained]
        else:
            profile = profile.within(self.size)
            user = fold_in(self._factors, self._gram, profile.items, CONFIDENCE * profile.likes)
        scores = self._factors @ user if among is None else dot_rows(self._factors, among, user)
        return np.asarray(scores)

    def similarities(self, item: int) -> Array:
        return np.asarray(self._factors @ self._factors[item] / self._lengths / self._lengths[item])


def load_ranker(state: State) -> Ranker:
    kinds = {"ease_by_items": _EaseByItems, "ease_by_users": _EaseByUsers, "factors": _Factors}
    ranker: Ranker = kinds[state["kind"]](state)  # type: ignore[abstract]
    return ranker
