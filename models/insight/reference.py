"""The reference for drift: histograms of a version's inputs and predictions, and their noise."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, NotRequired, TypedDict

import numpy as np

from models.arrays import Array, State
from models.features.inputs import Inputs
from models.insight import shift
from models.insight.drift import FeatureDrift, ReferenceHistogram, compare_column
from models.insight.repeats import RepeatFilter, RowShares, row_shares
from models.insight.shift import Baseline, Variation
from models.tables.columns import Input

_MIXTURE_WEIGHTS = np.linspace(0, 1, 5)


class Tracked(NamedTuple):
    """The one number or category of each row's answer that drift follows."""

    name: str
    #: The field of the answer that it comes from.
    field: str
    #: For a field with several entries per row: which, or None for the place of the largest.
    position: int | None = None
    categories: list[str] | None = None

    def column(self, answers: Array) -> Array:
        """From the field, shaped (rows, 1)."""
        if answers.ndim > 1:
            answers = answers.argmax(axis=1) if self.position is None else answers[:, self.position]
        return answers.astype(float)[:, None]

    @property
    def spec(self) -> Input:
        kind = "number" if self.categories is None else "category"
        return Input(name=self.name, type=kind, categories=self.categories)


class Predicted(TypedDict):
    tracked: dict[str, Any]
    #: The histogram of the served fit's answers for rows that it learned from.
    histogram: State
    #: The counts in those bins for rows that a fit had not seen. None where none were held out.
    unseen: list[float] | None
    variation: Variation


class ReferenceState(TypedDict):
    """Entries of a version's state. Earlier versions have at most the first."""

    #: The state of the inputs' `ReferenceHistogram`.
    spread: NotRequired[State]
    variation: NotRequired[list[Variation]]
    repeats: NotRequired[RowShares]
    predicted: NotRequired[Predicted]


def _variations(
    histogram: ReferenceHistogram, values: Array, orders: Sequence[Array], unseen: Sequence[float]
) -> list[Variation]:
    at = np.array([shift.blocks_of(order) for order in orders])
    found = []
    for i, counts in enumerate(histogram.state["counts"]):
        some = values[at, i]
        found.append(shift.variation(counts, histogram.bins(i, some), some, unseen[i]))
    return found


def fit_inputs(
    inputs: Inputs, values: Array, sample: Array, orders: Sequence[Array], group: str | None
) -> ReferenceState:
    """`sample` and each of the `orders`, in which rows may have arisen, are rows of `values`.

    `group` names a column whose values new rows are not expected to share.
    """

    def unseen_share(i: int) -> float:
        """Good-Turing: as many new rows have a new category as there were categories of one row."""
        if inputs.numeric[i].categories is None:
            return 0
        if inputs.numeric[i].name == group:
            return 1
        codes = values[orders[0], i]
        return float((np.bincount(codes[~np.isnan(codes)].astype(int)) == 1).sum() / len(codes))

    histogram = ReferenceHistogram.fit(inputs, values[sample])
    bounds = zip(inputs.numeric, histogram.state["columns"], strict=True)
    if calendar := [i for i, x in enumerate(bounds) if shift.is_calendar(*x)]:
        # A shuffled table without dates still tells which rows share a month.
        rows = orders[0]
        orders = [*orders, rows[np.lexsort([values[rows, i] for i in reversed(calendar)])]]
    unseen = [unseen_share(i) for i in range(len(inputs.numeric))]
    return {"spread": histogram.state, "variation": _variations(histogram, values, orders, unseen)}


def fit_predictions(
    tracked: Tracked, seen: Array, unseen: Array | None, orders: Sequence[Array]
) -> Predicted:
    """From the answers' field. The `orders` are of the `seen` rows."""
    values = tracked.column(seen)
    new = values if unseen is None else tracked.column(unseen)
    # Bins from both in equal parts: new rows may all fall between the sure answers for known ones.
    both = np.concatenate([values, new[np.linspace(0, len(new) - 1, len(values)).astype(int)]])
    histogram = ReferenceHistogram.fit(Inputs([tracked.spec]), both, are_computed=True)
    histogram.state["counts"] = histogram.count(values)
    return Predicted(
        tracked=tracked._asdict(),
        histogram=histogram.state,
        unseen=None if unseen is None else histogram.count(new)[0],
        variation=_variations(histogram, values, orders, [0])[0],
    )


class DriftReference:
    """Served counts have an entry for each of `Inputs.numeric`, and then for any predictions."""

    def __init__(self, inputs: Inputs, state: ReferenceState) -> None:
        self.inputs, self._state = inputs, state
        self._histogram = ReferenceHistogram(state.get("spread", {"columns": [], "counts": []}))
        self._predicted = predicted = state.get("predicted")
        self.tracked = Tracked(**predicted["tracked"]) if predicted else None

    @classmethod
    def of(cls, inputs: Inputs, state: State) -> DriftReference | None:
        stored: Any = {x: state[x] for x in ReferenceState.__optional_keys__ & state.keys()}
        return cls(inputs, stored) if {"spread", "predicted"} & stored.keys() else None

    def repeat_filter(self) -> RepeatFilter:
        return RepeatFilter(self._state.get("repeats") or row_shares(np.zeros(1, np.uint64)))

    def count(self, values: Array, answers: Array, weights: Array | None) -> list[list[float]]:
        counts = self._histogram.count(values[:, : len(self.inputs.numeric)], weights)
        if self._predicted and self.tracked:
            histogram = ReferenceHistogram(self._predicted["histogram"])
            counts += histogram.count(self.tracked.column(answers), weights)
        return counts

    def compare(self, served: list[list[float]]) -> tuple[list[FeatureDrift], FeatureDrift | None]:
        """The drift of the inputs, and that of the predictions."""
        features = self._histogram.compare(self.inputs, served[: len(self.inputs.numeric)])
        if not (self._predicted and self.tracked):
            return features, None
        spec, (bounds,) = self.tracked.spec, self._predicted["histogram"]["columns"]
        each = (compare_column(spec, bounds, x, served[-1]) for x in _mixtures(self._predicted))
        nearest = min(each, key=lambda drift: drift.psi)
        if self._predicted["unseen"] is None:
            nearest.level = None
        return features, nearest

    @cached_property
    def baselines(self) -> list[list[Baseline]]:
        """For each column that can raise an alert. It must be near one of its baselines."""
        specs, stored = self.inputs.numeric, self._histogram.state
        usual = self._state.get("variation", [shift.UNKNOWN] * len(specs))
        found = [
            [shift.baseline(spec, bounds, counts, x)]
            for spec, bounds, counts, x in zip(
                specs, stored["columns"], stored["counts"], usual, strict=True
            )
        ]
        # Where an input follows time, so do the predictions.
        follow_time = any(x["usual_distance"] is None for (x,) in found)
        predicted = self._predicted
        if predicted and self.tracked and predicted["unseen"] and not follow_time:
            spec, (bounds,) = self.tracked.spec, predicted["histogram"]["columns"]
            each = (
                shift.baseline(spec, bounds, x, predicted["variation"])
                for x in _mixtures(predicted)
            )
            found.append([x | {"label": "the predictions"} for x in each])
        return found


def _mixtures(predicted: Predicted) -> list[list[float]]:
    """Counts that are no drift: those for rows that the fit knows, for new rows, and in between.

    A flexible model is surer of the rows that it learned from, and traffic may have both kinds.
    """
    (seen,), unseen = predicted["histogram"]["counts"], predicted["unseen"]
    if unseen is None:
        return [seen]
    sides = np.array([seen, unseen], float)
    rows = sides.sum(axis=1)
    weights = np.column_stack([1 - _MIXTURE_WEIGHTS, _MIXTURE_WEIGHTS])
    # As many rows as would give each mix its sampling error.
    sizes = np.minimum(1 / (weights**2 @ (1 / rows)), rows[0])
    mixes: list[list[float]] = ((weights / rows) @ sides * sizes[:, None]).tolist()
    return mixes
