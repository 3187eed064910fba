"""timm's plain ResNets as backbones."""

import json
import re
from itertools import count, takewhile

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from models.arrays import Array
from models.errors import InputError, quote
from models.networks.backbone import Backbone
from models.networks.hub import fetch
from models.tables.images import LONGEST_SIDE

_ARCHITECTURES = re.compile(r"resnet(18|26|34|50|101|152)|wide_resnet(50|101)_2")
_NORM_WEIGHTS = ("weight", "bias", "running_mean", "running_var")


def load_resnet(name: str) -> Backbone:
    try:
        config = json.loads(fetch(name, "config.json").read_bytes())
        if not _ARCHITECTURES.fullmatch(str(config.get("architecture"))):
            raise InputError(
                "invalid_base",
                f"The base {quote(name)} is not one of timm's plain ResNets, such as "
                "timm/resnet18.a1_in1k.",
            )
        usage = config["pretrained_cfg"]
        size = min(usage["input_size"][-1], LONGEST_SIDE)
        backbone = Backbone(size, usage["mean"], usage["std"])
        _add_resnet(backbone, safetensors.numpy.load_file(fetch(name, "model.safetensors")))
    except (KeyError, ValueError, TypeError, AttributeError, SafetensorError) as error:
        raise InputError(
            "invalid_base", f"The files of the base {quote(name)} are not timm's: {quote(error)}."
        ) from None
    return backbone


def _add_resnet(backbone: Backbone, tensors: dict[str, Array]) -> None:
    """The depth and widths follow from the names and shapes of the weights."""

    def convolve(source: str, conv: str, norm: str, stride: int) -> str:
        kernel = tensors[f"{conv}.weight"].astype(np.float32).transpose(2, 3, 1, 0)
        shape = {"filters": kernel.shape[3], "kernel": len(kernel), "stride": stride}
        name = backbone.add("conv", source, **shape)
        backbone.weights[name] = [kernel]
        name = backbone.add("norm")
        backbone.weights[name] = [tensors[f"{norm}.{x}"].astype(np.float32) for x in _NORM_WEIGHTS]
        return name

    def add_block(block: str, stride: int) -> None:
        shortcut = backbone.last
        depth = 3 if f"{block}.conv3.weight" in tensors else 2
        for i in range(1, depth + 1):
            # The first 3 × 3 convolution has the stride.
            this_stride = stride if i == depth - 1 else 1
            end = convolve(backbone.last, f"{block}.conv{i}", f"{block}.bn{i}", this_stride)
            if i < depth:
                backbone.add("relu")
        if f"{block}.downsample.0.weight" in tensors:
            shortcut = convolve(shortcut, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        backbone.add("add", end, shortcut)
        backbone.add("relu")

    convolve(backbone.last, "conv1", "bn1", 2)
    backbone.add("relu")
    backbone.add("pool")
    for stage in range(1, 5):
        blocks = (f"layer{stage}.{i}" for i in count())
        for i, block in enumerate(takewhile(lambda x: f"{x}.conv1.weight" in tensors, blocks)):
            add_block(block, 2 if stage > 1 and i == 0 else 1)
    backbone.add("average")
