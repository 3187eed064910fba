"""A random forest: trees on rows drawn with replacement, and on random features at each node."""

from typing import Annotated, Literal, TypedDict

from pydantic import Field

from models.families import tree
from models.families.tree import serving
from models.families.tree.serving import TreeWeights
from models.family import Family, TableFamily
from models.features.params import Fraction, TargetMeansParams
from models.metrics import Metrics
from models.tasks.tabular.classification import CLASSIFICATION
from models.tasks.tabular.regression import REGRESSION
from models.tasks.tabular.requests import EitherRequest


class ForestParams(tree.TreeParams, TargetMeansParams):
    n_estimators: int = Field(100, ge=1, le=5_000)
    max_features: Annotated[int, Field(ge=1, le=10**6)] | Fraction | None = None
    """The count or share of features tried at each node. Default: the square root of their
    number for classes, and for a numeric target half of them, or all of up to 3. On small tables
    twice that is tried too."""
    criterion: Literal["entropy", "gini"] = "gini"
    """The impurity of classes. For a numeric target it is the variance."""
    splitter: Literal["best", "random"] = "best"
    """`random` gives extra trees: each feature that a node tries offers one cut, by chance."""


class ForestDetails(TypedDict, total=False):
    out_of_bag: Metrics


FAMILY: TableFamily[ForestParams, TreeWeights] = Family(
    name="forest",
    summary="A random forest",
    request=EitherRequest.with_params(ForestParams),
    tasks=(REGRESSION, CLASSIFICATION),
    load=serving.load_forest,
    details=ForestDetails,
    param_ranges=tree.PARAM_RANGES,
    explainer=serving.explain_forest,
    libraries=("numba",),
)
