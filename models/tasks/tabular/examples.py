"""What a tabular family's `fit(examples, validation, params, run)` learns from."""

from dataclasses import dataclass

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
    #: For validation rows that are too few: pairs of training and validation examples, on which a
    #: family should choose its settings instead.
    folds: tuple[tuple[Examples, Examples], ...] = ()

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

    def scaled_encoder(
        self, params: ScaledParams, degree: int = 1, trend: bool = False
    ) -> ScaledEncoder:
        extractor = self.feature_extractor(params)
        return ScaledEncoder.fit(extractor, self.rows, params.scaling, degree, trend)

    def weights(self, class_weight: str | dict[str, float] | None) -> Array | None:
        """A weight per row, from `balanced` or a weight per label."""
        return self.head.row_weights(self.y, class_weight)
