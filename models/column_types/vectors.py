"""A text or an image as the vector that a pretrained network gives it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from models.arrays import Array, State
from models.column_types.base import ColumnEncoder, Feature
from models.networks.library import LIBRARY, Reference

if TYPE_CHECKING:
    from models.tables.columns import Input

_MOST_ROWS_FOR_AXES = 20_000
#: The vectors' usual length, where a text's n-grams have 1 and a scaled number about as much.
_LENGTH = 1.4


class VectorEncoder(ColumnEncoder):
    """The vector along its principal axes, of which trees can use the first few.

    A missing cell gets the mean vector.
    """

    def __init__(self, spec: Input, state: State) -> None:
        self.embedder = LIBRARY.load(state["network"]["digest"])
        self.prepare = self.embedder.vectors  # type: ignore[assignment]
        self._center, self._axes = state["center"], state["axes"]
        names = (f"{spec.name}[{i}]" for i in range(1, len(self._axes) + 1))
        self.features = [Feature(name, (spec.name,), is_scaled=True) for name in names]

    def transform(self, vectors: Sequence[Array | None]) -> Array:
        filled = np.array([self._center if x is None else x for x in vectors], np.float32)
        centered = filled.reshape(-1, len(self._center)) - self._center
        return np.asarray(np.matvec(self._axes, centered), float)


def fit_vectors(
    column: str, network: Reference, vectors: Sequence[Array | None], dimensions: int
) -> State | None:
    """The state of a `VectorEncoder`, or None where the cells are all missing or alike."""
    present = [x for x in vectors if x is not None]
    if not present:
        return None
    some = np.array(present[:: len(present) // _MOST_ROWS_FOR_AXES + 1], float)
    center = some.mean(axis=0)
    some -= center
    if len(some) < some.shape[1]:
        _, sizes, axes = np.linalg.svd(some, full_matrices=False)
        spreads = sizes**2
    else:
        spreads, by_column = np.linalg.eigh(some.T @ some)
        spreads, axes = spreads[::-1], by_column.T[::-1]
    if not (count := min(dimensions, int(np.sum(spreads > 1e-8 * len(some))))):
        return None
    axes = axes[:count] * _LENGTH / np.sqrt(spreads[:count].sum() / len(some))
    arrays = {"center": center.astype(np.float32), "axes": axes.astype(np.float32)}
    return {"column": column, "network": network, **arrays}
