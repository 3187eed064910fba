"""What a tabular family's `fit(examples, validation, params, run)` learns from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from models.arrays import Array
from models.artifact import Artifact
from models.column_types.base import Feature
from models.errors import InputError
from models.features.extract import FeatureExtractor
from models.features.inputs import Inputs
from models.features.native import NativeEncoder
from models.features.params import FeatureParams, ScaledParams
from models.features.rows import Rows
from models.features.scaled import ScaledEncoder
from models.metrics import Metrics, weights_of
from models.tables.table import Table
from models.tasks.tabular.classification import ClassificationHead
from models.tasks.tabular.goals import refuse_monotone
from models.tasks.tabular.head import Head
from models.tasks.tabular.target_link import TargetLink, unlink

#: With more, a category gets no class shares: they would be mostly noise, and outnumber the other
#: features.
FEW_CLASSES = 5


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
    #: For a family that asks: each makes a pair whose validation rows are some of the training
    #: rows. They are made on need, as a budget may allow none.
    rotations: tuple[Callable[[], tuple[Examples, Examples]], ...] = ()
    #: The rows' own weights.
    row_weights: Array | None = None
    #: Where the rows are in the table, for `Fit.out_of_fold`.
    positions: Array = field(default_factory=lambda: np.arange(0))
    #: Set where `y` is the logarithm of the target.
    link: TargetLink | None = None
    is_synthetic: Array | None = None
    #: The recordings that `augment.background` names.
    background: Table | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def classes(self) -> int:
        """The number of classes, and 0 for any other task."""
        return len(self.head.classes) if isinstance(self.head, ClassificationHead) else 0

    def target_scaling(self, for_log_link: bool = False) -> tuple[float, float]:
        """The center and the scale that standardize a numeric target, and leave classes alone."""
        if for_log_link:
            # A mean of 1 gives outputs around 0, and no target becomes negative.
            return 0.0, float(self.y.mean()) or 1.0
        return (0.0, 1.0) if self.classes else (float(self.y.mean()), float(self.y.std()) or 1.0)

    def feature_extractor(self, params: FeatureParams) -> FeatureExtractor:
        return FeatureExtractor.fit(self.inputs, self.rows, params, self.only_transformed)

    def tree_features(
        self, params: FeatureParams, means_from: int | None, seed: int
    ) -> tuple[NativeEncoder, Array]:
        """An encoder, and these rows for training. A category with `means_from` values or more
        becomes the mean target of each."""
        encoder = NativeEncoder.fit(self.feature_extractor(params), self.rows)
        if self.classes > FEW_CLASSES or not (means_from and (encoder.levels >= means_from).any()):
            return encoder, encoder.encode_for_training(self.rows)
        center, scale = self.target_scaling()
        targets = ((self.y - center) / scale)[:, None]
        if self.classes > 2:
            targets = 1.0 * (targets == np.arange(self.classes))
        return encoder.with_target_means(self.rows, targets, self.weights(), means_from, seed)

    def scaled_encoder(
        self, params: ScaledParams, degree: int = 1, trend: bool = False
    ) -> ScaledEncoder:
        extractor = self.feature_extractor(params)
        return ScaledEncoder.fit(extractor, self.rows, params.scaling, degree, trend)

    def weights(self, class_weight: str | dict[str, float] | None = None) -> Array | None:
        """For a fit: the rows' own, scaled to a mean of 1, times those of their classes."""
        scaled = None if self.row_weights is None else self.row_weights / self.row_weights.mean()
        return self.head.row_weights(self.y, class_weight, scaled)

    def loss(self, outputs: Array) -> float:
        return self.head.mean_loss(self.y, outputs, self.row_weights)

    def metrics(self, rows: Array, outputs: Array) -> Metrics:
        """Of some rows, in the target's own units."""
        y, outputs = (unlink(self.link, x) for x in (self.y[rows], outputs))
        return self.head.metrics(y, outputs, weights_of(self.row_weights, rows))

    def logged(self, link: TargetLink) -> Examples:
        folds = tuple((train.logged(link), rest.logged(link)) for train, rest in self.folds)
        return replace(self, y=np.log(self.y + link["shift"]), link=link, folds=folds)

    def directions(self, monotone: Mapping[str, int], features: Sequence[Feature]) -> Array:
        """For each feature: 1 where the first output may only rise with it, -1 only fall, or 0."""
        if monotone and self.classes > 2:
            detail = (
                f"`params.monotone` is for a number or two classes, and there are {self.classes}."
            )
            raise InputError("invalid_request", detail)
        signs = np.zeros(len(features), int)
        places = {
            x.name: i for i, x in enumerate(features) if x.sources == (x.name,) and not x.levels
        }
        for column, sign in monotone.items():
            if column not in places:
                reason = "was taken for a label or left out. Name it in `features` to use its size"
                raise refuse_monotone(column, reason)
            signs[places[column]] = sign
        # Of two classes, the output is the second one's.
        is_first = isinstance(self.head, ClassificationHead) and self.head.positive == 0
        return -signs if is_first else signs
