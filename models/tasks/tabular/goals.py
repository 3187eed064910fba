"""Params that say what the user wants of a prediction. A family takes those that it can honour."""

from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, model_validator

from models.errors import InputError, quote
from models.tasks.params import Params, Situation, unless

if TYPE_CHECKING:
    from models.features.params import Transform
    from models.tables.columns import ColumnProfile, Profile

Loss = Literal["squared", "absolute", "poisson", "tweedie"]
LOSS_METRICS: dict[Loss, Literal["rmse", "mae", "poisson_deviance", "tweedie_deviance"]] = {
    "squared": "rmse",
    "absolute": "mae",
    "poisson": "poisson_deviance",
    "tweedie": "tweedie_deviance",
}
_NOT_NUMERIC = "without a numeric target"


class TargetParams(Params):
    target_transform: Literal["log", "none"] | None = None
    """`log` learns the target's logarithm, and answers in its own units. Default: none, but
    `xgboost` and `auto` choose on validation."""

    def unused(self, case: Situation) -> dict[str, str]:
        is_used = case.task == "regression" or self.target_transform == "none"
        return super().unused(case) | unless(is_used, _NOT_NUMERIC, "target_transform")

    def check_target(self, column: ColumnProfile) -> None:
        if self.target_transform == "log":
            _refuse_negative(column, "A log target")


class LossParams(TargetParams):
    loss: Loss = "squared"
    """`absolute` aims at the median, `poisson` suits counts, and `tweedie` amounts that are
    often 0."""
    tweedie_power: float = Field(1.5, gt=1, lt=2)
    """The variance grows with this power of the mean."""

    @model_validator(mode="after")
    def _takes_one_logarithm(self) -> Self:
        if self.has_log_link and self.target_transform == "log":
            raise ValueError(f"the {self.loss} loss has a log link, so leave target_transform out")
        return self

    @property
    def power(self) -> float | None:
        """Of the deviance, where the loss is one."""
        return {"poisson": 1.0, "tweedie": self.tweedie_power}.get(self.loss)

    @property
    def has_log_link(self) -> bool:
        return self.power is not None

    def unused(self, case: Situation) -> dict[str, str]:
        return (
            super().unused(case)
            | unless(self.loss == "tweedie", "with another loss", "tweedie_power")
            | unless(case.task == "regression", _NOT_NUMERIC, "loss", "tweedie_power")
        )

    def check_target(self, column: ColumnProfile) -> None:
        super().check_target(column)
        if self.has_log_link:
            _refuse_negative(column, f"The {self.loss} loss")


def _refuse_negative(column: ColumnProfile, what: str) -> None:
    if (lowest := float(column.min or 0)) < 0:
        detail = (
            f"{what} takes no negative value, and {quote(column.name)} goes down to {lowest:g}."
        )
        raise InputError("invalid_target", f"{detail} Leave that param out.")
    if column.type == "number" and not column.max:
        raise InputError("invalid_target", f"{what} needs a {quote(column.name)} above 0.")


class MonotoneParams(Params):
    monotone: dict[str, Literal[-1, 0, 1]] = Field({}, max_length=20_000)
    """By column: 1 where the prediction may never fall as the column grows, and -1 where it may
    never rise. For two classes that is the positive one's probability."""

    def resolve_monotone(
        self, profile: Profile, offered: list[ColumnProfile], transforms: list[Transform]
    ) -> None:
        """Respell the columns as the data does."""
        named = [(profile.column(name), sign) for name, sign in self.monotone.items()]
        self.monotone = {column.name: sign for column, sign in named if sign}
        features = {x.name for x in offered}
        transformed = {name for step in transforms for name in step.columns}
        for column in (column for column, sign in named if sign):
            if column.name not in features:
                raise refuse_monotone(column.name, "is no feature")
            if column.type not in ("number", "boolean"):
                raise refuse_monotone(column.name, f"is a {column.type}, and not a number")
            if column.name in transformed:
                raise refuse_monotone(column.name, "feeds a transform, which could undo the order")


def refuse_monotone(column: str, reason: str) -> InputError:
    return InputError(
        "invalid_request", f"`params.monotone` names {quote(column)}, which {reason}."
    )
