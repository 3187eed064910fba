"""Drift: served inputs against training histograms, by Jensen-Shannon distance and PSI."""

from itertools import starmap
from typing import Any, Literal

import numpy as np

from models.arrays import Array, State
from models.features.inputs import Inputs
from models.shapes import Record
from models.tables.columns import Input

_BINS, _MOST_CATEGORIES = 10, 30
_FEWEST_ROWS = 100
_ROUNDING = 1e-5


class FeatureDrift(Record):
    column: str
    distance: float
    """Jensen-Shannon distance, from 0 for the same shares to 1 for no overlap."""
    psi: float
    """Population stability index."""
    level: Literal["none", "moderate", "large"] | None
    """From a `psi` of 0.1 and 0.25, beyond what so few rows would show by chance. A date that is
    only later is no drift."""
    bins: list[str]
    training: list[float]
    served: list[float]


def _psi(p: Array, q: Array, floor: float) -> float:
    return float((q - p) @ np.log((q + floor) / (p + floor)))


def _level(psi: float) -> Literal["none", "moderate", "large"]:
    return "large" if psi > 0.25 else "moderate" if psi > 0.1 else "none"


def _bin_names(edges: list[float]) -> list[str]:
    """With six digits, or with all where six would show two edges alike."""
    starts = edges[:-1]
    alike = len({f"{x:.6g}" for x in starts}) < len(starts)
    shown = [str(x).removesuffix(".0") if alike else f"{x:.6g}" for x in edges]
    return [f"under {shown[0]}", *(f"from {x}" for x in shown[:-1]), "above training"]


def _edges(values: Array) -> Array:
    """The ends get bins of their own, so that values out of range show."""
    above = np.nextafter(values.max(initial=-1e300), np.inf)
    if not len(values):
        return np.array([above])
    deciles, times = np.unique_counts(np.quantile(values, np.arange(_BINS) / _BINS, method="lower"))
    # So does a value that fills a tenth, or a column of mostly zeros would have a single bin.
    following = [values[values > x].min(initial=above) for x in deciles[times > 1]]
    return np.unique([*deciles, *following, above])


def _slack(edges: Array) -> State:
    """A row's prediction may be rounded otherwise alone than in a batch, and must keep its bin."""
    slack = np.minimum(_ROUNDING * np.abs(edges), np.ptp(edges) / 1000)
    return {"slack": [*slack[:-1].tolist(), -float(slack[-1])]}


class ReferenceHistogram:
    """Each input's bins. Bin 0 holds missing values, and with them unseen categories."""

    def __init__(self, state: State) -> None:
        self.state = state

    @classmethod
    def fit(cls, inputs: Inputs, values: Array, are_computed: bool = False) -> ReferenceHistogram:
        columns = []
        for spec, column in zip(inputs.numeric, values.T, strict=True):
            present = column[~np.isnan(column)]
            if spec.categories is None:
                edges = _edges(present)
                columns.append({"edges": edges.tolist()} | (_slack(edges) if are_computed else {}))
            else:
                counts = np.bincount(present.astype(int), minlength=len(spec.categories))
                columns.append({"codes": np.sort(np.argsort(-counts)[:_MOST_CATEGORIES]).tolist()})
        unfilled = cls({"columns": columns})
        return cls(unfilled.state | {"counts": unfilled.count(values)})

    def bins(self, position: int, values: Array) -> Array:
        """The bin of each of one column's values."""
        bounds = self.state["columns"][position]
        if "edges" in bounds:
            edges = np.subtract(bounds["edges"], bounds.get("slack", 0))
            bins = np.searchsorted(edges, values, "right") + 1
        else:
            places = np.searchsorted(bounds["codes"], values) + 1
            bins = np.where(np.isin(values, bounds["codes"]), places, _size(bounds) - 1)
        return np.where(np.isnan(values), 0, bins)

    def count(self, values: Array, weights: Array | None = None) -> list[list[float]]:
        """For each column of `Rows.values`, the weight in each of its bins."""
        counts: list[Any] = [
            np.bincount(self.bins(i, values[:, i]), weights, _size(bounds)).tolist()
            for i, bounds in enumerate(self.state["columns"])
        ]
        return counts

    def compare(self, inputs: Inputs, served: list[list[float]]) -> list[FeatureDrift]:
        columns = zip(
            inputs.numeric, self.state["columns"], self.state["counts"], served, strict=True
        )
        found = starmap(compare_column, columns)
        return sorted(found, key=lambda drift: (drift.level == "none", -drift.distance))


def _size(bounds: State) -> int:
    return len(bounds["edges" if "edges" in bounds else "codes"]) + 2


def compare_column(
    spec: Input, bounds: State, training: list[float], served: list[float]
) -> FeatureDrift:
    from scipy.spatial.distance import jensenshannon  # Predictions seldom need SciPy.

    before, after = np.array(training, float), np.array(served, float)
    p, q = before / before.sum(), after / after.sum()
    floor = 0.5 / min(before.sum(), after.sum())
    psi = _psi(p, q, floor)
    by_chance = 2 * np.count_nonzero(p) * (1 / before.sum() + 1 / after.sum())
    level = _level(psi - by_chance) if after.sum() >= _FEWEST_ROWS else None
    if level and spec.type == "datetime":
        # Served rows are later as a rule, so only the share of missing dates counts.
        known = np.array([[x[0], 1 - x[0]] for x in (p, q)])
        level = _level(_psi(known[0], known[1], floor) - by_chance)
    if spec.categories is None:
        names = _bin_names(bounds["edges"])
    else:
        names = [*(spec.categories[code] for code in bounds["codes"]), "other"]
    with np.errstate(invalid="ignore"):
        distance = np.nan_to_num(jensenshannon(p, q, base=2))
    return FeatureDrift(
        column=spec.name,
        distance=distance,
        psi=psi,
        level=level,
        bins=["missing or unseen", *names],
        training=p.tolist(),
        served=q.tolist(),
    )
