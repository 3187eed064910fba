"""Convolutional networks for images, trained by Keras and served by ONNX Runtime."""

from models.families.conv.engine import ConvEngine
from models.families.conv.request import ConvRequest
from models.family import TENSORFLOW_GROUP, Family
from models.tasks.tabular.classification import CLASSIFICATION
from models.tasks.tabular.multilabel import MULTILABEL

FAMILY = Family(
    name="conv",
    summary="Convolutional networks for images",
    request=ConvRequest,
    tasks=(CLASSIFICATION, MULTILABEL),
    load=ConvEngine,
    trainer="models.families.conv.train",
    libraries=("tensorflow", "keras", "onnx", "onnxruntime", "pillow"),
    group=TENSORFLOW_GROUP,
)
