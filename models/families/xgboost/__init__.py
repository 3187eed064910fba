"""Gradient-boosted trees, trained by XGBoost and served by the shared tree engine."""

from typing import TypedDict

from pydantic import Field, field_validator

from models.families.tree import serving
from models.families.tree.serving import BoosterWeights
from models.family import Family, ParamRange, TableFamily
from models.features.params import ClassWeight, TargetMeansParams
from models.tasks.params import Situation, unless
from models.tasks.tabular.classification import CLASSIFICATION
from models.tasks.tabular.goals import LossParams, MonotoneParams
from models.tasks.tabular.regression import REGRESSION
from models.tasks.tabular.requests import EitherRequest

#: XGBoost works in single precision, and refuses a number between 0 and about this.
SMALLEST_NUMBER = 1e-37


class XgboostParams(TargetMeansParams, LossParams, MonotoneParams):
    n_estimators: int | None = Field(None, ge=1, le=20_000)
    """The most rounds. Default: 1,000 with early stopping, and otherwise 100."""
    max_depth: int | None = Field(None, ge=1, le=24)
    """Default: 6, or on small tables chosen on validation."""
    learning_rate: float | None = Field(None, gt=0, le=1)
    """Default: 0.06 to 0.12 on small tables and 0.2 on larger ones,
    or 0.3 without early stopping."""
    early_stopping_rounds: int | None = Field(20, ge=1, le=20_000)
    """Stop after this many rounds without a better validation loss. Null turns it off."""
    min_child_weight: float | None = Field(None, ge=0, le=1e9)
    """Default: 1, and less under 30 rows or for many classes."""
    subsample: float | None = Field(None, gt=0, le=1)
    """Default: 1, and less with early stopping."""
    colsample_bytree: float = Field(1.0, gt=0, le=1)
    colsample_bynode: float | None = Field(None, gt=0, le=1)
    """Default: 1, and less with early stopping."""
    reg_lambda: float | None = Field(None, ge=0, le=1e9)
    """Default: 1, or for many classes chosen on validation."""
    reg_alpha: float = Field(0.0, ge=0, le=1e9)
    gamma: float = Field(0.0, ge=0, le=1e18)
    max_bin: int = Field(256, ge=2, le=4_096)
    max_leaves: int = Field(0, ge=0, le=65_536)
    """Above 0, a tree grows by its best split first, up to this many leaves."""
    max_cat_to_onehot: int = Field(4, ge=1, le=100_000)
    """A category with fewer values than this is split one value against the rest."""
    class_weight: ClassWeight = None

    @field_validator("*")
    @classmethod
    def _fits_single_precision(cls, value: object) -> object:
        numbers = value.values() if isinstance(value, dict) else [value]
        if any(isinstance(x, float) and 0 < x < SMALLEST_NUMBER for x in numbers):
            raise ValueError(f"a number above 0 must be at least {SMALLEST_NUMBER:g} for XGBoost")
        return value

    def unused(self, case: Situation) -> dict[str, str]:
        # Null turns it off, and is what a version's params have.
        stops = case.has_validation or self.early_stopping_rounds is None
        return (
            super().unused(case)
            | unless(stops, "without validation rows", "early_stopping_rounds")
            | unless(case.has_categories, "without a column of categories", "max_cat_to_onehot")
        )


class XgboostDetails(TypedDict, total=False):
    validation_history: list[float]


FAMILY: TableFamily[XgboostParams, BoosterWeights] = Family(
    name="xgboost",
    summary="Gradient-boosted trees",
    request=EitherRequest.with_params(XgboostParams),
    tasks=(REGRESSION, CLASSIFICATION),
    load=serving.load_booster,
    details=XgboostDetails,
    param_ranges=(
        ParamRange("max_depth", (1, 2, 4, 6, 10), "Deeper trees follow finer interactions."),
        ParamRange(
            "n_estimators", (10, 30, 100, 300), "Each further round fits the training rows closer."
        ),
    ),
    explainer=serving.explain_booster,
    distributed=True,
    transforms_target="chosen",
    libraries=("xgboost",),
)
