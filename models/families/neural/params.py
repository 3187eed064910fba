"""The params of a network."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from models.families.neural.architecture import MOST_UNITS, Activation, Architecture, Conv1d, Dense
from models.families.params import ClassWeight
from models.features.params import ScaledParams

Units = Annotated[int, Field(ge=1, le=MOST_UNITS)]
LARGEST_DEFAULT_BATCH = 128


class NeuralParams(ScaledParams):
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
        return self

    def architecture(self, width: int, numbers: int, outputs: int) -> Architecture:
        given = (Dense(units=x) if isinstance(x, int) else x for x in self.layers)
        hidden = [
            x.model_copy(update={"activation": x.activation or self.activation}) for x in given
        ]
        output = Dense(units=outputs, activation=self.output_activation)
        slides = any(isinstance(layer, Conv1d) for layer in hidden)
        return Architecture((*hidden, output), width, numbers if slides else 0)

    def weights_needed(self, numbers: int, others: int = 0, outputs: int = 1) -> int:
        architecture = self.architecture(numbers + others, numbers, outputs)
        batch = self.batch_size or LARGEST_DEFAULT_BATCH
        return architecture.weight_count() + batch * architecture.row_cells()
