"""Predict any number of labels at once, from one yes-or-no column per label."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from models.arrays import Array
from models.errors import InputError
from models.insight.reference import Tracked
from models.metrics import Metrics, classification
from models.tasks.base import PredictOptions, RowAnswer
from models.tasks.tabular.head import ExplainedOutput, Head
from models.tasks.tabular.predictor import tabular_task

if TYPE_CHECKING:
    from models.tables.table import Table

_RANKING = ("auc", "average_precision")


class MultilabelAnswer(RowAnswer):
    predictions: list[list[str]]
    """For each row, the names of the targets that hold."""
    classes: list[str]
    probabilities: list[list[float]]


class MultilabelHead(Head):
    loss = "log_loss"
    is_supervised = True
    outputs_field = "probabilities"

    @classmethod
    def fit(cls, table: Table, request: Any) -> Self:
        if not isinstance(request.threshold, float) or request.positive is not None:
            raise InputError(
                "invalid_request", "Several targets take only a number as `threshold`."
            )
        return cls({"targets": request.target, "threshold": request.threshold})

    def signature(self) -> dict[str, Any]:
        targets = self.state["targets"]
        return {"target": targets, "classes": targets, "threshold": self.state["threshold"]}

    def targets(self, table: Table) -> Array:
        from models.tables.series import read_numeric

        columns = table.profile.select(self.state["targets"])
        flags = [column.model_copy(update={"type": "boolean"}) for column in columns]
        return np.column_stack([read_numeric(table.frame[flag.name], flag) for flag in flags])

    def naive_output(self, y: Array, weights: Array | None = None) -> Array:
        return np.asarray(np.average(y, axis=0, weights=weights))

    def answer(self, outputs: Array, options: PredictOptions) -> dict[str, Any]:
        names = self.state["targets"]
        threshold = self.state["threshold"] if options.threshold is None else options.threshold
        held = (outputs >= threshold).tolist()
        predictions = [[x for x, on in zip(names, row, strict=True) if on] for row in held]
        return {"predictions": predictions, "classes": names, "probabilities": outputs}

    def tracked(self, outputs: Array) -> Tracked:
        return Tracked("likeliest label", "probabilities", categories=self.state["targets"])

    def _per_label(self, y: Array, outputs: Array, weights: Array | None) -> list[Metrics]:
        return [
            classification.binary_figures(truth, scores >= self.state["threshold"], scores, weights)
            for truth, scores in zip(y.T, outputs.T, strict=True)
        ]

    def metrics(self, y: Array, outputs: Array, weights: Array | None = None) -> Metrics:
        """Means over the labels, and `exact_match` for rows with every label right."""
        right, each = (
            (outputs >= self.state["threshold"]) == y,
            self._per_label(y, outputs, weights),
        )
        chances = outputs.reshape(-1, 1)
        losses = classification.log_losses(y.ravel(), np.hstack([1 - chances, chances]))
        ranking = {x: [one[x] for one in each if one[x] is not None] for x in _RANKING}
        means = {
            x: float(np.mean([one[x] or 0 for one in each])) for x in ("precision", "recall", "f1")
        }
        return {
            "accuracy": float(np.average(right.mean(axis=1), weights=weights)),
            "exact_match": float(np.average(right.all(axis=1), weights=weights)),
            "log_loss": float(np.average(losses.reshape(y.shape).mean(axis=1), weights=weights)),
            **{name: float(np.mean(np.array(x))) if x else None for name, x in ranking.items()},
        } | means

    def trials(self, y: Array, outputs: Array) -> dict[str, float]:
        predicted = (outputs >= self.state["threshold"]).sum(axis=0)
        return classification.count_trials(y.sum(axis=0), predicted, len(y)) | {"accuracy": y.size}

    def row_errors(self, y: Array, outputs: Array) -> tuple[Array, Array]:
        wrong = (outputs >= self.state["threshold"]) != y
        return wrong.mean(axis=1), np.abs(outputs - y).mean(axis=1)

    def actual(self, y: Any) -> Any:
        return [name for name, holds in zip(self.state["targets"], y, strict=True) if holds]

    def explained(self, outputs: Array, logits: bool) -> ExplainedOutput:
        likeliest = outputs.argmax(axis=1)
        return ExplainedOutput(
            "probability", likeliest, [self.state["targets"][i] for i in likeliest]
        )

    def followed_outputs(self) -> dict[int, Any]:
        return dict(enumerate(self.state["targets"]))

    def breakdown(self, y: Array, outputs: Array, weights: Array | None = None) -> dict[str, Any]:
        figures = self._per_label(y, outputs, weights)
        labelled = zip(self.state["targets"], y.sum(axis=0), figures, strict=True)
        return {"per_class": [{"class": x, "rows": int(n), **each} for x, n, each in labelled]}


MULTILABEL = tabular_task("multilabel", MultilabelHead, MultilabelAnswer)
