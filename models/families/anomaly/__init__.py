"""Anomaly detection by density: Gaussians for the numbers, and frequencies for the categories."""

from typing import ClassVar, Literal, NotRequired, TypedDict

from pydantic import Field

from models.families.anomaly.density import Density, DensityWeights
from models.family import Family, TableFamily
from models.features.params import FeatureParams
from models.tasks.params import Situation, unless
from models.tasks.tabular.anomaly import ANOMALY, AnomalyRequest, ThresholdParams


class AnomalyParams(FeatureParams, ThresholdParams):
    measures_novelty: ClassVar[bool] = True

    covariance: Literal["independent", "full"] | None = None
    """`full` also sees odd combinations. Default: chosen with labels, and otherwise independent."""
    gaussianize: bool | None = None
    """Bend each number toward a bell shape (Yeo-Johnson). Default: chosen with labels, or off."""
    modes: int | None = Field(None, ge=1, le=32)
    """The most Gaussians, such as one for each state of a machine. Default: as the rows show,
    or 1 beside `epsilon`."""

    def unused(self, case: Situation) -> dict[str, str]:
        # A version's params have these filled in.
        settled = self.covariance == "independent", self.gaussianize is False
        has_numbers = case.has_numbers or case.has_images or self.uses_encoder
        return (
            super().unused(case)
            | {"max_terms": "as n-grams play no part in the density"}
            | {"max_dimensions": "as a vector counts by its distance from others"}
            | unless(not case.has_target, "with labels, by which ε is chosen", "expected_share")
            | unless(self.epsilon is None, "beside `epsilon`", "expected_share")
            | unless(has_numbers or settled[0], "without a number", "covariance")
            | unless(has_numbers or settled[1], "without a number", "gaussianize")
            | unless(has_numbers or self.modes == 1, "without a number", "modes")
        )


class GaussianRequest(AnomalyRequest):
    params: AnomalyParams = AnomalyParams()


class ModeDetails(TypedDict):
    share: float
    gaussians: dict[str, dict[str, float]]


class AnomalyDetails(TypedDict):
    #: Of all normal rows together.
    gaussians: dict[str, dict[str, float]]
    modes: NotRequired[list[ModeDetails]]


FAMILY: TableFamily[AnomalyParams, DensityWeights] = Family(
    name="anomaly",
    summary="Anomaly detection by Gaussian density",
    request=GaussianRequest,
    tasks=(ANOMALY,),
    load=Density,
    details=AnomalyDetails,
    libraries=("scipy",),
)
