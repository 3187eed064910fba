"""Choose between a table and a fitted function."""

import numpy as np

from models.families.rl import FAMILY, RlParams
from models.families.rl.exact import fit_exact
from models.families.rl.fitted import fit_q_iteration
from models.families.rl.values import RlWeights, state_keys
from models.family import Fit
from models.run import Run
from models.tasks.control.training import Experience
from models.tasks.params import Situation, refuse_unused

_SMALL_TABLE_STATES = 100
_VISITS_PER_STATE = 4


@FAMILY.trainer
def fit(experience: Experience, _: None, params: RlParams, run: Run) -> Fit[RlParams, RlWeights]:
    method = params.method or ("exact" if _is_discrete(experience) else "fitted")
    solve = fit_exact if method == "exact" else fit_q_iteration
    params = params.model_copy(update={"method": method})
    refuse_unused([params], Situation("control"))
    return solve(experience, params, run)


def _is_discrete(experience: Experience) -> bool:
    """Whether states recur, or are labels or a few whole numbers."""
    states = experience.log.states
    if all(spec.type in ("category", "boolean") for spec in experience.inputs.specs):
        return True
    visits = np.unique(state_keys(states), return_counts=True)[1]
    whole = not np.nan_to_num(states % 1).any()
    # The share of states seen once estimates how often a new row brings a new state.
    few_new = (visits == 1).sum() < len(states) / 20
    recur = len(visits) * _VISITS_PER_STATE <= len(states) and few_new
    return bool(recur or (whole and len(visits) <= _SMALL_TABLE_STATES))
