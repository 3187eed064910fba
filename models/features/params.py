"""The params that every table family shares."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from models.networks.embedders import Kind
from models.shapes import Strict
from models.tasks.params import Params, Situation, unless

NetworkName = Annotated[str, Field(pattern=r"^[^\x00]{1,500}$")]
Fraction = Annotated[float, Field(gt=0, lt=1)]
ClassWeight = Annotated[
    Literal["balanced"] | dict[str, Annotated[float, Field(gt=0, le=1e6)]] | None,
    Field(description="A weight per label, or `balanced` to give every class the same total."),
]


class Transform(Strict):
    """A new feature computed from number columns."""

    op: Literal["log", "log1p", "power", "product", "ratio"]
    columns: list[str] = Field(min_length=1, max_length=8)
    exponent: float | None = Field(None, ge=-10, le=10)
    """For `power`."""

    @model_validator(mode="after")
    def _fits_its_op(self) -> Self:
        fewest, most = {"product": (2, 8), "ratio": (2, 2)}.get(self.op, (1, 1))
        if not fewest <= len(self.columns) <= most:
            wanted = f"{fewest} or more" if most > fewest else str(fewest)
            raise ValueError(f"{self.op} takes {wanted} column(s)")
        if (self.op == "power") != (self.exponent is not None):
            raise ValueError("power needs an exponent, and no other op takes one")
        return self

    @property
    def name(self) -> str:
        if self.op == "power":
            return f"{self.columns[0]}^{self.exponent:g}"
        if self.op in ("product", "ratio"):
            return ("*" if self.op == "product" else "/").join(self.columns)
        return f"{self.op}({self.columns[0]})"


class TextParams(Params):
    text: Literal["ngrams", "pretrained", "both"] | None = None
    """A text becomes its words and their n-grams, a pretrained encoder's vector, or both.
    Default: `ngrams`, or `both` with an `encoder`. `auto` tries them."""
    encoder: NetworkName | None = None
    """One that the operator allows. Default: the first, or for other languages than English
    the first multilingual one."""

    @property
    def uses_encoder(self) -> bool:
        return self.text != "ngrams" and bool(self.text or self.encoder)

    def unused(self, case: Situation) -> dict[str, str]:
        return (
            super().unused(case)
            | unless(self.text != "ngrams", "with n-grams alone", "encoder")
            | unless(case.has_prose, "without a column of text", "text", "encoder")
        )

    def pretrained(self) -> list[tuple[Kind, str | None]]:
        return [("text", self.encoder)] if self.uses_encoder else []


class FeatureParams(TextParams):
    #: Whether a pretrained network's vector counts only by its distance from those in training.
    measures_novelty: ClassVar[bool] = False

    transforms: list[Transform] = Field([], max_length=200)
    """Features to add. To use one in place of its column, leave the column out of `features`."""
    max_categories: int = Field(500, ge=1, le=10_000)
    """The commonest values of a category that are kept. Rarer ones count as missing."""
    max_terms: int = Field(1_000, ge=1, le=200_000)
    """The commonest words or tags of a text column that are kept. Pairs of words and runs of
    letters fill the room that they leave, or add a fifth."""
    image_base: NetworkName | None = None
    """The pretrained network through which images count. Default: the first that is allowed."""
    max_dimensions: int = Field(48, ge=1, le=4_096)
    """The principal components of a pretrained network's vectors that are kept."""

    def unused(self, case: Situation) -> dict[str, str]:
        return (
            super().unused(case)
            | unless(case.has_categories, "without a column of categories", "max_categories")
            | unless(case.has_text, "without a column of text or tags", "max_terms")
            | unless(case.has_images, "without a column of images", "image_base")
            | unless(case.has_prose or case.has_images, "without text or images", "max_dimensions")
        )

    def pretrained(self) -> list[tuple[Kind, str | None]]:
        found = super().pretrained()
        return [*found, ("image", self.image_base)] if self.image_base else found

    def weights_needed(self, numbers: int) -> int:
        """Roughly how many weights these params ask for, given so many number columns."""
        return 0


class TargetMeansParams(FeatureParams):
    target_means_from: int | None = Field(9, ge=2, le=100_000)
    """A category with this many values is replaced by the mean target of each. Null for none."""

    def unused(self, case: Situation) -> dict[str, str]:
        # A version from a cluster has it null.
        is_used = case.has_categories or self.target_means_from is None
        why = "without a column of categories"
        return super().unused(case) | unless(is_used, why, "target_means_from")


class ScaledParams(FeatureParams):
    scaling: Literal["zscore", "mean", "max", "none"] = "zscore"
    """(x - mean) / deviation, (x - mean) / range, x / largest magnitude, or x."""
    max_dimensions: int = Field(512, ge=1, le=4_096)
    """The principal components of a pretrained network's vectors that are kept."""

    def unused(self, case: Situation) -> dict[str, str]:
        return super().unused(case) | unless(case.has_scaled, "without a number", "scaling")
