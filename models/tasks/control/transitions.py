"""A table read as a log of transitions, and the episodes that they form."""

from dataclasses import dataclass, replace

import numpy as np

from models.arrays import Array, State
from models.digests import digest_columns
from models.errors import InputError
from models.features.inputs import Inputs
from models.features.rows import Rows
from models.tables.columns import Input, Names
from models.tables.series import factorize
from models.tables.table import Table
from models.tasks.tabular.labels import Labels

#: The action of a last row that has none: its reward comes whatever is done.
ANY_ACTION = -1


@dataclass(frozen=True)
class Transitions:
    """An episode's rows are adjacent and in order."""

    states: Array
    #: Codes of `Labels`, or ANY_ACTION.
    actions: Array
    rewards: Array
    next_states: Array
    done: Array
    episodes: Array
    #: Where each row is in the table.
    positions: Array

    def __len__(self) -> int:
        return len(self.rewards)

    def take(self, rows: Array) -> Transitions:
        return Transitions(**{name: column[rows] for name, column in vars(self).items()})

    def expand_any_action(self, actions: int) -> Transitions:
        """With each row of ANY_ACTION repeated for every action."""
        named, free = (np.flatnonzero(x) for x in (self.actions >= 0, self.actions < 0))
        codes = np.concatenate([self.actions[named], np.tile(np.arange(actions), len(free))])
        return replace(self.take(np.concatenate([named, free.repeat(actions)])), actions=codes)

    def fingerprints(self) -> Array:
        columns = [*self.states.T, self.actions, self.rewards, *self.next_states.T, self.done]
        return digest_columns((column.astype(float) for column in columns), len(self))


def state_inputs(table: Table, state: list[str], next_state: list[str]) -> Inputs:
    """A state column and its successor share one type and one vocabulary."""
    specs = []
    for now, after in zip(*map(table.profile.select, (state, next_state)), strict=True):
        spec = Input(**now.description())
        alike = now.type == after.type or after.missing == len(table)
        if not now.kind.is_numeric or not alike:
            spelled = (table.texts(x.name).drop_nulls().unique() for x in (now, after))
            spec.type, spec.categories = "category", sorted(set().union(*spelled))
        specs.append(spec)
    return Inputs(specs)


def read_log(
    table: Table, inputs: Inputs, labels: Labels, columns: State
) -> tuple[Transitions, list[str]]:
    """The complete rows, and warnings. `columns` names the roles beyond state and action."""

    def read(specs: list[Input]) -> Rows:
        return Inputs(specs).read_columns(table.frame, table.profile)

    successors = [
        spec.model_copy(update={"name": name})
        for spec, name in zip(inputs.specs, columns["next_state"], strict=True)
    ]
    states, after = read(inputs.specs), read(successors)
    nowhere = np.asarray(np.isnan(after.values).all(axis=1))
    for spec in successors:
        if spec.categories is not None:  # An unseen category reads as NaN, and yet is a state.
            nowhere &= table.texts(spec.name).is_null().to_numpy()
    done = nowhere
    if columns["done"] is not None:
        flags = read([Input(name=columns["done"], type="boolean")]).values[:, 0]
        done = np.where(np.isnan(flags), nowhere, flags == 1)
    rewards = read([Input(**columns["reward"])]).values[:, 0]
    actions = labels.codes(table)
    actions[np.isnan(actions) & done] = ANY_ACTION

    kept = np.flatnonzero(~np.isnan(actions + rewards) & (done | ~nowhere))
    if not len(kept):
        raise InputError("invalid_log", "No row has an action, a reward and a next state or end.")
    warnings = states.warnings + after.warnings
    if dropped := len(table) - len(kept):
        warnings.append(f"{dropped} rows lack an action, reward or next state and were left out.")
    codes = np.nan_to_num(actions).astype(int)
    positions = np.arange(len(done))
    whole = Transitions(states.values, codes, rewards, after.values, done, codes, positions)
    return _in_episodes(whole.take(kept), table, columns), warnings


def _in_episodes(log: Transitions, table: Table, columns: State) -> Transitions:
    """An episode ends at `done`, and where the group changes or, without one, the chain breaks."""
    names = Names(table.frame.columns)
    if columns["time"] and names.find(columns["time"]):
        log = log.take(np.argsort(table.numeric(columns["time"])[log.positions], kind="stable"))
    if columns["group"] and names.find(columns["group"]):
        groups = group_numbers(log, table, columns["group"])
        log, breaks = log.take(np.argsort(groups, kind="stable")), np.diff(np.sort(groups)) != 0
    else:
        breaks = ~np.all(list(map(_follows, log.states.T, log.next_states.T, strict=True)), axis=0)
    return replace(log, episodes=np.concatenate([[0], np.cumsum(breaks | log.done[:-1])]))


def _follows(now: Array, after: Array) -> Array:
    """Whether each value is the one that the row before led to, but for rounding."""
    steps = np.abs(after - now)
    # Large values can be close and yet a whole step apart.
    step = np.median(steps[steps > 0]) if (steps > 0).any() else np.inf
    close = np.isclose(now[1:], after[:-1], rtol=1e-6, equal_nan=True)
    return np.asarray(close & ~(np.abs(now[1:] - after[:-1]) > step / 2))


def group_numbers(log: Transitions, table: Table, name: str) -> Array:
    return np.take(factorize(table.texts(name, verbatim=True))[1], log.positions)
