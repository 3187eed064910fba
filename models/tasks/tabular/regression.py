"""The regression task."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from models.arrays import Array
from models.features.inputs import Inputs
from models.features.rows import Rows
from models.insight import curves
from models.insight.checks import find_leaks
from models.insight.reference import Tracked
from models.metrics import Metrics
from models.metrics.regression import regression_metrics
from models.tasks.base import PredictOptions, RowAnswer
from models.tasks.reports import Check
from models.tasks.tabular.head import Head
from models.tasks.tabular.predictor import tabular_task

if TYPE_CHECKING:
    from models.tables.table import Table


class RegressionAnswer(RowAnswer):
    predictions: list[float]


class RegressionHead(Head):
    loss = "rmse"
    is_supervised = True

    @classmethod
    def fit(cls, table: Table, request: Any) -> Self:
        return cls({"target": request.target})

    def signature(self) -> dict[str, Any]:
        return {"target": self.state["target"]}

    def targets(self, table: Table) -> Array:
        return table.numeric(self.state["target"])

    def naive_output(self, y: Array) -> Array:
        return np.array([y.mean()])

    def answer(self, outputs: Array, options: PredictOptions) -> dict[str, Any]:
        options.refuse_threshold()
        return {"predictions": outputs.ravel()}

    def tracked(self, outputs: Array) -> Tracked:
        return Tracked("prediction", "predictions")

    def metrics(self, y: Array, outputs: Array) -> Metrics:
        return regression_metrics(y, outputs[:, 0])

    def row_errors(self, y: Array, outputs: Array) -> tuple[Array, Array]:
        errors = np.abs(outputs[:, 0] - y).clip(max=1e150)
        return errors, errors

    def breakdown(self, y: Array, outputs: Array) -> dict[str, Any]:
        return {"residuals": curves.residuals(y, outputs[:, 0])}

    def checks(self, inputs: Inputs, rows: Rows, y: Array) -> list[Check]:
        return find_leaks(inputs, rows, y, classes=0)


REGRESSION = tabular_task("regression", RegressionHead, RegressionAnswer)
