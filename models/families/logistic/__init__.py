"""Logistic and softmax regression. Cost: mean cross-entropy + λ Σw² / 2m."""

from models.families import linear
from models.families.linear import LinearWeights
from models.families.links import probabilities
from models.family import Family, TableFamily
from models.features.inputs import Inputs
from models.features.params import ClassWeight
from models.tasks.tabular.classification import CLASSIFICATION
from models.tasks.tabular.predictor import Estimator
from models.tasks.tabular.requests import ClassificationRequest


class LogisticParams(linear.CoefficientParams):
    class_weight: ClassWeight = None


def load(inputs: Inputs, weights: LinearWeights) -> Estimator:
    logits = linear.load(inputs, weights)
    return lambda rows: probabilities(logits(rows))


FAMILY: TableFamily[LogisticParams, LinearWeights] = Family(
    name="logistic",
    summary="Logistic and softmax regression",
    request=ClassificationRequest.with_params(LogisticParams),
    tasks=(CLASSIFICATION,),
    load=load,
    details=linear.LinearDetails,
    param_ranges=linear.PARAM_RANGES,
    explainer=linear.explainer,
    libraries=("scikit-learn",),
)
