"""Features for trees, which take category codes and missing values as they are."""

from collections.abc import Sequence
from typing import NotRequired

import numpy as np

from models.arrays import Array
from models.column_types.base import Feature
from models.features.extract import ExtractorState, FeatureExtractor
from models.features.inputs import Inputs
from models.features.ranks import Ranking, fit_rankings, lowest_value, rank
from models.features.rows import Rows, with_missing_first
from models.features.target_statistics import TargetTable, fit_means

_LARGEST = float(np.finfo(np.float32).max)


class NativeState(ExtractorState):
    #: New in format 2: the features that trees see as ranks.
    rankings: NotRequired[list[Ranking]]
    #: Likewise: the categories that they see as mean targets.
    tables: NotRequired[list[TargetTable]]


class NativeEncoder:
    def __init__(
        self,
        extractor: FeatureExtractor,
        rankings: Sequence[Ranking] = (),
        tables: Sequence[TargetTable] = (),
    ) -> None:
        self._extractor = extractor
        self._edges = {x["feature"]: x["edges"] for x in rankings}
        self.state: NativeState = {
            **extractor.state,
            "rankings": list(rankings),
            "tables": list(tables),
        }
        self.features = extractor.features + extractor.sparse_features
        #: Each table's means and their columns: first the category's own, then some at the end.
        self._means: list[tuple[Array, list[int]]] = []
        for table in tables:
            source, start = self.features[place := table["feature"]], len(self.features)
            self.features[place] = Feature(f"mean target by {source.name}", source.sources)
            self.features += [self.features[place]] * (table["means"].shape[1] - 1)
            self._means.append((table["means"], [place, *range(start, len(self.features))]))
        #: The number of categories of each feature, and 0 for one that is split by size.
        counts = [0 if x.ordered else len(x.levels or ()) for x in self.features]
        self.levels = np.array(counts, np.uint32)

    @classmethod
    def load(cls, inputs: Inputs, state: NativeState) -> NativeEncoder:
        return cls(
            FeatureExtractor(inputs, state), state.get("rankings", ()), state.get("tables", ())
        )

    @classmethod
    def fit(cls, extractor: FeatureExtractor, rows: Rows) -> NativeEncoder:
        return cls(extractor, fit_rankings(extractor, rows))

    def with_target_means(
        self, rows: Rows, targets: Array, weights: Array | None, fewest_levels: int, seed: int
    ) -> tuple[NativeEncoder, Array]:
        """For categories with so many levels. Also encodes these rows, by the others' means."""
        tables, own = [], []
        weights = np.ones(len(rows)) if weights is None else weights
        for i in np.flatnonzero(self.levels >= fewest_levels).tolist():
            codes = self._extractor.column(rows, i)
            means, of_rows = fit_means(codes, int(self.levels[i]), targets, weights, seed)
            tables.append(TargetTable(feature=i, means=means))
            own.append(of_rows.astype(np.float32))
        encoder = NativeEncoder(self._extractor, self.state["rankings"], tables)
        x = encoder.encode_for_training(rows)
        for (_, columns), of_rows in zip(encoder._means, own, strict=True):
            x[:, columns] = of_rows
        return encoder, x

    def encode(self, rows: Rows) -> Array:
        """Shaped (rows, features)."""
        values = self._extractor.values(rows)
        if self._edges:
            values = values.copy()  # They may be the rows' own.
            for i, edges in self._edges.items():
                values[:, i] = rank(values[:, i], edges)
        if not (self._extractor.sparse_features or self._means):
            return values
        matrix = np.zeros((len(rows), len(self.features)))
        matrix[:, : values.shape[1]] = values
        if self._extractor.sparse_features:
            at, terms, weights = self._extractor.sparse_cells(rows)
            matrix[at, terms + values.shape[1]] = weights
        if self._means:
            found = with_missing_first(values[:, [columns[0] for _, columns in self._means]])
            for (means, columns), at in zip(self._means, found.T, strict=True):
                matrix[:, columns] = means[at]
        return matrix

    def encode_for_training(self, rows: Rows) -> Array:
        """Tree libraries take single precision, and refuse what overflows it."""

        def single(block: Rows) -> Array:
            return np.clip(self.encode(block), -_LARGEST, _LARGEST).astype(np.float32, order="C")

        return rows.apply(single, len(self.features))

    def in_original_units(self, feature: int, threshold: np.float32) -> float:
        """A threshold on an encoded feature, as one on the values that the user wrote."""
        if feature in self._edges:
            return lowest_value(float(threshold), self._edges[feature])
        return float(str(threshold))
