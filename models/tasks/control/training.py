"""A log made ready for the driver, which holds out whole episodes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from models.arrays import Array, sample_rows
from models.family import Fit
from models.features.inputs import Inputs
from models.features.rows import Rows
from models.tasks.control.evaluation import PolicyArchive, PolicyScores, constant_value
from models.tasks.control.policy import Policy, PolicyState, best_actions
from models.tasks.control.transitions import Transitions, group_numbers, read_log, state_inputs
from models.tasks.reports import Signature
from models.tasks.tabular.labels import Labels
from models.training.data import ExtraOutputs, Measurement, TrainingData, TrainingSpec
from models.training.split import ASKED, Parts, SplitKeys

_ROWS_FOR_USUAL_ACTION = 5_000


@dataclass(frozen=True)
class Experience:
    """What a control family's `fit(experience, params, run)` learns from."""

    inputs: Inputs
    #: Every row has an action.
    log: Transitions
    actions: int


class LogData(TrainingData[Experience, None]):
    def __init__(self, spec: TrainingSpec) -> None:
        self.spec, request = spec, spec.request
        table, split = spec.tables["dataset"], request.split
        self._inputs = state_inputs(table, request.state, request.next_state)
        self._actions = Labels.fit(table, request.action)
        self._columns = request.model_dump(include={"next_state", "done"})
        self._columns["reward"] = table.profile.column(request.reward).description()
        self._columns |= {"group": split.group, "time": split.time}
        log, self.warnings = read_log(table, self._inputs, self._actions, self._columns)
        self._log, self.row_counts = log, {"incomplete": len(table) - len(log)}
        groups = group_numbers(log, table, split.group) if split.group else log.episodes
        # A log with a time column is in its order, so an episode's number serves as its time.
        times, column = log.episodes if split.time else None, split.time or split.group
        why = ASKED if split.time else "the steps of an episode depend on each other"
        self.keys = SplitKeys(len(log), groups=groups, times=times, column=column, why=why)

    def examples(self, params: Any, parts: Parts) -> tuple[Experience, None, Any]:
        log, count = self._log.take(parts.train), len(self._actions.classes)
        self._states = log.states
        return Experience(self._inputs, log.expand_any_action(count), count), None, params

    def state(self, examples: Experience, fit: Fit) -> PolicyState:
        rows = np.arange(len(self._states))
        some = sample_rows(rows, _ROWS_FOR_USUAL_ACTION, self.spec.request.seed)
        values = self.spec.family.load(self._inputs, fit.weights)(Rows(self._states[some]))
        return {
            "inputs": self._inputs.state,
            "actions": self._actions.state,
            "usual_action": int(np.bincount(best_actions(values)).argmax()),
            "columns": self._columns,
            "gamma": fit.params.gamma,
        }

    def measure(self, policy: Policy, fit: Fit, parts: Parts, _: ExtraOutputs) -> Measurement:
        scores = {
            name: PolicyScores(policy, self._log.take(at)) for name, at in parts.named().items()
        }
        naive = constant_value(self._log.take(parts.train), fit.params.gamma)
        part, last = list(scores.items())[-1]
        return Measurement(
            "bellman_error",
            {name: x.metrics() for name, x in scores.items()},
            {name: x.baseline(naive) for name, x in scores.items()},
            lambda: {"evaluation": {"rows": part, **last.breakdown()}, "warnings": last.warnings()},
        )

    def archive(self, fit: Fit, rows: Array, tuned_on: Array) -> PolicyArchive:
        log = self._log.take(rows)
        naive = constant_value(log, fit.params.gamma)
        return {"fingerprints": np.unique(log.fingerprints()), "naive": naive}

    def signature(self, state: PolicyState) -> Signature:
        request = self.spec.request
        return Signature(
            inputs=self._inputs.specs,
            target=request.action,
            classes=self._actions.classes,
            evaluation_columns=[*request.next_state, *filter(None, (request.reward, request.done))],
        )


DATA = LogData
