"""Neural networks on tables, trained by TensorFlow and served by NumPy."""

from typing import Literal, NotRequired, TypedDict

from models.arrays import State
from models.families.neural.network import Network, NetworkWeights
from models.families.neural.outputs import output_link
from models.families.neural.request import NeuralParams, NeuralRequest
from models.family import TENSORFLOW_GROUP, Family, ParamRange, TableFamily
from models.features.inputs import Inputs
from models.features.scaled import ScaledEncoder, ScaledState
from models.tasks.tabular.classification import CLASSIFICATION
from models.tasks.tabular.multilabel import MULTILABEL
from models.tasks.tabular.predictor import Estimator
from models.tasks.tabular.regression import REGRESSION


class NeuralWeights(TypedDict):
    encoder: ScaledState
    network: NetworkWeights
    #: The fields of an `OutputEncoding`.
    target: State


class NeuralDetails(TypedDict):
    weights: int
    history: dict[Literal["train", "validation"], list[float]]
    l2_tried: NotRequired[list[dict[str, float]]]


def load(inputs: Inputs, weights: NeuralWeights) -> Estimator:
    encoder = ScaledEncoder.load(inputs, weights["encoder"])
    network, finish = Network(weights["network"]), output_link(weights["target"])
    return lambda rows: finish(network(encoder.encode(rows)))


FAMILY: TableFamily[NeuralParams, NeuralWeights] = Family(
    name="neural",
    summary="Neural networks",
    request=NeuralRequest,
    tasks=(REGRESSION, CLASSIFICATION, MULTILABEL),
    load=load,
    details=NeuralDetails,
    param_ranges=(
        ParamRange("l2", (300, 30, 3, 0.3, 0), "A higher λ keeps the weights smaller."),
        ParamRange("layers", ([8], [64], [128, 64]), "A larger network follows finer patterns."),
    ),
    is_quick=False,
    libraries=("tensorflow", "keras"),
    group=TENSORFLOW_GROUP,
)
