"""Serve a tabular version: inputs, then the family's estimator, then the task's head."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NotRequired

from models.arrays import Array, State
from models.features.inputs import Inputs
from models.features.row_reader import check_row_count
from models.features.rows import Rows
from models.insight.explain import MOST_ROWS_EXPLAINED, Explainer, by_sampling
from models.insight.prediction_intervals import IntervalState, predict_intervals
from models.insight.reference import ReferenceState
from models.tasks.base import Answer, PredictOptions, Task
from models.tasks.tabular.head import Head
from models.tasks.tabular.target_link import in_own_units, load_estimator

if TYPE_CHECKING:
    from models.family import Family

#: Rows to outputs, shaped (rows, outputs). A classifier's outputs are probabilities.
type Estimator = Callable[[Rows], Array]


class TableState(ReferenceState):
    inputs: list[Any]
    head: State
    width: int
    #: The `values` and `texts` of some training rows, against which rows are explained.
    typical: NotRequired[State]
    #: Of a regression with held-out rows.
    intervals: NotRequired[IntervalState]


class TabularPredictor:
    def __init__(self, head: type[Head], family: Family, state: TableState, weights: Any) -> None:
        self.state, self._family, self._weights = state, family, weights
        self.inputs = Inputs.load(state["inputs"])
        self.head = head(state["head"])
        self.head.input_names = [spec.name for spec in self.inputs.specs]
        self.estimator: Estimator = load_estimator(family, self.inputs, weights)

    def outputs(self, rows: Rows) -> Array:
        return rows.apply(self.estimator, self.state["width"])

    def predict(self, rows: Rows, options: PredictOptions) -> dict[str, Any]:
        outputs = self.outputs(rows)
        answer = self.head.answer(outputs, options)
        if options.interval is not None:
            if not self.head.has_intervals:
                options.refuse_interval()
            calibration = self.state.get("intervals")
            answer["intervals"] = predict_intervals(
                calibration, rows.values, outputs[:, 0], options.interval
            )
        if options.explain:
            answer["explanations"] = self._explain(rows, outputs)
        return answer

    @cached_property
    def _explainer(self) -> Explainer:
        typical = Rows(self.state["typical"]["values"], self.state["typical"]["texts"])
        if self._family.explainer is None:
            return by_sampling(self.inputs, self.outputs, typical)
        explainer: Explainer = self._family.explainer(self.inputs, self._weights, typical)
        return in_own_units(explainer, self._weights.get("link"))

    def _explain(self, rows: Rows, outputs: Array) -> list[dict[str, Any]]:
        check_row_count(len(rows), MOST_ROWS_EXPLAINED)
        of, columns, labels, sign = self.head.explained(outputs, self._explainer.logits)
        bases, parts = (sign * x for x in self._explainer.explain(rows, columns))
        names = [spec.name for spec in self.inputs.ordered]
        explanations = []
        for label, base, amounts in zip(labels, bases.tolist(), parts.tolist(), strict=True):
            largest_first = dict(sorted(zip(names, amounts, strict=True), key=lambda x: -abs(x[1])))
            entry = {"of": of, "label": label, "output": base + sum(amounts), "base": base}
            explanations.append(entry | {"contributions": largest_first})
        return explanations


HEADS: dict[str, type[Head]] = {}


def tabular_task(name: str, head: type[Head], answer: type[Answer]) -> Task:
    HEADS[name] = head
    return Task(name, answer, partial(TabularPredictor, head), "models.tasks.tabular")
