"""Train requests of the tabular tasks, and the checks that need only a dataset's profile."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from models.errors import InputError, quote
from models.shapes import Strict
from models.tables.cells import TAG_SEPARATOR
from models.tables.columns import ColumnProfile, Profile, is_named_as_id
from models.tasks.breakdown import Label
from models.tasks.params import Situation
from models.tasks.requests import TrainRequest, WeightedRequest
from models.tasks.tabular.goals import MonotoneParams, TargetParams

MOST_CLASSES = 1_000
Share = Annotated[float, Field(ge=0, le=1)]


class TabularRequest(TrainRequest):
    features: list[str] | None = Field(None, max_length=20_000)
    """The columns to learn from. Default: all but the target, ids and empty columns."""
    leave_out: list[str] = Field([], max_length=20_000)
    """Columns not to learn from, such as those that are not known when you predict."""
    takes_sides: ClassVar[bool] = True

    def target_names(self) -> list[str]:
        return []

    def reserved_names(self) -> list[str]:
        """Columns that are no features unless `features` names them."""
        return self.target_names()

    def offered_columns(self, profile: Profile) -> list[ColumnProfile]:
        """Those that may become features."""
        if self.features is not None:
            return [x for x in profile.select(self.features) if x.name not in self.target_names()]
        barred = {*self.reserved_names(), *self.leave_out}
        return [x for x in profile.columns if x.name not in barred]

    def weights_needed(self, profiles: Mapping[str, Profile]) -> int:
        return int(self.params.weights_needed(self.count_numbers(profiles["dataset"])))

    def count_numbers(self, profile: Profile) -> int:
        """How many features are quantities, and neither codes nor flags."""
        features = (x for column in self.offered_columns(profile) for x in column.fixed_features())
        numbers = sum(x.levels is None and not x.binary for x in features)
        return numbers + len(self.params.transforms)

    def situation(self, profiles: Mapping[str, Profile], task: str) -> Situation:
        profile = profiles["dataset"]
        columns, numbers = self.offered_columns(profile), self.count_numbers(profile)
        categories = [x for x in columns if x.type == "category"]
        # Tags are told from categories in the job, as a profile has only the commonest values.
        may_be_tags = any(
            x.distinct > len(x.top) or any(TAG_SEPARATOR in y.value for y in x.top)
            for x in categories
        )
        has_prose = any(x.type == "text" for x in columns)
        return replace(
            super().situation(profiles, task),
            has_target=bool(self.target_names()),
            has_numbers=numbers > 0,
            has_scaled=numbers > 0 or any(x.type == "boolean" for x in columns),
            has_categories=bool(categories) or any(map(is_named_as_id, columns)),
            has_text=may_be_tags or has_prose,
            has_prose=has_prose,
            has_images=any(x.type == "image" for x in columns),
        )

    def resolve_features(self, profile: Profile) -> None:
        self.resolve_split(profile)
        self.leave_out = [column.name for column in profile.select(self.leave_out)]
        if self.features is not None:
            self.features = [column.name for column in profile.select(self.features)]
            if both := sorted(set(self.features) & set(self.leave_out)):
                detail = f"Column {quote(both[0])} is in both `features` and `leave_out`."
                raise InputError("invalid_features", detail)
            if fonts := [x.name for x in profile.select(self.features) if x.type == "font"]:
                detail = f"Column {quote(fonts[0])} holds fonts, which no model learns from."
                raise InputError("invalid_features", detail)
        operands = []
        for transform in self.params.transforms:
            operands += (columns := profile.select(transform.columns))
            transform.columns = [column.name for column in columns]
        for column in operands:
            if column.type != "number":
                raise InputError(
                    "invalid_transform",
                    f"Transforms take numbers, and {quote(column.name)} is a {column.type}.",
                )
        for name in self.target_names():
            if name in (self.features or ()) or any(name == column.name for column in operands):
                raise InputError(
                    "target_as_feature", f"The target {quote(name)} cannot also be a feature."
                )


class SupervisedRequest(TabularRequest, WeightedRequest):
    target: str
    """The column to predict."""
    task: str | None

    def target_names(self) -> list[str]:
        return [self.target]

    def reserved_names(self) -> list[str]:
        return [*self.target_names(), *filter(None, [self.weight])]

    def resolve_features(self, profile: Profile) -> None:
        self.resolve_weight(profile)
        super().resolve_features(profile)
        if isinstance(params := self.params, MonotoneParams):
            params.resolve_monotone(profile, self.offered_columns(profile), self.params.transforms)

    def resolve(self, profiles: Mapping[str, Profile], task: str | None) -> str:
        profile = profiles["dataset"]
        column = profile.column(self.target)
        self.target = column.name
        self.resolve_features(profile)
        present = profile.rows - column.missing
        if not present:
            raise InputError("invalid_target", f"The target {quote(column.name)} is empty.")
        chosen = self.choose_task(column, present, task)
        if chosen == "regression":
            _check_numeric(column)
            if isinstance(self.params, TargetParams):
                self.params.check_target(column)
        else:
            _check_classes(column, present)
        return chosen

    def choose_task(self, column: ColumnProfile, present: int, task: str | None) -> str:
        return str(self.task)


class RegressionRequest(SupervisedRequest):
    task: Literal["regression"] = "regression"


class MinimumPrecision(Strict):
    min_precision: Share


class MinimumRecall(Strict):
    min_recall: Share


class ErrorCosts(Strict):
    false_positive: float = Field(ge=0, le=1e12)
    false_negative: float = Field(ge=0, le=1e12)

    @model_validator(mode="after")
    def _costs_something(self) -> Self:
        if not self.false_positive + self.false_negative:
            raise ValueError("one of the two errors must cost something")
        return self


class LowestCost(Strict):
    cost: ErrorCosts


class _BinaryOptions(SupervisedRequest):
    positive: Label | None = None
    """Of two classes, the one looked for. Default: yes, true or 1, otherwise the rarer."""
    threshold: Share | Literal["best_f1"] | MinimumPrecision | MinimumRecall | LowestCost = 0.5
    """The probability from which a row is positive, or a rule applied on validation rows."""

    @field_validator("threshold", mode="before")
    @classmethod
    def _validate_named_rule(cls, given: object) -> object:
        """So that a fault is reported for the rule that was meant, and not for each."""
        rules = MinimumPrecision, MinimumRecall, LowestCost
        meant = (x for x in rules if isinstance(given, dict) and given.keys() & x.model_fields)
        return next((rule.model_validate(given) for rule in meant), given)


class ClassificationRequest(_BinaryOptions):
    task: Literal["classification"] = "classification"


class EitherRequest(_BinaryOptions):
    task: Literal["regression", "classification"] | None = None
    """Default: the model's own. Else classification, unless the target is a number that is
    fractional or has over 10 values."""

    def choose_task(self, column: ColumnProfile, present: int, task: str | None) -> str:
        binary_options = self.positive is not None or self.threshold != 0.5
        if self.task == "regression" and binary_options:
            raise InputError("invalid_request", "`positive` and `threshold` are for two classes.")
        if self.task is not None:
            return self.task
        few = column.whole and 2 <= column.distinct <= min(10, present / 2)
        if column.type != "number" or binary_options or task == "classification":
            self.task = "classification"
        elif not few or task == "regression":
            self.task = "regression"
        elif column.distinct == 2:
            self.task = "classification"
        # A guess stays out of the request, so that the report can say that it was one.
        return self.task or "classification"

    def warnings(self, task: str) -> list[str]:
        warning = (
            f"The target {quote(self.target)} has 10 whole values or fewer, so they were taken for "
            'classes. If it is a quantity, train again with `"task": "regression"`, and with '
            '`"promote": true` and `"force": true` to replace this version.'
        )
        return [warning] if self.task is None and task == "classification" else []


class SeveralTargetsRequest(EitherRequest):
    target: str | list[str]  # type: ignore[assignment]
    """The column to predict, or a list of yes-or-no columns that can hold together."""

    def target_names(self) -> list[str]:
        return [self.target] if isinstance(self.target, str) else self.target

    def resolve(self, profiles: Mapping[str, Profile], task: str | None) -> str:
        if isinstance(self.target, str):
            return super().resolve(profiles, task)
        columns = {column.name: column for column in profiles["dataset"].select(self.target)}
        if not 1 <= len(columns) <= MOST_CLASSES or self.task == "regression":
            raise InputError(
                "invalid_target", f"A list of targets names 1 to {MOST_CLASSES} labels."
            )
        for name, column in columns.items():
            if not column.is_yes_or_no:
                raise InputError(
                    "invalid_target",
                    f"Each of several targets is yes or no, and {quote(name)} is not.",
                )
        self.target = list(columns)
        self.resolve_features(profiles["dataset"])
        return "multilabel"


def _check_numeric(column: ColumnProfile) -> None:
    if column.type not in ("number", "boolean"):
        raise InputError(
            "invalid_target",
            f"Regression needs a numeric target, and {quote(column.name)} is a {column.type}. "
            "To predict a label, train a classifier such as logistic or xgboost.",
        )


def _check_classes(column: ColumnProfile, present: int) -> None:
    name = quote(column.name)
    if column.type == "datetime" or column.kind.cell is bytes:
        raise InputError("invalid_target", f"The target {name} is a {column.type}, not a label.")
    if column.distinct > MOST_CLASSES or (present >= 30 and column.distinct > present / 2):
        raise InputError(
            "too_many_classes",
            f"The target {name} has {column.distinct:,} values in {present:,} rows. Classification "
            f"takes up to {MOST_CLASSES:,} classes that repeat. "
            'For a quantity, set `"task": "regression"`.',
        )
    # A label such as NA counts as missing in the profile, and yet is a class.
    if column.distinct < 2 and not column.missing and column.distinct < present:
        raise InputError("one_class", f"The target {name} has one value. Two classes are needed.")
