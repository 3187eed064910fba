"""The params that every table family shares."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from models.shapes import Strict
from models.tasks.params import Params, Situation, unless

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


class FeatureParams(Params):
    transforms: list[Transform] = Field([], max_length=200)
    """Features to add. To use one in place of its column, leave the column out of `features`."""
    max_categories: int = Field(500, ge=1, le=10_000)
    """The commonest values of a category that are kept. Rarer ones count as missing."""
    max_terms: int = Field(1_000, ge=1, le=200_000)
    """The commonest words or tags of a text column that are kept."""

    def unused(self, case: Situation) -> dict[str, str]:
        return (
            super().unused(case)
            | unless(case.has_categories, "without a column of categories", "max_categories")
            | unless(case.has_text, "without a column of text or tags", "max_terms")
        )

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

    def unused(self, case: Situation) -> dict[str, str]:
        return super().unused(case) | unless(case.has_scaled, "without a number", "scaling")
