"""Convolutional networks for images, trained by Keras and served by ONNX Runtime."""

from models.families.conv.engine import ConvEngine
from models.families.conv.request import ConvRequest
from models.family import TENSORFLOW_GROUP, Dial, Family
from models.tasks.tabular.classification import CLASSIFICATION
from models.tasks.tabular.multilabel import MULTILABEL

FAMILY = Family(
    name="conv",
    summary="Convolutional networks for images",
    request=ConvRequest,
    tasks=(CLASSIFICATION, MULTILABEL),
    load=ConvEngine,
    dials=(
        Dial("dropout", (0.7, 0.5, 0.3, 0), "More dropout makes it harder to memorize images."),
    ),
    is_quick=False,
    onnx=lambda weights: bytes(weights["onnx"]),
    libraries=("tensorflow", "keras", "onnx", "onnxruntime", "pillow"),
    group=TENSORFLOW_GROUP,
)
