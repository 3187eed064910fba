"""The regression task."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from models.arrays import Array, State
from models.features.inputs import Inputs
from models.features.rows import Rows
from models.insight import curves
from models.insight.checks import find_leaks
from models.insight.reference import Tracked
from models.metrics import Metrics, finite
from models.metrics.regression import deviances, quantiles, regression_metrics
from models.tasks.base import PredictOptions, RowAnswer
from models.tasks.reports import Check
from models.tasks.tabular.goals import LOSS_METRICS, Loss
from models.tasks.tabular.head import Head
from models.tasks.tabular.predictor import tabular_task

if TYPE_CHECKING:
    from models.tables.table import Table


class RegressionAnswer(RowAnswer):
    predictions: list[float]
    intervals: list[tuple[float, float]] | None = None
    """For each row the lowest and highest likely value, where `interval` asks."""


class RegressionHead(Head):
    loss = "rmse"
    is_supervised = has_intervals = True

    def __init__(self, state: State) -> None:
        super().__init__(state)
        #: What training minimizes, and for a deviance its power.
        self.loss_name: Loss = state.get("loss", "squared")
        self.power: float | None = state.get("power")

    @property
    def objective(self) -> str:
        return LOSS_METRICS[self.loss_name]

    def deciders(self) -> dict[str, object]:
        return {self.objective: self.power, self.loss: None}

    @classmethod
    def fit(cls, table: Table, request: Any) -> Self:
        loss = getattr(request.params, "loss", "squared")
        lowest = float(table.profile.column(request.target).min or 0)
        state = {"loss": loss, "power": getattr(request.params, "power", None), "lowest": lowest}
        return cls({"target": request.target} | state)

    def signature(self) -> dict[str, Any]:
        return {"target": self.state["target"]}

    def targets(self, table: Table) -> Array:
        return table.numeric(self.state["target"])

    def naive_output(self, y: Array, weights: Array | None = None) -> Array:
        by_median = self.loss_name == "absolute"
        return np.array([quantiles(y, 0.5, weights) if by_median else np.average(y, None, weights)])

    def answer(self, outputs: Array, options: PredictOptions) -> dict[str, Any]:
        options.refuse_threshold()
        return {"predictions": outputs.ravel()}

    def tracked(self, outputs: Array) -> Tracked:
        return Tracked("prediction", "predictions")

    def metrics(self, y: Array, outputs: Array, weights: Array | None = None) -> Metrics:
        found = regression_metrics(y, outputs[:, 0], weights)
        if self.power is not None:
            found[self.objective] = self.mean_loss(y, outputs, weights) if y.min() >= 0 else None
        return finite(found)

    def mean_loss(self, y: Array, outputs: Array, weights: Array | None = None) -> float:
        with np.errstate(over="ignore", invalid="ignore"):
            if self.power is not None:
                return float(np.average(deviances(y, outputs[:, 0], self.power), weights=weights))
            errors = np.abs(outputs[:, 0] - y)
            if self.loss_name == "absolute":
                return float(np.average(errors, weights=weights))
            return float(np.sqrt(np.average(errors**2, weights=weights)))

    def followed_outputs(self) -> dict[int, Any]:
        return {0: None}

    def row_errors(self, y: Array, outputs: Array) -> tuple[Array, Array]:
        errors = np.abs(outputs[:, 0] - y).clip(max=1e150)
        return errors, errors

    def breakdown(self, y: Array, outputs: Array, weights: Array | None = None) -> dict[str, Any]:
        return {"residuals": curves.residuals(y, outputs[:, 0])}

    def checks(self, inputs: Inputs, rows: Rows, y: Array) -> list[Check]:
        return find_leaks(inputs, rows, y, classes=0)


REGRESSION = tabular_task("regression", RegressionHead, RegressionAnswer)
