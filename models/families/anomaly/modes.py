"""Find the modes of the normal rows: divide them at valleys of their density, one at a time.

A likelihood would also add modes to follow a skewed column or a correlation, and a mode that forms
around outliers makes them normal. A valley is only found between two peaks that both have rows.
"""

from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from models.arrays import Array

MOST_MODES = 8
_FEWEST_ROWS = 8
#: Its time grows by the cube of the columns.
_MOST_COLUMNS_FOR_EXACT_AXIS = 200


class _Valley(NamedTuple):
    #: The lower of the two peaks' densities, as a multiple of the valley's.
    depth: float
    #: Which rows lie beyond it.
    beyond: Array


def resolutions(numbers: Array) -> Array:
    """The step in which each column is recorded. A gap between a few values is none."""
    steps = []
    for column in numbers.T:
        values = np.unique(column[~np.isnan(column)])
        gaps = np.diff(values) if len(values) > 1 else np.zeros(1)
        few = 1.0 if (values == values.round()).all() else gaps.min() / 10
        steps.append(np.median(gaps) if len(values) > 4 else min(few, gaps.min()))
    return np.array(steps)


def find_modes(z: Array, wanted: int | None, least_share: float) -> Array:
    """Each row's mode. With `wanted`, shallow valleys are cut too."""
    size = max(_FEWEST_ROWS, int(least_share * len(z)))
    # Among even values, windows differ by chance, and the more the fewer rows they have.
    least_depth = 0 if wanted else 3 + 12 / np.sqrt(size)
    modes, valleys = np.zeros(len(z), int), [_deepest(z, size)]
    while len(valleys) < (wanted or MOST_MODES):
        mode = int(np.argmax([x.depth for x in valleys]))
        if valleys[mode].depth <= least_depth:
            break
        modes[np.flatnonzero(modes == mode)[valleys[mode].beyond]] = len(valleys)
        valleys.append(_deepest(z[modes == len(valleys)], size))
        valleys[mode] = _deepest(z[modes == mode], size)
    return modes


def _deepest(z: Array, size: int) -> _Valley:
    """Along any column, or along the first principal axis."""
    projections = list(z.T)
    if z.shape[1] > 1 and len(complete := z[~np.isnan(z).any(axis=1)]) > size:
        projections.append(z @ _first_axis(complete))
    none = _Valley(0.0, np.zeros(0, bool))
    return max(
        [none, *(_valley(projection, size) or none for projection in projections)],
        key=lambda x: x.depth,
    )


def _first_axis(z: Array) -> Array:
    if z.shape[1] <= _MOST_COLUMNS_FOR_EXACT_AXIS:
        return np.asarray(np.linalg.eigh(np.cov(z.T)).eigenvectors[:, -1])
    return np.asarray(randomized_svd(z - z.mean(axis=0), 1, random_state=0)[2][0])


def _valley(projection: Array, size: int) -> _Valley | None:
    """The density is the inverse of the width of a window of `size` rows."""
    ordered = np.sort(projection[~np.isnan(projection)])
    if len(ordered) < 3 * size:
        return None
    widths, half = ordered[size:] - ordered[:-size] + 1e-12, size // 2
    before, after = np.minimum.accumulate(widths), np.minimum.accumulate(widths[::-1])[::-1]
    # Each peak's window ends by the middle of the valley's.
    depths = widths[half:-half] / np.maximum(before[: -2 * half], after[2 * half :])
    start = int(depths.argmax()) + half
    cut = ordered[start + np.diff(ordered[start : start + size + 1]).argmax()]
    beyond = projection > cut
    enough = size <= beyond.sum() <= len(ordered) - size
    return _Valley(float(depths.max()), beyond) if enough else None
