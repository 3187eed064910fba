"""Offline evaluation of a policy, by Bellman error and discounted returns on a log."""

from typing import Any, TypedDict

import numpy as np

from models.arrays import Array
from models.errors import InputError
from models.features.rows import Rows
from models.metrics import Metrics, finite
from models.tables.table import Table
from models.tasks.base import ScoredRows
from models.tasks.control.policy import Policy, best_actions
from models.tasks.control.transitions import ANY_ACTION, Transitions, read_log
from models.tasks.fingerprints import among
from models.tasks.reports import Evaluation, seen_warnings
from models.tasks.tabular.spelling import check_labels

#: The share of the discounted future that may be unlogged before the returns stop comparing.
_MOST_CUT_OFF = 0.1


class PolicyArchive(TypedDict):
    fingerprints: Array
    naive: float


def constant_value(log: Transitions, gamma: float) -> float:
    """The one value for all states and actions that has the least Bellman error."""
    kept = 1 - gamma * ~log.done
    return float(kept @ log.rewards / (kept @ kept)) if kept.any() else 0.0


def _mean(values: Array) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None


class PolicyScores:
    def __init__(self, policy: Policy, log: Transitions) -> None:
        self._log, self._gamma, self._actions = log, policy.state["gamma"], policy.actions.classes
        self._values = values = policy.values(Rows(log.states))
        self._best = np.fmax.reduce(values, axis=1)
        # After the actions come one that training did not have, and ANY_ACTION.
        padded = np.column_stack([values, np.full(len(log), np.nan), self._best])
        self._taken = padded[np.arange(len(log)), log.actions]
        onward = np.fmax.reduce(policy.values(Rows(log.next_states)), axis=1)
        self._errors = self._bellman_errors(self._taken, onward)
        episodes = np.unique(log.episodes, return_index=True, return_counts=True)
        _, self._starts, self._lengths = episodes
        self._cut_off = ~log.done[self._starts + self._lengths - 1]
        steps = np.arange(len(log)) - self._starts.repeat(self._lengths)
        returns = np.add.reduceat(log.rewards * self._gamma**steps, self._starts)
        # Both returns are means over the same episodes: those whose first state has a value.
        valued = ~np.isnan(self._best[self._starts])
        self._logged_return = _mean(returns[valued] if valued.any() else returns)

    def _bellman_errors(self, taken: Array | float, onward: Array | float) -> Array:
        log = self._log
        return np.asarray(log.rewards + self._gamma * np.where(log.done, 0, onward) - taken)

    def _figures(self, errors: Array, estimated_return: float | None) -> Metrics:
        squared = _mean(errors**2)
        return {
            "bellman_error": squared and squared**0.5,
            "estimated_return": estimated_return,
            "logged_return": self._logged_return,
        }

    def metrics(self) -> Metrics:
        actions = self._log.actions
        agrees = (best_actions(self._values) == actions)[actions != ANY_ACTION]
        figures = self._figures(self._errors, _mean(self._best[self._starts]))
        figures["coverage"] = _mean(~np.isnan(self._values).ravel())
        figures["rows_covered"] = _mean(~np.isnan(self._taken))
        return finite(figures | {"agreement": _mean(agrees)})

    def baseline(self, value: float) -> Metrics:
        """One value everywhere, and carrying on as the log did."""
        errors = self._bellman_errors(value, value)[~np.isnan(self._errors)]
        return finite(self._figures(errors, self._logged_return))

    def breakdown(self) -> dict[str, Any]:
        chosen = best_actions(self._values)
        return {
            "episodes": len(self._starts),
            "episodes_cut_off": int(self._cut_off.sum()),
            "mean_steps": float(self._lengths.mean()),
            "actions": [
                {
                    "action": action,
                    "logged": int((self._log.actions == code).sum()),
                    "chosen": int((chosen == code).sum()),
                    "coverage": _mean(~np.isnan(self._values[:, code])),
                }
                for code, action in enumerate(self._actions)
            ],
        }

    def warnings(self) -> list[str]:
        if np.mean(self._cut_off * self._gamma**self._lengths) <= _MOST_CUT_OFF:
            return []
        return [
            "Many episodes stop without `done`, so `logged_return` lacks rewards that "
            "`estimated_return` counts. If episodes are interleaved, put their id in `split.group`."
        ]


def score(policy: Policy, archive: PolicyArchive, table: Table) -> ScoredRows:
    raise InputError(
        "nothing_to_compare",
        "A log cannot show which of two policies is better. Try them side by side.",
    )


def evaluate(policy: Policy, archive: PolicyArchive, table: Table) -> Evaluation:
    log, warnings = read_log(table, policy.inputs, policy.actions, policy.state["columns"])
    warnings += check_labels(policy.actions, table, "have no value")
    scores, seen = PolicyScores(policy, log), among(log.fingerprints(), archive["fingerprints"])
    # Returns need whole episodes, so an episode is unseen where any of its steps is.
    unseen = np.isin(log.episodes, log.episodes[~seen])
    unseen_metrics = {}
    if unseen.any():
        unseen_metrics = (
            scores if unseen.all() else PolicyScores(policy, log.take(unseen))
        ).metrics()
    return Evaluation(
        rows=len(log),
        metrics=scores.metrics(),
        baseline=scores.baseline(archive["naive"]),
        rows_seen_in_training=int((~unseen).sum()),
        unseen_metrics=unseen_metrics,
        rows_without_target=len(table) - len(log),
        evaluation=scores.breakdown(),
        warnings=warnings + scores.warnings() + seen_warnings(int((~unseen).sum()), len(log)),
    )
