"""A random forest: trees on rows drawn with replacement, and on random features at each node."""

from typing import Annotated, Literal

from pydantic import Field

from models.families import tree
from models.families.tree import serving
from models.family import Family
from models.tasks.tabular.classification import CLASSIFICATION
from models.tasks.tabular.regression import REGRESSION
from models.tasks.tabular.requests import EitherRequest


class ForestParams(tree.TreeParams):
    n_estimators: int = Field(100, ge=1, le=5_000)
    max_features: (
        Annotated[int, Field(ge=1, le=10**6)] | Annotated[float, Field(gt=0, lt=1)] | None
    ) = None
    """The count or share of features tried at each node. Default: the square root of their
    number for classes, and for a numeric target half of them, or all of up to 3."""
    criterion: Literal["entropy", "gini"] = "gini"
    """The impurity of classes. For a numeric target it is the variance."""


class ForestRequest(EitherRequest):
    params: ForestParams = ForestParams()


FAMILY = Family(
    name="forest",
    summary="A random forest",
    request=ForestRequest,
    tasks=(REGRESSION, CLASSIFICATION),
    load=serving.load,
    dials=tree.DIALS,
    explainer=serving.explainer,
    libraries=("numba",),
)
