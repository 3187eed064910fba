"""Fill in the params that were left open, and choose the backbone."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil

import numpy as np

from models.arrays import sample_rows
from models.errors import InputError
from models.families.conv.descent import LearningSchedule
from models.families.conv.request import LARGEST_USUAL_SIZE, ConvParams
from models.families.conv.sounds import sound_backbone, usual_rate_and_seconds
from models.networks.backbone import Backbone, plain_backbone, usual_filters
from models.networks.resnet import load_resnet
from models.tables.deep_images import Windows, shared_windows
from models.tables.images import depth_of, open_cell
from models.tasks.tabular.examples import Examples

_IMAGES_LOOKED_AT = 500
#: Few images need more epochs to get about this many steps.
_STEPS, _STEPS_FOR_SOUNDS, _STEPS_TO_FINE_TUNE = 600, 400, 100
_FEWEST_EPOCHS, _MOST_EPOCHS = 8, 60
_RATE, _RATE_OF_OUTPUT_LAYER, _RATE_TO_FINE_TUNE = 0.004, 0.01, 0.0005


def choose_backbone(examples: Examples, params: ConvParams) -> tuple[Backbone, ConvParams]:
    is_sound = examples.inputs.specs[0].type == "audio"
    return (_for_sounds if is_sound else _for_images)(examples, params)


def _for_sounds(examples: Examples, params: ConvParams) -> tuple[Backbone, ConvParams]:
    backbone, (rate, seconds) = sound_backbone(), usual_rate_and_seconds(examples.rows.objects[0])
    if (base := examples.base) is not None:
        backbone, rate = Backbone(**base.archive["weights"]), base.state["weights"]["sound"]["rate"]
    settled = {"sample_rate": params.sample_rate or rate, "seconds": params.seconds or seconds}
    return backbone, params.model_copy(update=settled)


def _for_images(examples: Examples, params: ConvParams) -> tuple[Backbone, ConvParams]:
    side, color = _size_and_color(examples.rows.objects[0])
    filters = None
    if examples.base is not None:
        backbone = Backbone(**examples.base.archive["weights"])
    elif params.base is not None:
        backbone = load_resnet(params.base)
        if params.color not in (None, backbone.color):
            raise InputError("invalid_base", "The base decides `color`. Leave it out.")
        # A ResNet divides the side by 32, so small images gain from being enlarged.
        # Fine-tuning pays for the size in every epoch, and so takes less.
        enlarged = max(64, (4 if params.fine_tune else 8) * side)
        backbone = replace(backbone, size=params.image_size or min(backbone.size, enlarged))
    else:
        size = params.image_size or min(max(side, 8), LARGEST_USUAL_SIZE)
        filters = params.filters or usual_filters(size)
        backbone = plain_backbone(size, color if params.color is None else params.color, filters)
    settled = {"image_size": backbone.size, "color": backbone.color, "filters": filters}
    return backbone, params.model_copy(update=settled)


def choose_windows(cells: Sequence[bytes]) -> Windows:
    """Every image counts, unless a sample shows only images of bytes."""
    some = sample_rows(np.arange(len(cells)), _IMAGES_LOOKED_AT, 0)
    is_needed = any(depth_of(cells[i]) for i in some.tolist())
    return shared_windows(filter(None, map(depth_of, cells))) if is_needed else {}


def _size_and_color(cells: Sequence[bytes]) -> tuple[int, bool]:
    """The usual longer side, and whether any image has colour."""
    sides, color = [], False
    for cell in cells[:: ceil(len(cells) / _IMAGES_LOOKED_AT)]:
        image = np.atleast_3d(np.asarray(open_cell(cell)))
        sides.append(max(image.shape[:2]))
        color = color or bool((image != image[..., :1]).any())
    return int(np.median(sides)), color


def usual_schedule(
    count: int, has_base: bool, fine_tune: bool, is_sound: bool = False
) -> LearningSchedule:
    batch_size = 64 if count >= 2_000 and not is_sound else 32
    steps = _STEPS_TO_FINE_TUNE if fine_tune else _STEPS_FOR_SOUNDS if is_sound else _STEPS
    epochs = ceil(steps / ceil(count / batch_size))
    rate = _RATE_TO_FINE_TUNE if fine_tune else _RATE_OF_OUTPUT_LAYER if has_base else _RATE
    return LearningSchedule(min(max(epochs, _FEWEST_EPOCHS), _MOST_EPOCHS), batch_size, rate)


def choose_schedule(count: int, params: ConvParams) -> LearningSchedule:
    usual = usual_schedule(count, params.base is not None, params.fine_tune, bool(params.seconds))
    return replace(usual, **params.model_dump(include=set(vars(usual)), exclude_none=True))
