"""Try several families within a time budget, and blend the best into one version."""

from itertools import chain
from typing import Any, Literal, NotRequired, Self, TypedDict

from pydantic import Field, model_validator

from models.arrays import Array
from models.families import embedding, forest, linear, logistic, xgboost
from models.family import Family, TableFamily
from models.features.inputs import Inputs
from models.features.params import FeatureParams
from models.features.rows import Rows
from models.networks.embedders import Kind
from models.shapes import Strict
from models.tasks.params import Situation, unless
from models.tasks.tabular.classification import CLASSIFICATION
from models.tasks.tabular.goals import LossParams, MonotoneParams
from models.tasks.tabular.predictor import Estimator
from models.tasks.tabular.regression import REGRESSION
from models.tasks.tabular.requests import EitherRequest
from models.tasks.tabular.target_link import TargetLink, load_estimator

MEMBERS: dict[str, Family] = {
    x.FAMILY.name: x.FAMILY for x in (linear, logistic, forest, xgboost, embedding)
}


class Member(Strict):
    family: Literal["linear", "logistic", "forest", "xgboost", "embedding"]
    params: dict[str, Any] = {}
    weight: float = Field(1.0, gt=0, le=1e6)

    @model_validator(mode="after")
    def _has_its_familys_params(self) -> Self:
        MEMBERS[self.family].params.model_validate(self.params)
        return self


class AutoParams(FeatureParams, LossParams, MonotoneParams):
    budget_seconds: float = Field(60, ge=1, le=86_400)
    """For the whole job. It ends sooner when it has tried everything."""
    max_members: int = Field(8, ge=1, le=20)
    """Each member adds to the time that a prediction takes."""
    max_latency_ms: float | None = Field(None, gt=0, le=60_000)
    """The most that predicting one row may take, on the machine that trains. Default: a size of
    blend that takes under 1 ms, or twice that of the best member."""
    members: list[Member] | None = Field(None, min_length=1, max_length=20)
    """The blend. Default: searched for."""

    def unused(self, case: Situation) -> dict[str, str]:
        searches = case.has_validation or self.members
        return super().unused(case) | unless(
            searches, "without validation rows", "max_members", "max_latency_ms"
        )

    @property
    def uses_encoder(self) -> bool:
        """An `encoder` alone only names the one to try."""
        return self.text not in (None, "ngrams")

    def pretrained(self) -> list[tuple[Kind, str | None]]:
        each = (MEMBERS[x.family].params(**x.params).pretrained() for x in self.members or ())
        named: list[tuple[Kind, str | None]] = [("text", self.encoder)] if self.encoder else []
        return [*super().pretrained(), *named, *chain.from_iterable(each)]

    def weights_needed(self, numbers: int) -> int:
        each = (MEMBERS[x.family].params(**x.params) for x in self.members or ())
        return sum(params.weights_needed(numbers) for params in each)


class MemberWeights(TypedDict):
    family: str
    weight: float
    weights: Any


class AutoWeights(TypedDict):
    members: list[MemberWeights]
    link: NotRequired[TargetLink]
    #: For a classifier: the `share` of `smoothed`. Earlier versions have none.
    smoothing: NotRequired[float]


class LeaderboardEntry(TypedDict):
    family: str
    params: dict[str, Any]
    validation_loss: float
    seconds: float
    latency_ms: NotRequired[float]
    share: float


class AutoDetails(TypedDict, total=False):
    leaderboard: list[LeaderboardEntry]
    #: How many validation sets the losses are from.
    folds: int


def smoothed(probabilities: Array, share: float) -> Array:
    """Additive smoothing: mix in this share of the uniform distribution."""
    return probabilities * (1 - share) + share / probabilities.shape[1] if share else probabilities


def load(inputs: Inputs, weights: AutoWeights) -> Estimator:
    stored, smoothing = weights["members"], weights.get("smoothing", 0.0)
    members = [
        (x["weight"], load_estimator(MEMBERS[x["family"]], inputs, x["weights"])) for x in stored
    ]

    def blend(rows: Rows) -> Array:
        first, *rest = (weight * estimate(rows) for weight, estimate in members)
        return smoothed(sum(rest, first), smoothing)

    return blend


FAMILY: TableFamily[AutoParams, AutoWeights] = Family(
    name="auto",
    summary="The best blend of several families within a time budget",
    request=EitherRequest.with_params(AutoParams),
    tasks=(REGRESSION, CLASSIFICATION),
    load=load,
    details=AutoDetails,
    libraries=("scikit-learn", "xgboost", "numba"),
    is_quick=False,
    transforms_target="itself",
    rotates=True,
)
