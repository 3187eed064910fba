"""Convolutional networks for images and sounds, trained by Keras and served by ONNX Runtime."""

from typing import NotRequired, TypedDict

from models.families.conv.engine import ConvEngine, ConvWeights
from models.families.conv.request import ConvParams, ConvRequest
from models.family import TENSORFLOW_GROUP, Family, ParamRange, TableFamily
from models.tasks.tabular.classification import CLASSIFICATION
from models.tasks.tabular.multilabel import MULTILABEL


class ConvDetails(TypedDict):
    weights: int
    validation_history: NotRequired[list[float]]


FAMILY: TableFamily[ConvParams, ConvWeights] = Family(
    name="conv",
    summary="Convolutional networks for images and sounds",
    request=ConvRequest,
    tasks=(CLASSIFICATION, MULTILABEL),
    load=ConvEngine,
    details=ConvDetails,
    param_ranges=(
        ParamRange(
            "dropout", (0.7, 0.5, 0.3, 0), "More dropout makes it harder to memorize examples."
        ),
    ),
    is_quick=False,
    onnx=lambda weights: bytes(weights["onnx"]),
    libraries=("tensorflow", "keras", "onnx", "onnxruntime", "pillow"),
    group=TENSORFLOW_GROUP,
)
