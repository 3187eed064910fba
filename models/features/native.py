"""Features for trees, which take category codes and missing values as they are."""

from collections.abc import Sequence
from typing import NotRequired

import numpy as np

from models.arrays import Array
from models.features.extract import ExtractorState, FeatureExtractor
from models.features.inputs import Inputs
from models.features.ranks import Ranking, fit_rankings, lowest_value, rank
from models.features.rows import Rows

_LARGEST = float(np.finfo(np.float32).max)


class NativeState(ExtractorState):
    #: New in format 2: the features that trees see as ranks.
    rankings: NotRequired[list[Ranking]]


class NativeEncoder:
    def __init__(self, extractor: FeatureExtractor, rankings: Sequence[Ranking] = ()) -> None:
        self._extractor = extractor
        self._edges = {x["feature"]: x["edges"] for x in rankings}
        self.state: NativeState = {**extractor.state, "rankings": list(rankings)}
        self.features = extractor.features + extractor.sparse_features
        #: The number of categories of each feature, and 0 for one that is split by size.
        counts = [0 if x.ordered else len(x.levels or ()) for x in self.features]
        self.levels = np.array(counts, np.uint32)

    @classmethod
    def load(cls, inputs: Inputs, state: NativeState) -> NativeEncoder:
        return cls(FeatureExtractor(inputs, state), state.get("rankings", ()))

    @classmethod
    def fit(cls, extractor: FeatureExtractor, rows: Rows) -> NativeEncoder:
        return cls(extractor, fit_rankings(extractor, rows))

    def encode(self, rows: Rows) -> Array:
        """Shaped (rows, features)."""
        values = self._extractor.values(rows)
        if self._edges:
            values = values.copy()  # They may be the rows' own.
            for i, edges in self._edges.items():
                values[:, i] = rank(values[:, i], edges)
        if not self._extractor.sparse_features:
            return values
        matrix = np.zeros((len(rows), len(self.features)))
        matrix[:, : values.shape[1]] = values
        at, terms, weights = self._extractor.sparse_cells(rows)
        matrix[at, terms + values.shape[1]] = weights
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
