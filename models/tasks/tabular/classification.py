"""The classification task: one label out of several, with a threshold for two."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from models.arrays import Array, State
from models.errors import InputError, quote, quote_all
from models.features.inputs import Inputs
from models.features.rows import Rows
from models.insight import curves
from models.insight.checks import find_leaks, find_skew
from models.insight.reference import Tracked
from models.metrics import Metrics, classification
from models.tables.cells import MISSING_IN_CATEGORIES
from models.tasks.base import PredictOptions, RowAnswer
from models.tasks.breakdown import Label
from models.tasks.reports import Check
from models.tasks.tabular.head import ExplainedOutput, Head
from models.tasks.tabular.labels import Labels
from models.tasks.tabular.predictor import tabular_task
from models.tasks.tabular.spelling import check_labels

if TYPE_CHECKING:
    from models.tables.table import Table

_RARE_CLASS_ROWS = 5
_MOST_CLASS_CURVES = 20


class ClassificationAnswer(RowAnswer):
    predictions: list[Label]
    classes: list[Label]
    probabilities: list[list[float]]
    """For each row, one per class."""


class ClassificationHead(Head):
    loss = "log_loss"
    is_supervised = True
    outputs_field = "probabilities"
    labels: Labels

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.labels = Labels(state["labels"])
        self.classes = self.labels.classes
        #: With two classes, the code of the one looked for.
        self.positive: int | None = state["positive"]
        self.threshold: float | None = state["threshold"]
        self._class_weight: str | dict[str, float] | None = state.get("class_weight")

    @property
    def objective(self) -> str:
        return "weighted_log_loss" if self._class_weight else self.loss

    def deciders(self) -> dict[str, object]:
        """Under different class weights each version would win by its own, so the AUC decides."""
        return {self.objective: self._class_weight, "auc": None}

    def row_weights(
        self, y: Array, class_weight: str | dict[str, float] | None, weights: Array | None = None
    ) -> Array | None:
        """The rows' own weights times their classes', from `balanced` or a weight per label."""
        if not class_weight:
            return weights
        codes, per_row = y.astype(int), 1.0 if weights is None else weights
        if isinstance(class_weight, str):
            totals = np.bincount(codes, weights)
            return np.asarray(per_row * totals.sum() / np.count_nonzero(totals) / totals[codes])
        # The extra class holds labels that training did not have.
        by_class = np.ones(len(self.classes) + 1)
        for label, weight in class_weight.items():
            by_class[self.labels.require(label, "class_weight")] = weight
        return np.asarray(per_row * np.take(by_class, codes))

    @classmethod
    def fit(cls, table: Table, request: Any) -> Self:
        labels = Labels.fit(table, request.target)
        count = len(labels.classes)
        if count < 2:
            raise InputError("one_class", f"The target {quote(request.target)} needs two classes.")
        state: State = {"labels": labels.state, "positive": None, "threshold": None, "rule": None}
        state["class_weight"] = getattr(request.params, "class_weight", None) or None
        rule = request.model_dump(include={"threshold"})["threshold"]
        if count == 2:
            state["positive"] = labels.positive(request.positive, labels.default_positive())
            fixed = isinstance(rule, float)
            state |= {"threshold": rule} if fixed else {"threshold": 0.5, "rule": rule}
        elif request.positive is not None or rule != 0.5:
            raise InputError(
                "invalid_request",
                f"`positive` and `threshold` are for two classes, and the target has {count}.",
            )
        return cls(state)

    def signature(self) -> dict[str, Any]:
        return {
            "target": self.labels.column.name,
            "classes": self.classes,
            "positive": None if self.positive is None else self.classes[self.positive],
            "threshold": self.threshold,
        }

    def targets(self, table: Table) -> Array:
        return self.labels.codes(table)

    def check_labels(self, table: Table) -> list[str]:
        return check_labels(self.labels, table, "count as errors")

    def strata(self, y: Array) -> Array:
        return y

    def naive_output(self, y: Array, weights: Array | None = None) -> Array:
        totals = np.bincount(y.astype(int), weights, minlength=len(self.classes))
        return np.asarray(totals / totals.sum())

    def tuned(self, y: Array, outputs: Array, weights: Array | None = None) -> Self:
        if self.state["rule"] is None:
            return self
        truth, scores = y == self.positive, outputs[:, self.positive]
        threshold = classification.choose_threshold(truth, scores, self.state["rule"], weights)
        return type(self)(self.state | {"threshold": threshold})

    def tuned_out_of_fold(self, y: Array, outputs: Array, weights: Array | None = None) -> Self:
        try:
            again = self.tuned(y, outputs, weights)
        except InputError:
            return self
        if not isinstance(rule := self.state["rule"], dict) or "cost" in rule:
            return again
        # A least precision or recall should hold both out of fold and on the validation rows.
        stricter = min if "min_recall" in rule else max
        return stricter(self, again, key=lambda head: head.state["threshold"])

    def decide(self, outputs: Array, threshold: float | None = None) -> Array:
        """The predicted class codes."""
        if self.positive is None:
            PredictOptions(threshold).refuse_threshold()
            return np.asarray(outputs.argmax(axis=1))
        limit = self.threshold if threshold is None else threshold
        hit: Array = outputs[:, self.positive] >= limit
        return hit if self.positive else ~hit

    def answer(self, outputs: Array, options: PredictOptions) -> dict[str, Any]:
        classes = self.classes
        predictions = [classes[code] for code in self.decide(outputs, options.threshold).tolist()]
        return {"predictions": predictions, "classes": classes, "probabilities": outputs}

    def tracked(self, outputs: Array) -> Tracked:
        if self.positive is None:
            return Tracked("prediction", "probabilities", categories=list(map(str, self.classes)))
        return Tracked("probability", "probabilities", self.positive)

    def _confusion(self, y: Array, outputs: Array, weights: Array | None = None) -> Array:
        # The extra class holds labels that training did not have.
        return classification.confusion(y, self.decide(outputs), len(self.classes) + 1, weights)

    def metrics(self, y: Array, outputs: Array, weights: Array | None = None) -> Metrics:
        counts = self._confusion(y, outputs, weights)
        if self.positive is not None:
            figures = classification.class_figures(counts, self.positive)
            truth, scores = y == self.positive, outputs[:, self.positive]
            ranking = classification.ranking_figures(truth, scores, weights)
        else:
            figures = classification.macro_figures(counts)
            each = (classification.auc(y == code, x, weights) for code, x in enumerate(outputs.T))
            defined = [area for area in each if area is not None]
            ranking = {"auc": float(np.mean(defined)) if defined else None}
        losses = classification.log_losses(y, outputs)
        found: Metrics = {
            "accuracy": float(counts.trace() / counts.sum()),
            "log_loss": float(np.average(losses, weights=weights)),
        }
        if self._class_weight:
            both = self.row_weights(y, self._class_weight, weights)
            found["weighted_accuracy"] = float(np.average(self.decide(outputs) == y, weights=both))
            found["weighted_log_loss"] = float(np.average(losses, weights=both))
        return found | ranking | figures | self._cost(counts)

    def _cost(self, counts: Array) -> Metrics:
        """The mean cost of a row, where the threshold was chosen by the costs of the two errors."""
        if not isinstance(rule := self.state.get("rule"), dict) or "cost" not in rule:
            return {}
        hits = counts[self.positive, self.positive]
        alarms, misses = counts[:, self.positive].sum() - hits, counts[self.positive].sum() - hits
        total = alarms * rule["cost"]["false_positive"] + misses * rule["cost"]["false_negative"]
        return {"cost": float(total / counts.sum())}

    def trials(self, y: Array, outputs: Array) -> dict[str, float]:
        counts = self._confusion(y, outputs)
        judged = slice(None) if self.positive is None else slice(self.positive, self.positive + 1)
        return classification.count_trials(counts.sum(1)[judged], counts.sum(0)[judged], len(y))

    def baseline(
        self, y: Array, outputs: Array, naive: Array | None, weights: Array | None = None
    ) -> Metrics:
        found = super().baseline(y, outputs, naive, weights)
        if naive is not None and self._class_weight:
            # Under weights, the best naive answer is the weighted shares.
            by_class = self.row_weights(np.arange(len(naive)), self._class_weight)
            shares = (naive > 0) * 1.0 if self._class_weight == "balanced" else naive * by_class
            weighted = super().baseline(y, outputs, shares / shares.sum(), weights)
            found |= {name: x for name, x in weighted.items() if name.startswith("weighted_")}
        if "cost" in found:
            # The cheaper of flagging every row and flagging none.
            sure = (np.tile(answer, (len(y), 1)) for answer in np.eye(2))
            costs = (self._cost(self._confusion(y, x, weights))["cost"] or 0.0 for x in sure)
            found["cost"] = min(costs)
        return found

    def mean_loss(self, y: Array, outputs: Array, weights: Array | None = None) -> float:
        weights = self.row_weights(y, self._class_weight, weights)
        return float(np.average(classification.log_losses(y, outputs), weights=weights))

    def row_errors(self, y: Array, outputs: Array) -> tuple[Array, Array]:
        return (self.decide(outputs) != y) * 1.0, classification.log_losses(y, outputs)

    def actual(self, y: Any) -> Any:
        return self.classes[int(y)] if y < len(self.classes) else None

    def explained(self, outputs: Array, logits: bool) -> ExplainedOutput:
        codes = outputs.argmax(axis=1)
        codes = codes if self.positive is None else np.full_like(codes, self.positive)
        labels = [self.classes[code] for code in codes]
        if logits and self.positive is not None:
            return ExplainedOutput("log_odds", 0 * codes, labels, 1.0 if self.positive else -1.0)
        return ExplainedOutput("logit" if logits else "probability", codes, labels)

    def followed_outputs(self) -> dict[int, Any]:
        codes = range(len(self.classes)) if self.positive is None else [self.positive]
        return {code: self.classes[code] for code in codes}

    def checks(self, inputs: Inputs, rows: Rows, y: Array) -> list[Check]:
        addressed = bool(
            self._class_weight or self.state["rule"] or self.threshold not in (None, 0.5)
        )
        skew = find_skew(y, list(self.classes), addressed)
        return find_leaks(inputs, rows, y, len(self.classes)) + skew

    def breakdown(self, y: Array, outputs: Array, weights: Array | None = None) -> dict[str, Any]:
        counts = self._confusion(y, outputs)
        found: dict[str, Any] = {
            "confusion_matrix": {"classes": self.classes, "counts": counts[:-1, :-1].tolist()},
            "per_class": classification.per_class(
                counts, self._confusion(y, outputs, weights), self.classes
            ),
        }
        if self.positive is not None:
            truth, scores = y == self.positive, outputs[:, self.positive]
            found["curve"] = curves.threshold_curve(truth, scores)
        else:
            # How often the likeliest class is right, against how sure the model was.
            truth, scores = y == outputs.argmax(axis=1), outputs.max(axis=1)
            for code, entry in enumerate(found["per_class"][:_MOST_CLASS_CURVES]):
                entry["curve"] = curves.threshold_curve(y == code, outputs[:, code], most=30)
        return found | {"calibration": curves.calibration(truth, scores)}

    def warnings(self, y: Array) -> list[str]:
        counts = np.bincount(y.astype(int), minlength=len(self.classes) + 1)[:-1]
        found = []
        rare = [x for x, n in zip(self.classes, counts, strict=True) if 0 < n < _RARE_CLASS_ROWS]
        if rare:
            found.append(
                f"Rare classes, with fewer than {_RARE_CLASS_ROWS} rows: {quote_all(rare)}. "
                "Their figures mean little."
            )
        if blank := [x for x in self.classes if str(x).lower() in MISSING_IN_CATEGORIES]:
            found.append(
                f"The label {quote_all(blank)} is a class. If it stands for no label, upload with "
                f"missing={blank[0]}."
            )
        return found


CLASSIFICATION = tabular_task("classification", ClassificationHead, ClassificationAnswer)
