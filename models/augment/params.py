"""What a user can ask of an augmentation."""

from typing import Literal

from pydantic import Field

from models.errors import InputError
from models.shapes import Strict
from models.tasks.requests import DatasetId

_ONLY_FOR = {
    "image": ("rotate", "zoom", "flip", "contrast", "grid"),
    "audio": ("background", "gain", "microphone", "speed"),
}


class Augment(Strict):
    """Random changes to each training image or sound, drawn anew in each epoch."""

    shift: float = Field(0, ge=0, le=0.5)
    """The most shift, as a share of an image's side or of a sound's length."""
    noise: float = Field(0, ge=0, le=1)
    """For images: the deviation of Gaussian noise, where white is 1. For sounds: the most
    amplitude of noise, where the sound's own is 1."""
    rotate: float = Field(0, ge=0, le=180)
    """For images: the most degrees, either way."""
    zoom: float = Field(0, ge=0, le=0.9)
    """For images: the most zoom in or out, as a share."""
    flip: Literal["horizontal", "vertical", "both"] | None = None
    contrast: float = Field(0, ge=0, le=1)
    """For images: the most change of contrast, as a share."""
    grid: float = Field(0, ge=0, le=0.25)
    """For images: how far the points of a 4 × 4 grid may move, as a share of the side."""
    background: DatasetId | None = None
    """For sounds: a dataset of recordings, which are mixed in as noise. `noise` then
    defaults to 0.5."""
    gain: float = Field(0, ge=0, le=60)
    """For sounds: the most change of volume, in decibels."""
    microphone: float = Field(0, ge=0, le=1)
    """For sounds: how poor a microphone may be, with a narrow and uneven band, and clipping."""
    speed: float = Field(0, ge=0, le=0.5)
    """For sounds: the most change of speed and pitch, as a share."""

    def check_for(self, cell_type: str, place: str) -> None:
        changed = self.model_dump(exclude_defaults=True)
        for other, names in _ONLY_FOR.items():
            if other != cell_type and (name := next((x for x in names if x in changed), None)):
                detail = f"`{place}.{name}` is for a column of the type {other}. Leave it out."
                raise InputError("invalid_request", detail)
