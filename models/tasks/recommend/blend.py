"""A personal list: a softmax over weighted signals, shifted by what is being chosen now.

"Own" items, here and in the names of weights, are those in the user's history.
"""

from collections.abc import Mapping

import numpy as np

from models.kernels.lazy import kernels
from models.tasks.recommend.candidates import head_of
from models.tasks.recommend.engine import UserProfile
from models.tasks.recommend.popularity import Shift
from models.tasks.recommend.scores import NO_ITEMS, Scores, SharedScores
from models.tasks.recommend.signals import OF_ITEMS, OWN, PERSONAL, Signals

#: Under this prefix, a signal has a further weight for the items of the user's own history.
OWN_PREFIX = "own."
NAMES = (*OF_ITEMS, *PERSONAL, *(OWN_PREFIX + x for x in (*OF_ITEMS, *PERSONAL, *OWN)))
#: Default weights for own items: frequent and recent ones first.
USUAL_OWN = {OWN_PREFIX + x: 1.0 for x in ("occasions", "lately")}
#: For a user whose items nobody else has chosen, and for a model with no version.
BY_ATTRIBUTES = {"attributes": 2.0} | USUAL_OWN


class Blend:
    def __init__(self, signals: Signals, weights: Mapping[str, float]) -> None:
        self.signals, self.weights = signals, weights

        def both(name: str) -> tuple[float, float]:
            return weights.get(name, 0), weights.get(OWN_PREFIX + name, 0)

        self._is_fitted = any(x in weights for x in OF_ITEMS)
        self._names = [x for x in PERSONAL if any(both(x))]
        personal = np.array([both(x) for x in self._names], np.float32).reshape(-1, 2)
        self._personal, self._personal_own = np.ascontiguousarray(personal.T)
        self._own = np.array([both(x)[1] for x in OWN], np.float32)
        items = np.arange(signals.size)
        self._of_items, self._of_items_own = np.zeros((2, signals.size), np.float32)
        for name in (x for x in OF_ITEMS if any(both(x))):
            values = signals.of_items(name, items)
            self._of_items += np.float32(both(name)[0]) * values
            self._of_items_own += np.float32(both(name)[1]) * values
        self._of_items -= self._of_items.max(initial=-np.inf)
        #: For the items of a large catalog that are no candidates.
        rest = np.exp(self._of_items) if head_of(signals.size) < signals.size else np.zeros(0)
        self._rest_total = float(rest[head_of(signals.size) :].sum())
        self._rest = SharedScores(rest)

    def scores(self, profile: UserProfile, shift: Shift | None) -> Scores | None:
        """Each item's chance to be the next new one. None where the profile says nothing."""
        if not (len(profile.items) or profile.attributes):
            return None
        found = self.signals.of_user(profile, self._names, shift.items if shift else NO_ITEMS)
        candidates, values, own, is_personal = found
        # Without a personal signal, it still orders what the user may want again.
        if not (is_personal or (self._is_fitted and profile.likes.any())):
            return None
        logits = self._personal @ values
        logits += candidates.pick(self._of_items)
        own_logits = logits[own] + self._own @ self.signals.of_own(profile)
        own_logits += self._personal_own @ values[:, own] + self._of_items_own[profile.items]
        logits[own] = -np.inf
        # Below 0, the scale of the other items could overflow.
        highest = max(float(logits.max()), 0.0 if self._rest_total else -60.0)
        logits -= np.float32(highest)
        chances = np.exp(logits, out=logits)
        total = float(chances.sum()) + self._rest_total * float(np.exp(-highest)) or 1.0
        chances[own] = own_chances = np.exp(np.minimum(own_logits - np.float32(highest), 30))
        total += float(own_chances @ (1 - profile.facts[kernels.events.CONSUMED]))
        chances /= np.float32(total)
        if shift:
            places = candidates.places(shift.items)
            chances[places] = chances[places] * shift.factors + shift.gains
        scale = max(float(np.exp(-highest)) / total, 1e-30)
        return Scores(
            "personal" if is_personal else "popular", chances, candidates.tail, self._rest, scale
        )
