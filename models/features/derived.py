"""The step that both encoders share: transforms, parts of dates, and text weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from models.arrays import Array, State
from models.errors import InputError, quote
from models.features.inputs import Inputs
from models.features.params import FeatureParams, Transform
from models.features.rows import Rows
from models.features.text import Tfidf
from models.tables.cells import LARGEST_NUMBER
from models.tables.columns import Names

_DAY = 86_400
_DATE_PARTS = {
    "month": [str(month) for month in range(1, 13)],
    "weekday": ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"],
    "hour": [str(hour) for hour in range(24)],
}


@dataclass(frozen=True)
class Feature:
    name: str
    #: The user's columns that it comes from.
    sources: tuple[str, ...]
    #: For a feature whose values are codes: what each stands for.
    levels: list[str] | None = None
    ordered: bool = False
    binary: bool = False


def sum_by_source(names: Sequence[str], features: Sequence[Feature]) -> Callable[[Array], Array]:
    """From amounts by feature to amounts by named column. A product's factors get half each."""
    owned: dict[str, list[tuple[int, float]]] = {name: [] for name in names}
    for position, feature in enumerate(features):
        for name in feature.sources:
            owned[name].append((position, 1 / len(feature.sources)))
    # A column without a feature still needs an entry to sum.
    groups = [own or [(0, 0.0)] for own in owned.values()]
    positions, shares = map(np.array, zip(*chain.from_iterable(groups), strict=True))
    starts = np.cumsum([0, *map(len, groups[:-1])])
    return lambda amounts: np.add.reduceat(amounts.take(positions, 1) * shares, starts, axis=1)


class Derived:
    def __init__(self, inputs: Inputs, state: State) -> None:
        self.state = state
        self._transforms = [Transform(**step) for step in state["transforms"]]
        self._vectorizers = [Tfidf(text) for text in state["texts"]]
        position = {spec.name: i for i, spec in enumerate(inputs.numeric)}
        names = Names(list(position))
        sources = [tuple(map(names.require, step.columns)) for step in self._transforms]
        self._operands = [[position[name] for name in group] for group in sources]
        direct = [spec for spec in inputs.numeric if spec.name not in state["only_transformed"]]
        self._direct = [position[spec.name] for spec in direct]
        dates = [spec.name for spec in direct if spec.type == "datetime"]
        self._dates = [position[name] for name in dates]
        self._unchanged = not (self._transforms or dates)

        #: One per column of `values`.
        self.features = [
            *(Feature(x.name, (x.name,), x.categories, binary=x.type == "boolean") for x in direct),
            *(Feature(x.name, group) for x, group in zip(self._transforms, sources, strict=True)),
            *(
                Feature(f"{part}({name})", (name,), levels, ordered=True)
                for name in dates
                for part, levels in _DATE_PARTS.items()
            ),
        ]
        #: One per column of `terms`.
        self.term_features = [
            Feature(f"{spec.name}:{term}", (spec.name,))
            for spec, vectorizer in zip(inputs.textual, self._vectorizers, strict=True)
            for term in vectorizer.terms
        ]

    @classmethod
    def fit(
        cls, inputs: Inputs, rows: Rows, params: FeatureParams, only_transformed: list[str]
    ) -> Derived:
        texts = [
            Tfidf.fit(column, spec.separator, params.max_terms).state
            for spec, column in zip(inputs.textual, rows.texts, strict=True)
        ]
        transforms = [step.model_dump() for step in params.transforms]
        state = {"transforms": transforms, "texts": texts, "only_transformed": only_transformed}
        derived = cls(inputs, state)
        for step, operands in zip(params.transforms, derived._operands, strict=True):
            _, undefined = _apply(step, rows.values[:, operands])
            if step.op != "ratio" and undefined.any():
                value = rows.values[undefined.argmax(), operands[0]]
                raise InputError(
                    "transform_undefined",
                    f"{quote(step.name)} is undefined or too large at {value:g}. Drop the "
                    "transform or use another: log1p takes zeros.",
                )
        return derived

    def values(self, rows: Rows) -> Array:
        if self._unchanged:
            return rows.values
        blocks = [rows.values[:, self._direct]]
        for step, operands in zip(self._transforms, self._operands, strict=True):
            result, undefined = _apply(step, rows.values[:, operands])
            warning = f"{quote(step.name)} is undefined for some rows, and counts as missing."
            if undefined.any() and warning not in rows.warnings:
                rows.warnings.append(warning)
            blocks.append(result)
        for position in self._dates:
            blocks += _date_parts(rows.values[:, position])
        return np.column_stack(blocks)

    def terms(self, rows: Rows) -> tuple[Array, Array, Array]:
        """The row, column and weight of each text cell that is not zero."""
        parts: list[tuple[Any, ...]] = []
        offset = 0
        for vectorizer, texts in zip(self._vectorizers, rows.texts, strict=True):
            at, positions, weights = vectorizer.weigh(texts)
            parts.append((at, positions + offset, weights))
            offset += len(vectorizer.terms)
        row_numbers, columns, all_weights = map(np.concatenate, zip(*parts, strict=True))
        return row_numbers, columns, all_weights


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


def _date_parts(seconds: Array) -> list[Array]:
    days = np.floor(seconds / _DAY)
    months = np.nan_to_num(days).astype("datetime64[D]").astype("datetime64[M]").astype(int) % 12
    # 1 January 1970 was a Thursday.
    return [months + 0 * days, (days + 3) % 7, np.floor(seconds % _DAY / 3600)]
