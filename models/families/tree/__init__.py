"""One decision tree, which can be read back split by split."""

from typing import Literal, NotRequired, TypedDict

from pydantic import Field

from models.families.tree import serving
from models.families.tree.serving import TreeWeights
from models.family import Family, ParamRange, TableFamily
from models.features.params import ClassWeight, FeatureParams
from models.tasks.breakdown import Label
from models.tasks.params import Situation, unless
from models.tasks.tabular.classification import CLASSIFICATION
from models.tasks.tabular.goals import TargetParams
from models.tasks.tabular.regression import REGRESSION
from models.tasks.tabular.requests import EitherRequest


class TreeParams(FeatureParams, TargetParams):
    criterion: Literal["entropy", "gini"] = "entropy"
    """The impurity of classes. For a numeric target it is the variance."""
    max_depth: int | None = Field(None, ge=1, le=200)
    min_gain: float = Field(0.0, ge=0)
    """A split must lower the impurity by this much: bits, or the target's units squared."""
    min_samples_split: int | None = Field(None, ge=2, le=10**9)
    """A node with fewer rows is a leaf. Default: chosen on validation."""
    min_samples_leaf: int | None = Field(None, ge=1, le=10**9)
    """Default: 5 for a tree on 1,000 rows or more, and otherwise 1."""
    class_weight: ClassWeight = None

    def unused(self, case: Situation) -> dict[str, str]:
        has_classes = case.task == "classification"
        return super().unused(case) | unless(has_classes, "for a numeric target", "criterion")


class TreeNode(TypedDict, total=False):
    rows: int
    prediction: Label
    probabilities: list[float]
    feature: str
    gain: float
    right_if_in: list[str]
    right_from: float
    missing_goes: Literal["left", "right"]
    left: int
    right: int


class TreeDetails(TypedDict):
    depth: int
    leaves: int
    nodes: list[TreeNode]
    min_samples_split_tried: NotRequired[list[dict[str, float]]]


PARAM_RANGES = (
    ParamRange("max_depth", (1, 2, 3, 4, 6, 8, 12, None), "A deeper tree follows finer patterns."),
    ParamRange("min_samples_split", (160, 40, 10, 2), "Larger nodes average more noise away."),
)

FAMILY: TableFamily[TreeParams, TreeWeights] = Family(
    name="tree",
    summary="A decision tree",
    request=EitherRequest.with_params(TreeParams),
    tasks=(REGRESSION, CLASSIFICATION),
    load=serving.load_forest,
    details=TreeDetails,
    param_ranges=PARAM_RANGES,
    explainer=serving.explain_forest,
    libraries=("numba",),
)
