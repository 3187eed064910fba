"""Q-values from a log: a table for discrete states, and a smooth function for continuous ones."""

from typing import Literal, TypedDict

from pydantic import Field

from models.families.rl.values import FittedQ, QTable, RlWeights
from models.family import Family, PolicyFamily
from models.features.inputs import Inputs
from models.tasks.control.policy import CONTROL, ActionValues
from models.tasks.control.requests import ControlParams, ControlRequest
from models.tasks.params import Situation, unless


class RlParams(ControlParams):
    method: Literal["exact", "fitted"] | None = None
    """A table of Q-values, or fitted Q iteration. Default: exact where the states are discrete."""
    iterations: int | None = Field(None, ge=1, le=100_000)
    """How many steps the values look ahead. Default: for exact, until they settle; for fitted,
    until the discount is under 0.005, and at most 1,000."""
    centers: int = Field(200, ge=1, le=1_000)
    """For fitted: the number of Gaussian bumps that make up a value function."""
    width: float = Field(0.8, ge=0.01, le=100)
    """For fitted: a bump's width, as a multiple of the states' spread."""
    l2: float = Field(1.0, ge=1e-6, le=1e9)
    """For fitted: the ridge penalty. Past 5,000 rows it grows with their square root."""
    min_support: int = Field(3, ge=1, le=1_000)
    """For fitted: how often an action must be logged near a state to have a value there."""

    def unused(self, case: Situation) -> dict[str, str]:
        of_fitted = "centers", "width", "l2", "min_support"
        return unless(self.method != "exact", 'unless `method` is "fitted"', *of_fitted)


class RlDetails(TypedDict, total=False):
    states: int
    pairs_logged: int
    iterations: int
    centers: int


def load(inputs: Inputs, weights: RlWeights) -> ActionValues:
    return QTable(weights) if weights["method"] == "exact" else FittedQ(inputs, weights)


FAMILY: PolicyFamily[RlParams, RlWeights] = Family(
    name="rl",
    summary="A policy from logged transitions",
    request=ControlRequest.with_params(RlParams),
    tasks=(CONTROL,),
    load=load,
    details=RlDetails,
)
