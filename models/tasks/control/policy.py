"""Serve a policy: the best of the actions that the log has evidence for."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np

from models.arrays import Array, State
from models.features.inputs import Inputs
from models.features.rows import Rows
from models.tasks.base import Answer, PredictOptions, Task
from models.tasks.breakdown import Label
from models.tasks.tabular.labels import Labels

if TYPE_CHECKING:
    from models.family import Family

#: States to Q-values, shaped (rows, actions), with NaN where the log has no evidence.
type ActionValues = Callable[[Rows], Array]


class ControlAnswer(Answer):
    predictions: list[Label]
    actions: list[Label]
    values: list[list[float | None]]
    """The discounted return of each of `actions`. Null where the log has no evidence."""


def best_actions(values: Array) -> Array:
    """The highest value's place in each row, and -1 where the row has no value."""
    known = np.fmax(values, -np.inf)
    return np.where(known.max(axis=1) > -np.inf, known.argmax(axis=1), -1)


class PolicyState(TypedDict):
    inputs: list[Any]
    actions: State
    #: The answer for a state in which the log has no action.
    usual_action: int
    #: The training columns of the roles beyond state and action.
    columns: State
    gamma: float


class Policy:
    def __init__(self, family: Family, state: PolicyState, weights: Any) -> None:
        self.state = state
        self.inputs = Inputs.load(state["inputs"])
        self.actions = Labels(state["actions"])
        self.values: ActionValues = family.load(self.inputs, weights)
        # The place -1 is the answer for an unknown state.
        self._answers = [*self.actions.classes, self.actions.classes[state["usual_action"]]]

    def predict(self, rows: Rows, options: PredictOptions) -> dict[str, Any]:
        options.refuse_threshold()
        options.refuse_explain()
        options.refuse_interval()
        values = self.values(rows)
        best = best_actions(values).tolist()
        if unknown := best.count(-1):
            rows.warnings.append(
                f"{unknown} rows, from row {best.index(-1) + 1}, have a state in which the log has "
                "no action. They get the action that is best most often, and no values."
            )
        predictions = [self._answers[i] for i in best]
        return {"predictions": predictions, "actions": self.actions.classes, "values": values}


CONTROL = Task("control", ControlAnswer, Policy, "models.tasks.control")
