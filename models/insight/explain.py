"""Each input's contribution to one row's output, as Shapley values against typical rows.

A family may bring an exact method. Any other is explained by sampled orders of its inputs,
which add up to the output all the same.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from models.arrays import Array
from models.column_types.base import Feature
from models.errors import InputError, LimitError
from models.features.extract import sum_by_source
from models.features.inputs import Inputs
from models.features.rows import Rows

#: The trees' kernel takes up to 30.
TYPICAL_ROWS = 24
MOST_ROWS_EXPLAINED = 1_000
_MOST_SAMPLED_CELLS = 500_000_000


@dataclass
class Explainer:
    #: Rows, and the output to explain for each, to each row's base and (rows, inputs) parts.
    #: Inputs are in the order of `Inputs.ordered`.
    explain: Callable[[Rows, Array], tuple[Array, Array]]
    #: Whether it explains a classifier's logits, of which two classes have one.
    logits: bool = False


def sum_by_input(inputs: Inputs, features: Sequence[Feature]) -> Callable[[Array], Array]:
    return sum_by_source([spec.name for spec in inputs.ordered], features)


def by_sampling(inputs: Inputs, outputs: Callable[[Rows], Array], typical: Rows) -> Explainer:
    """Permutation sampling: switch a typical row's inputs to the asked row's, one at a time.

    Each random order is also used in reverse (antithetic sampling).
    """
    if inputs.is_one_file:
        raise InputError(
            "not_explainable", "Explanations are by column, and this version takes one file."
        )
    width, numeric, random = len(inputs.specs), len(inputs.numeric), np.random.default_rng(0)
    ranks = np.array([random.permutation(width) for _ in range(len(typical))])
    ranks, starts = np.vstack([ranks, width - 1 - ranks]), np.tile(np.arange(len(typical)), 2)

    def one(rows: Rows, row: int, output: int) -> tuple[float, Array]:
        walks = np.empty((len(ranks), width + 1))
        group = max(1, 2**21 // (width * (width + 1)))
        for first in range(0, len(ranks), group):
            batch = slice(first, first + group)
            switched = (ranks[batch, None, :] < np.arange(width + 1)[:, None]).reshape(-1, width)
            origin = np.repeat(starts[batch], width + 1)
            values = np.where(switched[:, :numeric], rows.values[row], typical.values[origin])
            objects: list[Sequence[Any]] = []
            for i, (asked, usual) in enumerate(zip(rows.objects, typical.objects, strict=True)):
                flags = zip(switched[:, numeric + i], origin.tolist(), strict=True)
                objects.append([asked[row] if on else usual[at] for on, at in flags])
            walks[batch] = outputs(Rows(values, objects))[:, output].reshape(-1, width + 1)
        return walks[:, 0].mean(), np.take_along_axis(np.diff(walks), ranks, axis=1).mean(axis=0)

    def explain(rows: Rows, wanted: Array) -> tuple[Array, Array]:
        if len(rows) > (most := max(1, _MOST_SAMPLED_CELLS // (len(ranks) * width * width))):
            raise LimitError("too_many_rows", f"This model explains up to {most:,} rows at once.")
        bases, parts = np.empty(len(rows)), np.empty((len(rows), width))
        for row, output in enumerate(wanted):
            bases[row], parts[row] = one(rows, row, output)
        return bases, parts

    return Explainer(explain)
