"""The params and the train request of a network, and what can be checked before the fit."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from models.errors import InputError, quote, quote_all
from models.families.neural.architecture import MOST_UNITS, Activation, Architecture, Conv1d, Dense
from models.features.params import ClassWeight, ScaledParams
from models.tables.columns import ColumnProfile, Input, Names, Profile
from models.tasks.params import Situation, unless
from models.tasks.reports import Report
from models.tasks.tabular.goals import TargetParams
from models.tasks.tabular.requests import SeveralTargetsRequest

Units = Annotated[int, Field(ge=1, le=MOST_UNITS)]
LARGEST_DEFAULT_BATCH = 128


class NeuralParams(ScaledParams, TargetParams):
    layers: list[Units | Dense | Conv1d] = Field([128, 64], max_length=32)
    """The hidden layers. A number is a dense layer of so many units."""
    activation: Activation = "relu"
    """Of the hidden layers."""
    output_activation: Literal["linear", "relu", "sigmoid"] = "linear"
    """For regression: relu keeps answers at 0 or more, and sigmoid within the training range."""
    l2: float | None = Field(None, ge=0, le=1e9)
    """λ in the penalty λ Σw² / 2m, for m rows. Default: chosen on validation."""
    dropout: float = Field(0.0, ge=0, le=0.95)
    """The share of each hidden layer's outputs that a training step leaves out."""
    optimizer: Literal["adam", "sgd"] = "adam"
    learning_rate: float | None = Field(None, gt=0, le=100)
    """Default: 0.003 for Adam and 0.03 for SGD."""
    batch_size: int | None = Field(None, ge=1, le=65_536)
    """Default: 32 to 128, by the number of rows."""
    epochs: int | None = Field(None, ge=1, le=20_000)
    """The most passes over the rows. Default: by the number of rows."""
    early_stopping: bool = True
    """Keep the epoch with the lowest validation loss."""
    patience: int | None = Field(None, ge=1, le=20_000)
    """Stop after this many epochs without a better one. Default: 10, or more on small tables."""
    averaging: bool = True
    """Serve a running mean of the latest weights, which is steadier than the last step's."""
    class_weight: ClassWeight = None
    base: str | None = Field(None, pattern=r"^[A-Za-z0-9_-]{1,100}(:[A-Za-z0-9_-]{1,100})?$")
    """A neural version to start from, as `model:3` or `model:alias`. It gets a new output layer."""
    fine_tune: bool = False
    """With `base`: train all layers, and not only the new one."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        slides = [isinstance(layer, Conv1d) for layer in self.layers]
        if slides != sorted(slides, reverse=True):
            raise ValueError("conv1d layers come before dense ones")
        if self.fine_tune and self.base is None:
            raise ValueError("fine_tune needs a base")
        if self.target_transform == "log" and self.output_activation == "relu":
            raise ValueError("a log target is never negative, so leave output_activation out")
        return self

    def unused(self, case: Situation) -> dict[str, str]:
        inherits = any(isinstance(x, int) or x.activation is None for x in self.layers)
        stops = self.early_stopping and case.has_validation
        numeric = case.task == "regression"
        logits = "outside regression: a sigmoid or softmax turns logits into probabilities"
        return (
            super().unused(case)
            | unless(self.base, "without a `base`", "fine_tune")
            | unless(self.layers, "without hidden layers", "dropout")
            | unless(inherits, "without a hidden layer that takes it", "activation")
            | unless(stops, "without early stopping on validation rows", "patience")
            | unless(numeric, logits, "output_activation")
        )

    def architecture(self, width: int, numbers: int, outputs: int) -> Architecture:
        given = (Dense(units=x) if isinstance(x, int) else x for x in self.layers)
        usual = {"activation": self.activation}
        hidden = [x if x.activation else x.model_copy(update=usual) for x in given]
        output = Dense(units=outputs, activation=self.output_activation)
        slides = any(isinstance(layer, Conv1d) for layer in hidden)
        return Architecture((*hidden, output), width, numbers if slides else 0)

    def weights_needed(self, numbers: int, others: int = 0, outputs: int = 1) -> int:
        architecture = self.architecture(numbers + others, numbers, outputs)
        batch = self.batch_size or LARGEST_DEFAULT_BATCH
        return architecture.weight_count() + batch * architecture.row_cells()


#: What gives a base's weights their meaning.
_FIXED_BY_BASE = ("layers", "activation", *ScaledParams.model_fields)


class NeuralRequest(SeveralTargetsRequest):
    params: NeuralParams = NeuralParams()

    def weights_needed(self, profiles: Mapping[str, Profile]) -> int:
        profile, params, targets = profiles["dataset"], self.params, self.target_names()
        columns = self.offered_columns(profile)
        others = sum(_width(x, params) for x in columns if x.type != "number")
        one_of_many = self.task != "regression" and len(targets) == 1
        return params.weights_needed(
            sum(column.type == "number" for column in columns),
            others + len(params.transforms),
            max(1, profile.column(targets[0]).distinct) if one_of_many else len(targets),
        )

    def base_version(self) -> tuple[str, str] | None:
        if self.params.base is None:
            return None
        model, _, version = self.params.base.partition(":")
        return model, version or "live"

    def check_base(self, family: str, number: int, report: Report, profile: Profile) -> None:
        name = f"{str(self.params.base).partition(':')[0]}:{number}"

        def refusal(reason: str) -> InputError:
            return InputError("invalid_base", f"The base {quote(name)} {reason}")

        if family != "neural":
            raise refusal(f"is of the family {family}. Name a neural version.")
        theirs = NeuralParams(**report.params)
        fixed = {field: getattr(theirs, field) for field in _FIXED_BY_BASE}
        for field, value in fixed.items():
            if field in self.params.model_fields_set and getattr(self.params, field) != value:
                raise refusal(f"has other `{field}`, which it keeps. Leave `params.{field}` out.")

        columns = {column.name: column for column in profile.columns}
        known = Names(list(columns))
        if absent := [spec.name for spec in report.inputs if known.find(spec.name) is None]:
            raise refusal(f"needs {quote_all(absent, 30)}, which the table lacks.")
        needed = [columns[known.require(spec.name)] for spec in report.inputs]
        for spec, column in zip(report.inputs, needed, strict=True):
            if column.name in self.target_names():
                raise refusal(f"takes {quote(column.name)} as an input. Choose another target.")
            if column.missing < profile.rows and not _can_read(spec, column):
                raise refusal(
                    f"takes {quote(spec.name)} as a {spec.type}, and the table has a "
                    f"{column.type}. Correct the column, or set its type at upload."
                )
        if self.features is not None and set(self.features) != {x.name for x in needed}:
            raise refusal("keeps its own inputs. Leave `features` out.")
        self.params = self.params.model_copy(update=fixed | {"base": name})


def _width(column: ColumnProfile, params: NeuralParams) -> int:
    if column.type == "category":
        return min(column.distinct, params.max_categories)
    if column.type == "text":
        return params.max_terms * 6 // 5 + params.max_dimensions * params.uses_encoder
    return sum(1 + len(x.levels or ()) for x in column.fixed_features()) or params.max_dimensions


def _can_read(spec: Input, column: ColumnProfile) -> bool:
    if spec.type in ("category", "text"):
        return column.kind.cell is not bytes
    return column.is_yes_or_no if spec.type == "boolean" else column.type == spec.type
