"""The train request of the control task, and the checks that need only a dataset's profile."""

import re
from collections import Counter
from collections.abc import Mapping

from pydantic import Field

from models.errors import InputError, quote
from models.tables.columns import Names, Profile, fold
from models.tasks.params import Params
from models.tasks.requests import TrainRequest

MOST_ACTIONS, MOST_STATE_COLUMNS = 100, 200
_NEXT_NAMES = ("next_{}", "{}_next", "next {}", "next{}", "new_{}", "{}'")
_DONE_NAMES = ("done", "terminated", "terminal", "is_terminal")
_EPISODE_NAME = re.compile(r"episode[ _]?(id)?")


class ControlParams(Params):
    gamma: float = Field(0.95, ge=0, le=1)
    """The discount: a reward one step later is worth this much."""


class ControlRequest(TrainRequest):
    state: list[str] | None = Field(None, min_length=1, max_length=MOST_STATE_COLUMNS)
    """Default: every column x that has a column next_x or x_next beside it."""
    next_state: list[str] | None = Field(None, min_length=1, max_length=MOST_STATE_COLUMNS)
    """The state after the action, in the order of `state`. Default: next_x or x_next for each x."""
    action: str = "action"
    reward: str = "reward"
    """What the row's step earned."""
    done: str | None = None
    """True where nothing is earned after this row. Default: a column done, terminated or
    terminal. Null means that there is none."""

    def resolve(self, profiles: Mapping[str, Profile], task: str | None) -> str:
        profile = profiles["dataset"]
        names = Names([column.name for column in profile.columns])
        self.resolve_split(profile)
        if self.split.group is None and self.split.time is None:
            episodes = (x.name for x in profile.columns if _EPISODE_NAME.fullmatch(fold(x.name)))
            self.split.group = next(episodes, None)
        if "done" not in self.model_fields_set:
            self.done = next(filter(None, map(names.find, _DONE_NAMES)), None)
        self._resolve_outcome(profile)
        self.state, self.next_state = self._paired_states(profile, names)
        roles = Counter([*self.state, *self.next_state, self.action, self.reward, self.done])
        name, uses = roles.most_common(1)[0]
        if uses > 1:
            raise InputError(
                "invalid_request", f"The column {quote(name)} is named twice. Give it one role."
            )
        return "control"

    def _resolve_outcome(self, profile: Profile) -> None:
        action, reward = profile.select([self.action, self.reward])
        self.action, self.reward = action.name, reward.name
        if (
            action.type == "datetime"
            or action.kind.cell is bytes
            or not 1 <= action.distinct <= MOST_ACTIONS
        ):
            raise InputError(
                "invalid_action",
                f"The action {quote(action.name)} is a {action.type} with {action.distinct:,} "
                f"values. It takes 1 to {MOST_ACTIONS} labels: round a quantity to a few levels.",
            )
        if reward.type not in ("number", "boolean") or reward.missing == profile.rows:
            raise InputError("invalid_reward", f"The reward {quote(reward.name)} needs numbers.")
        if self.done is not None:
            done = profile.column(self.done)
            self.done = done.name
            if not done.is_yes_or_no and done.missing < profile.rows:
                raise InputError(
                    "invalid_done", f"The column {quote(done.name)} needs true or false, 1 or 0."
                )

    def _paired_states(self, profile: Profile, names: Names) -> tuple[list[str], list[str]]:
        def successor(name: str) -> str | None:
            return next(filter(None, (names.find(x.format(name)) for x in _NEXT_NAMES)), None)

        others = (self.action, self.reward, self.done)
        paired = [x.name for x in profile.columns if x.name not in others and successor(x.name)]
        state = profile.select(self.state or paired)
        after = profile.select(self.next_state or filter(None, (successor(x.name) for x in state)))
        if len(state) != len(after) or not 1 <= len(state) <= MOST_STATE_COLUMNS:
            raise InputError(
                "invalid_state",
                f"There are {len(state)} state columns and {len(after)} for the next state. Name "
                f"1 to {MOST_STATE_COLUMNS} in `state`, and as many in `next_state`, in one order.",
            )
        for column in state:
            if column.kind.cell is bytes or column.missing == profile.rows:
                raise InputError(
                    "invalid_state",
                    f"The state column {quote(column.name)} is empty or an image. Leave it out.",
                )
        return [x.name for x in state], [x.name for x in after]
