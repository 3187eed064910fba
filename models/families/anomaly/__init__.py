"""Anomaly detection by density: Gaussians for the numbers, and frequencies for the categories."""

from typing import Literal

from models.families.anomaly.density import Density
from models.family import Family
from models.features.params import FeatureParams
from models.tasks.tabular.anomaly import ANOMALY, AnomalyRequest, ThresholdParams


class AnomalyParams(FeatureParams, ThresholdParams):
    covariance: Literal["independent", "full"] | None = None
    """`full` also sees odd combinations. Default: chosen with labels, and otherwise independent."""
    gaussianize: bool | None = None
    """Bend each number toward a bell shape (Yeo-Johnson). Default: chosen with labels, or off."""


class GaussianRequest(AnomalyRequest):
    params: AnomalyParams = AnomalyParams()


FAMILY = Family(
    name="anomaly",
    summary="Anomaly detection by Gaussian density",
    request=GaussianRequest,
    tasks=(ANOMALY,),
    load=Density,
    libraries=("scipy",),
)
