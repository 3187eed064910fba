"""The train request of `conv`, and what can be checked before its job starts."""

import re
from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from models.augment.params import Augment
from models.errors import InputError, quote
from models.features.params import ClassWeight, NetworkName
from models.networks.embedders import Kind
from models.tables.columns import Profile
from models.tables.images import LONGEST_SIDE
from models.tables.sounds import HIGHEST_RATE
from models.tasks.params import Params, Situation, unless
from models.tasks.reports import Report
from models.tasks.tabular.requests import SeveralTargetsRequest

_VERSION = re.compile(r"([\w-]+):([\w-]+)", re.ASCII)
LARGEST_USUAL_SIZE = 64
_Width = Annotated[int, Field(ge=1, le=1_024)]


class ConvParams(Params):
    #: Images have no derived columns.
    transforms: ClassVar[tuple[()]] = ()

    image_size: int | None = Field(None, ge=8, le=LONGEST_SIDE)
    """Images are stretched to a square of this side. Default: their own, up to 64."""
    color: bool | None = None
    """False learns from grey. Default: whether the images have colour."""
    filters: list[_Width] | None = Field(None, min_length=1, max_length=8)
    """The width of each stage. A stage halves the image's side. Default: by `image_size`."""
    sample_rate: int | None = Field(None, ge=4_000, le=HIGHEST_RATE)
    """Sounds are resampled to this. Default: nearly the lowest that they have."""
    seconds: float | None = Field(None, ge=0.1, le=60)
    """Training takes a piece of this length from each sound. Default: enough for 95% of them, up
    to 10. A prediction hears the whole."""
    epochs: int | None = Field(None, ge=1, le=10_000)
    """The length of the schedule. Default: 8, and up to 60 for few images."""
    stop_after: int | None = Field(None, ge=1, le=10_000)
    """The epoch whose weights are kept. Without `epochs` it is chosen on validation."""
    batch_size: int | None = Field(None, ge=2, le=1_024)
    """Default: 64, or 32 under 2,000 images."""
    learning_rate: float | None = Field(None, gt=0, le=1)
    """The peak of a one-cycle schedule for Adam. Default: by what is trained."""
    dropout: float = Field(0.3, ge=0, le=0.9)
    """Before the output layer."""
    l2: float = Field(1e-4, ge=0, le=1e3)
    """The loss gains l2 / 2 times the sum of squared weights. A base's weights are exempt."""
    augment: Augment = Augment()
    class_weight: ClassWeight = None
    base: NetworkName | None = None
    """A `conv` version such as `model:3`, or a pretrained backbone that the operator allows."""
    fine_tune: bool = False
    """With `base`: train all layers, and not only the new output layer."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.base is None and self.fine_tune:
            raise ValueError("`fine_tune` needs a `base`")
        if self.base is not None and self.filters is not None:
            raise ValueError("a `base` brings its own layers, so leave `filters` out")
        if self.stop_after is not None and self.stop_after > (self.epochs or 0):
            raise ValueError("`stop_after` needs `epochs` of at least as many")
        return self

    def unused(self, case: Situation) -> dict[str, str]:
        return (
            super().unused(case)
            | unless(self.base, "without a `base`", "fine_tune")
            | unless(case.has_images, "on sounds", "image_size", "color", "filters")
            | unless(not case.has_images, "on images", "sample_rate", "seconds")
        )

    def pretrained(self) -> list[tuple[Kind, str | None]]:
        return [] if self.base is None or _VERSION.fullmatch(self.base) else [("image", self.base)]


class ConvRequest(SeveralTargetsRequest):
    target: str | list[str] = "label"
    """The column of classes, or a list of yes-or-no columns that can hold together."""
    task: Literal["classification"] = "classification"
    features: list[str] | None = Field(None, min_length=1, max_length=1)
    """The column of images or sounds, where the dataset has several."""
    params: ConvParams = ConvParams()

    def resolve(self, profiles: Mapping[str, Profile], task: str | None) -> str:
        named = self.features[0] if self.features else None
        column = profiles["dataset"].file_column(["image", "audio"], named, "`features`")
        if column.missing:
            detail = f"{column.missing} row(s) have no {column.type} file. Leave them out."
            raise InputError("invalid_features", detail)
        self.params.augment.check_for(column.type, "params.augment")
        if column.type == "audio" and self.params.pretrained():
            detail = "The base for sounds is a `conv` version of sounds, such as 'model:3'."
            raise InputError("invalid_base", detail)
        if "background" in profiles:
            profiles["background"].file_column(["audio"])
        self.features = [column.name]
        return super().resolve(profiles, task)

    def dataset_ids(self) -> dict[str, str]:
        background = self.params.augment.background
        return super().dataset_ids() | ({"background": background} if background else {})

    def resolve_features(self, profile: Profile) -> None:
        self.resolve_split(profile)

    def weights_needed(self, profiles: Mapping[str, Profile]) -> int:
        if (filters := self.params.filters) is None:
            return 0
        side = -(-(self.params.image_size or LARGEST_USUAL_SIZE) // 2 ** len(filters))
        target = self.target
        profile = profiles["dataset"]
        outputs = profile.column(target).distinct if isinstance(target, str) else len(target)
        stages = zip([3, *filters], filters, strict=False)
        return int(sum(9 * (a + b) * b for a, b in stages) + side**2 * filters[-1] * outputs)

    def base_version(self) -> tuple[str, str] | None:
        match = _VERSION.fullmatch(self.params.base or "")
        return (match[1], match[2]) if match else None

    def check_base(self, family: str, number: int, report: Report, profile: Profile) -> None:
        name = f"{str(self.params.base).partition(':')[0]}:{number}"
        if family != "conv":
            raise InputError("invalid_base", f"The base {quote(name)} is {family}, and not conv.")
        (theirs,), ours = report.inputs, profile.column(str(self.features and self.features[0]))
        if (theirs.name, theirs.type) != (ours.name, ours.type):
            detail = f"The base {quote(name)} takes {theirs.type} files, as {quote(theirs.name)}."
            raise InputError("invalid_base", detail)
        for param in ("image_size", "color", "sample_rate"):
            if getattr(self.params, param) not in (None, fixed := report.params.get(param)):
                raise InputError(
                    "invalid_base",
                    f"The base {quote(name)} has `{param}` {str(fixed).lower()}. Leave it out.",
                )
        self.params = self.params.model_copy(update={"base": name})
