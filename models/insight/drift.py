"""Drift: served inputs against training histograms, by Jensen-Shannon distance and PSI."""

from typing import Any, Literal

import numpy as np

from models.arrays import Array, State
from models.features.inputs import Inputs
from models.shapes import Record

_BINS, _MOST_CATEGORIES = 10, 30
_FEWEST_ROWS = 100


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


class ReferenceHistogram:
    """Each input's bins. Bin 0 holds missing values, and with them unseen categories."""

    def __init__(self, state: State) -> None:
        self.state = state

    @classmethod
    def fit(cls, inputs: Inputs, values: Array) -> ReferenceHistogram:
        columns = []
        for spec, column in zip(inputs.numeric, values.T, strict=True):
            present = column[~np.isnan(column)]
            if spec.categories is None:
                # The ends get bins of their own, so that values out of range show.
                shares = np.arange(_BINS) / _BINS
                edges = np.quantile(present, shares, method="lower") if len(present) else present
                above = np.nextafter(present.max(initial=-1e300), np.inf)
                edges = np.unique(np.append(edges, above))
                columns.append({"edges": edges.tolist()})
            else:
                counts = np.bincount(present.astype(int), minlength=len(spec.categories))
                columns.append({"codes": np.sort(np.argsort(-counts)[:_MOST_CATEGORIES]).tolist()})
        unfilled = cls({"columns": columns})
        return cls(unfilled.state | {"counts": unfilled.count(values)})

    def count(self, values: Array, weights: Array | None = None) -> list[list[float]]:
        """For each column of `Rows.values`, the weight in each of its bins."""
        counts: list[Any] = []
        for bounds, column in zip(self.state["columns"], values.T, strict=True):
            if "edges" in bounds:
                size = len(bounds["edges"]) + 2
                bins = np.searchsorted(bounds["edges"], column, "right") + 1
            else:
                size, places = (
                    len(bounds["codes"]) + 2,
                    np.searchsorted(bounds["codes"], column) + 1,
                )
                bins = np.where(np.isin(column, bounds["codes"]), places, size - 1)
            counts.append(np.bincount(np.where(np.isnan(column), 0, bins), weights, size).tolist())
        return counts

    def compare(self, inputs: Inputs, served: list[list[float]]) -> list[FeatureDrift]:
        from scipy.spatial.distance import jensenshannon  # Predictions seldom need SciPy.

        found = []
        histograms = self.state["columns"], self.state["counts"], served
        for spec, bounds, *sides in zip(inputs.numeric, *histograms, strict=True):
            before, after = (np.array(counts, float) for counts in sides)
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
            drift = FeatureDrift(
                column=spec.name,
                distance=np.nan_to_num(jensenshannon(p, q, base=2)),
                psi=psi,
                level=level,
                bins=["missing or unseen", *names],
                training=p.tolist(),
                served=q.tolist(),
            )
            found.append(drift)
        return sorted(found, key=lambda drift: (drift.level == "none", -drift.distance))
