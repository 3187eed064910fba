"""Neural networks on tables, trained by TensorFlow and served by NumPy."""

from models.arrays import State
from models.families.neural.network import Network
from models.families.neural.request import NeuralRequest
from models.families.neural.target import finisher
from models.family import TENSORFLOW_GROUP, Dial, Family
from models.features.inputs import Inputs
from models.features.scaled import ScaledEncoder
from models.tasks.tabular.classification import CLASSIFICATION
from models.tasks.tabular.multilabel import MULTILABEL
from models.tasks.tabular.predictor import Estimator
from models.tasks.tabular.regression import REGRESSION


def load(inputs: Inputs, weights: State) -> Estimator:
    encoder = ScaledEncoder.load(inputs, weights["encoder"])
    network, finish = Network(weights["network"]), finisher(weights["target"])
    return lambda rows: finish(network(encoder.encode(rows)))


FAMILY = Family(
    name="neural",
    summary="Neural networks",
    request=NeuralRequest,
    tasks=(REGRESSION, CLASSIFICATION, MULTILABEL),
    load=load,
    dials=(
        Dial("l2", (300, 30, 3, 0.3, 0), "A higher λ keeps the weights smaller."),
        Dial("layers", ([8], [64], [128, 64]), "A larger network follows finer patterns."),
    ),
    is_quick=False,
    libraries=("tensorflow", "keras"),
    group=TENSORFLOW_GROUP,
)
