"""The request for synthetic images."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from models.errors import InputError, LimitError, quote
from models.tables.columns import Profile
from models.tasks.requests import DatasetId, JobRequest

_MOST_IMAGES, _MOST_LABELS = 1_000_000, 1_000
#: A larger file would be saved anew on its way in, and lose its mark.
MOST_PIXELS = 128 * 128
LONGEST_LABEL = 40
_Label = Annotated[
    str,
    StringConstraints(strip_whitespace=True, pattern=rf"^[^\x00-\x1f]{{1,{LONGEST_LABEL}}}$"),
]


class SyntheticRequest(JobRequest):
    fonts: DatasetId
    """A dataset of fonts: an uploaded font file, or a zip of them."""
    labels: list[_Label] | None = Field(None, min_length=1, max_length=_MOST_LABELS)
    """The characters or words to draw. Default: the classes of `append_to`."""
    per_label: int = Field(1_000, ge=1, le=_MOST_IMAGES)
    append_to: DatasetId | None = None
    """A dataset of real images. The result has its rows first, and its look is the default."""
    target: str = "label"
    """The column of the labels."""
    height: int | None = Field(None, ge=8, le=128)
    """Default: 32."""
    width: int | None = Field(None, ge=8, le=256)
    """Default: the height, or more for words."""
    ink: Literal["dark", "light", "both"] | None = None
    """Against the background. Default: both."""
    color: bool | None = None
    """Default: grey."""
    contrast: float = Field(0.6, ge=0, le=0.9)
    """The share of the contrast that an image may lose."""
    blur: float = Field(0.5, ge=0, le=1)
    distortion: float = Field(0.6, ge=0, le=1)
    """Of size, place, slant, rotation, stroke and shape."""
    noise: float = Field(0.04, ge=0, le=0.5)
    """The most deviation of Gaussian noise, where white is 1."""
    seed: int = Field(0, ge=0, lt=2**31)

    @model_validator(mode="after")
    def _can_be_drawn(self) -> Self:
        if self.labels is None and self.append_to is None:
            raise ValueError("give `labels`, or `append_to` for a dataset that has them")
        if (self.height or 1) * (self.width or 1) > MOST_PIXELS:
            raise ValueError(f"an image has at most {MOST_PIXELS:,} pixels")
        return self

    def dataset_ids(self) -> dict[str, str]:
        return {"fonts": self.fonts} | ({"append_to": self.append_to} if self.append_to else {})

    def resolve(self, profiles: Mapping[str, Profile]) -> None:
        profiles["fonts"].file_column(["font"])
        count = len(self.labels or ())
        if real := profiles.get("append_to"):
            real.file_column(["image"])
            self.target = (column := real.column(self.target)).name
            count = count or column.distinct
            if column.kind.cell is bytes or not 0 < count <= _MOST_LABELS:
                detail = f"{quote(self.target)} is no column of up to {_MOST_LABELS:,} labels."
                raise InputError("invalid_target", detail)
        elif self.target.strip().casefold() in ("", "image"):
            raise InputError("invalid_target", "The labels need a column of their own.")
        if count * self.per_label > _MOST_IMAGES:
            detail = f"That makes {count * self.per_label:,} images, and the limit is"
            raise LimitError("too_many_rows", f"{detail} {_MOST_IMAGES:,}. Lower `per_label`.")
