"""Run each input's encoder and the user's transforms: the step that every table family shares."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, NotRequired, TypedDict

import numpy as np

from models.arrays import Array, SparseCells, State, join_cells
from models.column_types.base import ColumnEncoder, Feature
from models.column_types.novelty import NoveltyEncoder
from models.column_types.vectors import VectorEncoder
from models.errors import InputError, quote
from models.features.inputs import Inputs
from models.features.params import FeatureParams, Transform
from models.features.pretrained import fit_pretrained
from models.features.rows import Rows
from models.tables.cells import LARGEST_NUMBER
from models.tables.columns import Names
from models.tables.times import holds_times, holds_years, usual_span


def sum_by_source(names: Sequence[str], features: Sequence[Feature]) -> Callable[[Array], Array]:
    """From amounts by feature to amounts by named column. A product's factors get half each."""
    owned: dict[str, list[tuple[int, float]]] = {name: [] for name in names}
    for position, feature in enumerate(features):
        for name in feature.sources:
            owned[name].append((position, 1 / len(feature.sources)))
    # A column without a feature still needs an entry to sum.
    groups = [group or [(0, 0.0)] for group in owned.values()]
    positions, shares = map(np.array, zip(*chain.from_iterable(groups), strict=True))
    starts = np.cumsum([0, *map(len, groups[:-1])])
    return lambda amounts: np.add.reduceat(amounts.take(positions, 1) * shares, starts, axis=1)


class ExtractorState(TypedDict):
    """Versions store these keys, so they keep their names."""

    transforms: list[dict[str, Any]]
    #: The state of each encoder that learns, in the order of `Inputs.ordered`.
    texts: list[State]
    #: Inputs that only feed a transform.
    only_transformed: list[str]
    #: New in format 2: the state of each encoder that has a pretrained network.
    vectors: NotRequired[list[State]]


class FeatureExtractor:
    def __init__(self, inputs: Inputs, state: ExtractorState) -> None:
        self.state, self._specs, states = state, inputs.ordered, iter(state["texts"])
        encoders = {
            i: encoder(spec, next(states) if encoder.learns else {})
            for i, spec in enumerate(inputs.ordered)
            if (encoder := spec.kind.encoder) and spec.name not in state["only_transformed"]
        }
        direct = {i: x.cell_feature for i, x in encoders.items() if x.cell_feature}
        self._direct = list(direct)
        self._dense = [(i, x) for i, x in encoders.items() if x.features and not x.sparse]
        self._sparse = [(i, x) for i, x in encoders.items() if x.features and x.sparse]
        for vectors in state.get("vectors", ()):
            i = [spec.name for spec in inputs.ordered].index(vectors["column"])
            kind = NoveltyEncoder if "kept" in vectors else VectorEncoder
            self._dense.append((i, kind(inputs.ordered[i], vectors)))

        self._transforms = [Transform(**step) for step in state["transforms"]]
        position = {spec.name: i for i, spec in enumerate(inputs.numeric)}
        names = Names(list(position))
        sources = [tuple(map(names.require, step.columns)) for step in self._transforms]
        self._operands = [[position[name] for name in group] for group in sources]

        #: One per column of `values`.
        self.features = [
            *direct.values(),
            *(Feature(x.name, group) for x, group in zip(self._transforms, sources, strict=True)),
            *(feature for _, encoder in self._dense for feature in encoder.features),
        ]
        #: One per column of `sparse_cells`.
        self.sparse_features = [x for _, encoder in self._sparse for x in encoder.features]

    @classmethod
    def fit(
        cls, inputs: Inputs, rows: Rows, params: FeatureParams, only_transformed: list[str]
    ) -> FeatureExtractor:
        states = [
            encoder.fit(spec, rows.prepared(i, spec, encoder.prepare), params)
            for i, spec in enumerate(inputs.ordered)
            if (encoder := spec.kind.encoder) and encoder.learns
        ]
        steps = [step.model_dump() for step in params.transforms]
        state = ExtractorState(transforms=steps, texts=states, only_transformed=only_transformed)
        if vectors := fit_pretrained(inputs, rows, params):
            state["vectors"] = vectors
        extractor = cls(inputs, state)
        for step, operands in zip(params.transforms, extractor._operands, strict=True):
            _, undefined = _apply(step, rows.values[:, operands])
            if step.op != "ratio" and undefined.any():
                value = rows.values[undefined.argmax(), operands[0]]
                raise InputError(
                    "transform_undefined",
                    f"{quote(step.name)} is undefined or too large at {value:g}. Drop the "
                    "transform or use another: log1p takes zeros.",
                )
        return extractor

    def values(self, rows: Rows) -> Array:
        """The dense features, shaped (rows, features)."""
        if not (self._transforms or self._dense) and len(self._direct) == rows.values.shape[1]:
            return rows.values
        blocks = [rows.values[:, self._direct]]
        for step, operands in zip(self._transforms, self._operands, strict=True):
            result, undefined = _apply(step, rows.values[:, operands])
            warning = f"{quote(step.name)} is undefined for some rows, and counts as missing."
            if undefined.any() and warning not in rows.warnings:
                rows.warnings.append(warning)
            blocks.append(result)
        return np.column_stack([*blocks, *self._encoded(rows, self._dense)])

    def column(self, rows: Rows, position: int) -> Array:
        """One column of `values`, without the memory that they all take."""
        if position < len(self._direct):
            return rows.values[:, self._direct[position]]
        return rows.apply(lambda x: self.values(x)[:, [position]], len(self.features))[:, 0]

    def find_times(self, values: Array, or_years: bool = False) -> list[int]:
        """The columns of `values` that are times, and so grow past those of any training row."""
        direct = enumerate(self._specs[i] for i in self._direct)
        tests = [holds_times, holds_years] if or_years else [holds_times]
        return [i for i, spec in direct if any(test(spec, values[:, i]) for test in tests)]

    def find_unseen_cycles(self, values: Array, cycles: float = 1) -> list[int]:
        """The parts of dates, such as the month, that the rows do not go through so many times."""
        times = {self.features[i].sources: values[:, i] for i in self.find_times(values)}
        spans = {name: np.ptp(usual_span(x)) for name, x in times.items()}
        parts = enumerate(self.features)
        return [i for i, x in parts if x.cycle and not spans[x.sources] >= cycles * x.cycle]

    def sparse_cells(self, rows: Rows) -> SparseCells:
        parts, offset = [], 0
        encoded = zip(self._encoded(rows, self._sparse), self._sparse, strict=True)
        for (at, columns, values), (_, encoder) in encoded:
            parts.append((at, columns + offset if offset else columns, values))
            offset += len(encoder.features)
        return join_cells(parts)

    def _encoded(self, rows: Rows, encoders: list[tuple[int, ColumnEncoder]]) -> list[Any]:
        specs = self._specs
        return [x.transform(rows.prepared(i, specs[i], x.prepare)) for i, x in encoders]


def _apply(step: Transform, operands: Array) -> tuple[Array, Array]:
    """The transform's values, and where it is undefined although nothing was missing."""
    first = operands[:, 0]
    with np.errstate(all="ignore"):
        match step.op:
            case "log":
                result = np.log(first)
            case "log1p":
                result = np.log1p(first)
            case "power":
                result = first ** float(step.exponent or 0)
            case "product":
                result = operands.prod(axis=1)
            case "ratio":
                result = first / operands[:, 1]
    unusable = ~(np.abs(result) <= LARGEST_NUMBER)
    result[unusable] = np.nan
    return result, unusable & ~np.isnan(operands).any(axis=1)
