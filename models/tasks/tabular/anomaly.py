"""Flag rows that are unlike the normal ones.

The estimator's outputs are the score, -log p(x), and then for each input how much more it adds
to the score than it does in an ordinary row.
"""

from collections.abc import Mapping
from math import exp, log
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import Field

from models.arrays import Array, State
from models.errors import InputError, quote
from models.insight import curves
from models.insight.reference import Tracked
from models.metrics import Metrics, classification, finite
from models.shapes import Strict
from models.tables.columns import Profile
from models.tasks.base import PredictOptions, RowAnswer
from models.tasks.breakdown import Label
from models.tasks.reports import Check
from models.tasks.tabular.head import ExplainedOutput, Head
from models.tasks.tabular.labels import Labels
from models.tasks.tabular.predictor import tabular_task
from models.tasks.tabular.requests import TabularRequest
from models.tasks.tabular.spelling import check_labels
from models.training.split import Parts

if TYPE_CHECKING:
    from models.tables.table import Table

_MOST_REASONS = 3


class AnomalyRequest(TabularRequest):
    target: str | None = None
    """A column with two values that says which rows are anomalies. Optional."""
    positive: Label | None = None
    """The value that marks an anomaly. Default: the rarer."""

    def target_names(self) -> list[str]:
        return [] if self.target is None else [self.target]

    def resolve(self, profiles: Mapping[str, Profile], task: str | None) -> str:
        if self.target is not None:
            column = profiles["dataset"].column(self.target)
            self.target = column.name
            if column.distinct > 2:
                raise _not_two_values(column.name)
        elif self.positive is not None:
            raise InputError("invalid_request", "`positive` has no effect without a `target`.")
        self.resolve_features(profiles["dataset"])
        return "anomaly"


class ThresholdParams(Strict):
    epsilon: float | None = Field(None, gt=0)
    """A row with p(x) under ε is an anomaly. Default: chosen on validation."""
    expected_share: float = Field(0.01, gt=0, lt=1)
    """Without labels, ε is set so that this share of the rows is flagged."""


class AnomalyAnswer(RowAnswer):
    predictions: list[bool]
    scores: list[float]
    """-log p(x): higher is stranger."""
    reasons: list[list[str]]
    """For each anomaly, the features that made it strange, the strongest first."""


def _not_two_values(name: str) -> InputError:
    detail = f"The target {quote(name)} must have two values, or be left out."
    return InputError("invalid_target", detail)


class AnomalyHead(Head):
    loss = "mean_score"
    outputs_field = "scores"

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.labels = Labels(state["labels"]) if state["labels"] else None

    @classmethod
    def fit(cls, table: Table, request: Any) -> Self:
        epsilon = request.params.epsilon
        limit = -log(epsilon) if epsilon else None
        state = {"labels": None, "share": request.params.expected_share, "limit": limit}
        if request.target is not None:
            labels = Labels.fit(table, request.target)
            if len(labels.classes) != 2:
                raise _not_two_values(request.target)
            state["positive"] = labels.positive(request.positive, labels.rarer())
            state["labels"] = labels.state
        return cls(state)

    def signature(self) -> dict[str, Any]:
        if self.labels is None:
            return {"threshold": self.state["limit"]}
        positive = self.labels.classes[self.state["positive"]]
        target = self.labels.column.name
        return {"target": target, "positive": positive, "threshold": self.state["limit"]}

    def targets(self, table: Table) -> Array:
        if self.labels is None:
            return np.zeros(len(table))
        codes = self.labels.codes(table)
        return np.where(np.isnan(codes), np.nan, codes != 1 - self.state["positive"])

    def check_labels(self, table: Table) -> list[str]:
        return check_labels(self.labels, table, "count as anomalies") if self.labels else []

    def strata(self, y: Array) -> Array:
        return y

    def learnable(self, y: Array) -> Array:
        return np.asarray(y == 0)

    def adjust_split(self, parts: Parts, y: Array) -> Parts:
        """Training needs no anomalies, so validation and test share them all."""
        spare, sides = parts.train[y[parts.train] == 1], [parts.validation, parts.test]
        if not (open_sides := [i for i, rows in enumerate(sides) if len(rows)]):
            return parts
        for turn, i in enumerate(open_sides):
            sides[i] = np.union1d(sides[i], spare[turn :: len(open_sides)])
        return Parts(np.setdiff1d(parts.train, spare), sides[0], sides[1])

    def tuned(self, y: Array, outputs: Array, weights: Array | None = None) -> Self:
        if self.state["limit"] is not None:
            return self
        if y.any():
            limit = classification.choose_threshold(y == 1, outputs[:, 0], "best_f1")
        else:
            limit = float(np.quantile(outputs[:, 0], 1 - self.state["share"]))
        return type(self)(self.state | {"limit": limit})

    def answer(self, outputs: Array, options: PredictOptions) -> dict[str, Any]:
        options.refuse_threshold()
        scores = np.ascontiguousarray(outputs[:, 0])
        flagged = scores > self.state["limit"]
        reasons: list[list[str]] = [[] for _ in range(len(scores))]
        for row in flagged.nonzero()[0]:
            excess = outputs[row, 1:]
            strongest = np.argsort(-excess)[:_MOST_REASONS]
            least = min(excess[strongest[0]], max(1.0, excess[strongest[0]] / 10))
            reasons[row] = [self.input_names[i] for i in strongest if excess[i] >= least]
        return {"predictions": flagged, "scores": scores, "reasons": reasons}

    def tracked(self, outputs: Array) -> Tracked:
        return Tracked("score", "scores")

    def metrics(self, y: Array, outputs: Array, weights: Array | None = None) -> Metrics:
        scores = outputs[:, 0]
        flagged = scores > self.state["limit"]
        metrics: Metrics = {"mean_score": float(scores[y == 0].mean()) if not y.all() else None}
        metrics["flagged_share"] = float(flagged.mean())
        if self.labels is not None:
            metrics |= classification.binary_figures(y, flagged, scores)
        return finite(metrics)

    def trials(self, y: Array, outputs: Array) -> dict[str, float]:
        flagged = (outputs[:, 0] > self.state["limit"]).sum()
        return classification.count_trials(np.array([y.sum()]), np.array([flagged]), len(y))

    def check_answers(self, every_y: Array, y: Array, outputs: Array) -> list[Check]:
        # Held-out rows have all the anomalies, so they are weighed back to the table's mix.
        flagged = outputs[:, 0] > self.state["limit"]
        share = sum(flagged[y == x].mean() * (every_y == x).mean() for x in np.unique(y))
        detail = (
            f"The detector flags {share:.0%} of the rows, so its alarms say little. The labelled "
            "rows may be a class and not outliers: train a classifier, or lower `epsilon`."
        )
        detail = detail if self.labels else f"The detector flags {share:.0%} of the rows."
        return [Check(code="flags_most_rows", detail=detail)] if share > 0.5 else []

    @property
    def objective(self) -> str:
        return "auc" if self.labels else self.loss

    def mean_loss(self, y: Array, outputs: Array, weights: Array | None = None) -> float:
        area = classification.auc(y == 1, outputs[:, 0])
        return float(outputs[:, 0].mean()) if area is None else 1 - area

    def explained(self, outputs: Array, logits: bool) -> ExplainedOutput:
        return super().explained(outputs, logits)._replace(of="score")

    def baseline(
        self, y: Array, outputs: Array, naive: Array | None, weights: Array | None = None
    ) -> Metrics:
        """Flag every row."""
        return self.metrics(y, np.full((len(y), 1), np.inf)) if self.labels else {}

    def breakdown(self, y: Array, outputs: Array, weights: Array | None = None) -> dict[str, Any]:
        limit = self.state["limit"]
        found: dict[str, Any] = {"log_epsilon": -limit, "epsilon": exp(min(-limit, 700))}
        if self.labels is not None:
            counts = classification.confusion(y, outputs[:, 0] > limit, 2)
            found["confusion_matrix"] = {"classes": [False, True], "counts": counts.tolist()}
            found["curve"] = curves.threshold_curve(y == 1, outputs[:, 0])
        return found


ANOMALY = tabular_task("anomaly", AnomalyHead, AnomalyAnswer)
