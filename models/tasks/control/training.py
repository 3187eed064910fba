"""Train and evaluate a policy: measure on whole held-out episodes, then refit on all."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from models.arrays import State
from models.artifact import pack, unpack
from models.errors import InputError
from models.features.inputs import Inputs
from models.features.rows import Rows
from models.run import Run
from models.tables.table import Table
from models.tasks.base import Fit, Order, Scored, Trained
from models.tasks.control.policy import Policy, best_actions
from models.tasks.control.requests import ControlRequest
from models.tasks.control.scoring import Scores, constant_value
from models.tasks.control.transitions import Transitions, group_numbers, read_log, state_inputs
from models.tasks.fingerprints import among
from models.tasks.reports import BySplit, Evaluation, Report, seen_warnings
from models.tasks.split import Parts, describe_fit, sample_rows, split_rows, split_warnings
from models.tasks.tabular.labels import Labels

_ROWS_FOR_USUAL_ACTION = 5_000


@dataclass(frozen=True)
class Experience:
    """What a control family's `fit(experience, params, run)` learns from."""

    inputs: Inputs
    #: Every row has an action.
    log: Transitions
    actions: int


def train(order: Order, run: Run) -> Trained:
    family, request, table = order.family, order.request, order.tables["dataset"]
    inputs = state_inputs(table, request.state, request.next_state)
    labels, gamma = Labels.fit(table, request.action), request.params.gamma
    columns = request.model_dump(include={"next_state", "done"}) | {
        "reward": table.profile.column(request.reward).description(),
        "group": request.split.group,
        "time": request.split.time,
    }
    log, warnings = read_log(table, inputs, labels, columns)
    parts = _split(log, table, request)
    refit = request.refit and parts.holds_out

    def fit(on: Transitions, params: Any, run: Run) -> tuple[Fit, Policy]:
        actions = len(labels.classes)
        experience = Experience(inputs, on.spelled_out(actions), actions)
        result: Fit = family.import_trainer().fit(experience, params, run)
        some = on.states[sample_rows(np.arange(len(on)), _ROWS_FOR_USUAL_ACTION, run.seed)]
        best = best_actions(family.load(inputs, result.weights)(Rows(some)))
        state = {
            "family": family.name,
            "task": order.task,
            "inputs": inputs.state,
            "actions": labels.state,
            "usual_action": np.bincount(best).argmax(),
            "columns": columns,
            "gamma": gamma,
            "weights": result.weights,
        }
        return result, Policy(family, unpack(pack(state)))

    learned = log.take(parts.train)
    served, policy = fit(learned, request.params, run.within(0.05, 0.45 if refit else 0.9, "fit"))
    scores = {name: Scores(policy, log.take(rows)) for name, rows in parts.named().items()}
    naive, reported_on = constant_value(learned, gamma), list(scores)[-1]
    if refit:
        learned = log
        served, policy = fit(log, served.params, run.within(0.5, 0.95, "refit"))

    warnings += split_warnings(len(log), request.split, parts)
    report = Report(
        inputs=inputs.specs,
        target=request.action,
        objective="bellman_error",
        classes=labels.classes,
        evaluation_columns=[*request.next_state, *filter(None, (request.reward, request.done))],
        params=served.params.model_dump(mode="json"),
        metrics=BySplit(**{name: own.metrics() for name, own in scores.items()}),
        baseline=BySplit(**{name: own.baseline(naive) for name, own in scores.items()}),
        metrics_describe=describe_fit(parts, refit),
        rows={name: len(rows) for name, rows in parts.named().items()}
        | {"learned_from": len(learned), "incomplete": len(table) - len(log)},
        warnings=warnings + scores[reported_on].warnings() + served.warnings,
        evaluation={"rows": reported_on} | scores[reported_on].look_closer(),
        details=served.details,
    )
    known = np.unique(learned.fingerprints())
    archive = {"fingerprints": known, "naive": constant_value(learned, gamma)}
    return Trained(policy.state, archive, report)


def _split(log: Transitions, table: Table, request: ControlRequest) -> Parts:
    split = request.split
    groups = group_numbers(log, table, split.group) if split.group else log.episodes
    # A log with a time column is in its order, so an episode's number serves as its time.
    times = log.episodes if split.time else None
    return split_rows(len(log), split, request.seed, groups=groups, times=times)


def score(policy: Policy, archive: State, table: Table) -> Scored:
    raise InputError(
        "nothing_to_compare",
        "A log cannot show which of two policies is better. Try them side by side.",
    )


def evaluate(policy: Policy, archive: State, table: Table) -> Evaluation:
    log, warnings = read_log(table, policy.inputs, policy.actions, policy.state["columns"])
    scores, seen = Scores(policy, log), among(log.fingerprints(), archive["fingerprints"])
    # Returns need whole episodes, so an episode is unseen where any of its steps is.
    unseen = np.isin(log.episodes, log.episodes[~seen])
    unseen_metrics = {}
    if unseen.any():
        unseen_metrics = (scores if unseen.all() else Scores(policy, log.take(unseen))).metrics()
    if strange := int((log.actions == len(policy.actions.classes)).sum()):
        warnings.append(f"{strange} rows have an action that training did not have.")
    return Evaluation(
        rows=len(log),
        metrics=scores.metrics(),
        baseline=scores.baseline(archive["naive"]),
        rows_seen_in_training=int((~unseen).sum()),
        unseen_metrics=unseen_metrics,
        rows_without_target=len(table) - len(log),
        evaluation=scores.look_closer(),
        warnings=warnings + scores.warnings() + seen_warnings(int((~unseen).sum()), len(log)),
    )
