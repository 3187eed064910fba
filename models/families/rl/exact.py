"""Value iteration on the rewards and transition frequencies that the log shows."""

import numpy as np
from scipy.sparse import csr_array

from models.errors import LimitError
from models.families.rl import RlParams
from models.families.rl.values import RlWeights, find_states, state_keys
from models.family import Fit
from models.run import Run
from models.tasks.control.training import Experience

_MOST_ITERATIONS, _MOST_VALUES = 20_000, 10_000_000


def fit_exact(experience: Experience, params: RlParams, run: Run) -> Fit[RlParams, RlWeights]:
    log, actions = experience.log, experience.actions
    keys, first, state = np.unique(state_keys(log.states), return_index=True, return_inverse=True)
    if len(keys) * actions > _MOST_VALUES:
        raise LimitError(
            "model_too_large",
            f"{len(keys):,} states with {actions} actions are past the limit of {_MOST_VALUES:,} "
            "values. Use the method `fitted`, or fewer state columns.",
        )
    # Only logged pairs exist here, so no other can be chosen or bootstrapped from.
    codes = state * actions + log.actions
    pairs, pair, counts = np.unique(codes, return_inverse=True, return_counts=True)
    starts = np.searchsorted(pairs, np.arange(len(keys)) * actions)
    rewards = np.bincount(pair, log.rewards) / counts
    next_state, origin = find_states(keys, log.next_states[~log.done]), pair[~log.done]
    transitions = csr_array(
        (1 / counts[origin], (origin, next_state)), shape=(len(pairs), len(keys) + 1)
    )
    marks_ends = bool(log.done.any())

    q, most, settled, step = np.zeros(len(pairs)), params.iterations or _MOST_ITERATIONS, False, 0
    while step < most and not settled:
        best = np.maximum.reduceat(q, starts)
        # Where rewards are costs, a zero would make an unexplored state look best.
        unexplored = min(0.0, best.min()) if marks_ends else 0.0
        before, q = q, rewards + params.gamma * (transitions @ np.append(best, unexplored))
        change, step = np.abs(q - before).max(), step + 1
        settled = change <= 1e-13 * np.abs(q).max()
        if step % 50 == 1:
            run.report(step / most, step, change=change)

    warnings = []
    if not settled and params.iterations is None:
        warnings.append(f"The values had not settled after {most:,} steps. Lower `gamma`.")
    if dead_ends := int((next_state == len(keys)).sum()):
        worth = "the worst known state, and at most 0" if marks_ends else "an end"
        warnings.append(
            f"{dead_ends} rows lead to a state with no logged action. It counts as {worth}."
        )
    values = np.full((len(keys), actions), np.nan)
    values.ravel()[pairs] = q
    weights: RlWeights = {"method": "exact", "states": log.states[first], "values": values}
    details = {"states": len(keys), "pairs_logged": len(pairs), "iterations": step}
    return Fit(weights, params, details=details, warnings=warnings)
