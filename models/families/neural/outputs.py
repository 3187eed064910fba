"""How targets become what the output layer learns, and how its outputs become answers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from models.arrays import Array, State
from models.errors import InputError
from models.families.links import cross_entropies, probabilities, sigmoid

if TYPE_CHECKING:
    from models.tasks.tabular.examples import Examples

OutputKind = Literal["number", "binary", "multiclass", "multilabel"]


def output_link(state: State) -> Callable[[Array], Array]:
    if state["kind"] == "number":
        scale, center = state["scale"], state["center"]
        return lambda outputs: outputs * scale + center
    return sigmoid if state["kind"] == "multilabel" else probabilities


@dataclass(frozen=True)
class OutputEncoding:
    kind: OutputKind
    outputs: int = 1
    center: float = 0.0
    scale: float = 1.0

    @classmethod
    def fit(cls, examples: Examples, output_activation: str) -> OutputEncoding:
        y = examples.y
        if y.ndim == 2:
            return cls("multilabel", y.shape[1])
        if examples.classes:
            return cls("binary") if examples.classes == 2 else cls("multiclass", examples.classes)
        if output_activation == "relu" and y.min() < 0:
            raise InputError(
                "invalid_target",
                f"The target goes down to {y.min():g}, and a relu output is never negative. "
                "Leave `output_activation` out.",
            )
        center, scale = {
            "linear": (y.mean(), y.std()),
            "relu": (0.0, y.mean()),
            "sigmoid": (y.min(), np.ptp(y)),
        }[output_activation]
        # A scale of 0 answers a target that never varied with its one value.
        return cls("number", 1, float(center), float(scale))

    def encode(self, y: Array) -> Array:
        """A column per output, but for several classes one column of codes."""
        return ((y - self.center) / (self.scale or 1.0)).reshape(len(y), -1)

    def losses(self, truth: Array, outputs: Array) -> Array:
        """Each row's loss, as the training step has it."""
        if self.kind == "multiclass":
            return cross_entropies(outputs, truth[:, 0])
        if self.kind == "number":
            return np.asarray((outputs - truth)[:, 0] ** 2 / 2)
        return np.asarray((np.logaddexp(0.0, outputs) - truth * outputs).sum(axis=1))

    def readable(self, loss: float) -> float:
        """A mean loss as the metrics have it: RMSE in the target's units, or log loss."""
        if self.kind == "number":
            return float(np.sqrt(2 * loss)) * self.scale
        return loss / self.outputs if self.kind == "multilabel" else loss
