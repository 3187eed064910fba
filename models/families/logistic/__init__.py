"""Logistic and softmax regression. Cost: mean cross-entropy + λ Σw² / 2m."""

from models.arrays import State
from models.families import linear
from models.families.links import probabilities
from models.families.params import ClassWeight
from models.family import Family
from models.features.inputs import Inputs
from models.tasks.tabular.classification import CLASSIFICATION
from models.tasks.tabular.predictor import Estimator
from models.tasks.tabular.requests import ClassificationRequest


class LogisticParams(linear.LinearParams):
    class_weight: ClassWeight = None


class LogisticRequest(ClassificationRequest):
    params: LogisticParams = LogisticParams()


def load(inputs: Inputs, weights: State) -> Estimator:
    logits = linear.load(inputs, weights)
    return lambda rows: probabilities(logits(rows))


FAMILY = Family(
    name="logistic",
    summary="Logistic and softmax regression",
    request=LogisticRequest,
    tasks=(CLASSIFICATION,),
    load=load,
    dials=linear.DIALS,
    explainer=linear.explainer,
    libraries=("scikit-learn",),
)
