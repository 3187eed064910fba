"""Features for trees, which take category codes and missing values as they are."""

import numpy as np

from models.arrays import Array
from models.features.extract import ExtractorState, FeatureExtractor
from models.features.inputs import Inputs
from models.features.rows import Rows

_LARGEST = float(np.finfo(np.float32).max)


class NativeEncoder:
    def __init__(self, extractor: FeatureExtractor) -> None:
        self._extractor = extractor
        self.state = extractor.state
        self.features = extractor.features + extractor.sparse_features
        #: The number of categories of each feature, and 0 for one that is split by size.
        counts = [0 if x.ordered else len(x.levels or ()) for x in self.features]
        self.levels = np.array(counts, np.uint32)

    @classmethod
    def load(cls, inputs: Inputs, state: ExtractorState) -> NativeEncoder:
        return cls(FeatureExtractor(inputs, state))

    def encode(self, rows: Rows) -> Array:
        """Shaped (rows, features)."""
        values = self._extractor.values(rows)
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
