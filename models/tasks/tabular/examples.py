"""What a tabular family's `fit(examples, validation, params, run)` learns from."""

from dataclasses import dataclass

import numpy as np

from models.arrays import Array
from models.artifact import Artifact
from models.features.extract import FeatureExtractor
from models.features.inputs import Inputs
from models.features.params import FeatureParams, ScaledParams
from models.features.rows import Rows
from models.features.scaled import ScaledEncoder
from models.tasks.tabular.classification import ClassificationHead
from models.tasks.tabular.head import Head


@dataclass(frozen=True)
class Examples:
    inputs: Inputs
    rows: Rows
    y: Array
    head: Head
    only_transformed: list[str]
    #: For transfer learning. `inputs` are then the base's.
    base: Artifact | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def classes(self) -> int:
        """The number of classes, and 0 for any other task."""
        return len(self.head.classes) if isinstance(self.head, ClassificationHead) else 0

    def target_scaling(self) -> tuple[float, float]:
        """The center and the scale that standardize a numeric target, and leave classes alone."""
        return (0.0, 1.0) if self.classes else (float(self.y.mean()), float(self.y.std()) or 1.0)

    def feature_extractor(self, params: FeatureParams) -> FeatureExtractor:
        return FeatureExtractor.fit(self.inputs, self.rows, params, self.only_transformed)

    def scaled_encoder(self, params: ScaledParams, degree: int = 1) -> ScaledEncoder:
        return ScaledEncoder.fit(self.feature_extractor(params), self.rows, params.scaling, degree)

    def weights(self, class_weight: str | dict[str, float] | None) -> Array | None:
        """A weight per row, from `balanced` or a weight per label."""
        if class_weight is None or not isinstance(self.head, ClassificationHead):
            return None
        codes = self.y.astype(int)
        if isinstance(class_weight, str):
            counts = np.bincount(codes)
            return np.asarray(len(codes) / np.count_nonzero(counts) / counts[codes])
        by_class = np.ones(self.classes)
        for label, weight in class_weight.items():
            by_class[self.head.labels.require(label, "class_weight")] = weight
        return np.take(by_class, codes)
