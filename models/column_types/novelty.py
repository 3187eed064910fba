"""For anomalies: how far a text's or an image's vector is from the nearest ones in training.

Its principal components would not do, as a new kind of thing lies near their middle.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from models.arrays import Array, State
from models.column_types.base import ColumnEncoder, Feature
from models.networks.library import LIBRARY, Reference

if TYPE_CHECKING:
    from models.tables.columns import Input

_MOST_KEPT, _NEIGHBOURS = 1_000, 3


def _distance(kept: Array, vector: Array) -> float:
    """The nearest is left out, as for a training row it is the row itself."""
    closest = np.sort(kept @ vector)[-_NEIGHBOURS - 1 : -1]
    return float(np.sqrt(np.maximum(2 - 2 * closest, 0)).mean())


class NoveltyEncoder(ColumnEncoder):
    def __init__(self, spec: Input, state: State) -> None:
        self.prepare = LIBRARY.load(state["network"]["digest"]).vectors  # type: ignore[assignment]
        self._kept, self._least = state["kept"].astype(np.float32), state["least"]
        self.features = [Feature(f"novelty({spec.name})", (spec.name,))]

    def transform(self, vectors: Sequence[Array | None]) -> Array:
        found = [np.nan if x is None else _distance(self._kept, x) for x in vectors]
        return np.maximum(found, self._least)[:, None]


def fit_novelty(column: str, network: Reference, vectors: Sequence[Array | None]) -> State | None:
    """The state of a `NoveltyEncoder`, or None without two cells."""
    if len(present := [x for x in vectors if x is not None]) < 2:
        return None
    chosen = np.random.default_rng(0).permutation(len(present))[:_MOST_KEPT]
    kept = np.array([present[i] for i in chosen])
    # To be very like the others is no anomaly.
    least = float(np.quantile([_distance(kept, x) for x in kept], 0.25))
    return {"column": column, "network": network, "kept": kept.astype(np.float16), "least": least}
