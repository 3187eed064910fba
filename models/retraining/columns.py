"""The columns that a model needs, and an upload put under the description of its history."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from models.arrays import Array
from models.digests import salted_digests
from models.retraining.names import match_names
from models.tables.columns import Column, ColumnProfile, Profile
from models.tables.profile import Profiler
from models.tables.respell import respell
from models.tables.series import unreadable_rows
from models.tables.table import Table
from models.tasks.fingerprints import cell_values, digest_text

#: Filled only in rows that come from the prediction log.
PREDICTED_AT = "predicted_at"


@dataclass(frozen=True)
class Roles:
    features: tuple[str, ...]
    targets: tuple[str, ...] = ()
    #: Says when a row was recorded.
    time: str | None = None
    #: For a recommender: the user and the item, which are among the features.
    ids: tuple[str, ...] = ()
    #: Whether the targets are labels, and not quantities.
    has_classes: bool = False
    #: For an event log: its type, quantity and basket. They are features that tell rows apart.
    of_event: tuple[str, ...] = ()
    #: Which of those is the basket, whose values are new in each upload.
    basket: str | None = None

    @property
    def descriptive(self) -> list[str]:
        return list(dict.fromkeys([*self.features, *filter(None, [self.time])]))

    @property
    def needed(self) -> list[str]:
        return [*self.descriptive, *self.targets]


def profiled(frame: pl.DataFrame, columns: list[ColumnProfile]) -> Table:
    """Raises `CellError` for a cell that its column refuses."""
    profiler = Profiler([Column(**x.description()) for x in columns])
    return Table(profiler.add(frame), profiler.finish())


def renamed(table: Table, names: list[str]) -> Table:
    """With these names for the columns that match them."""
    found = match_names(table.frame.columns, names)
    columns = [
        x.model_copy(update={"name": found.get(x.name, x.name)}) for x in table.profile.columns
    ]
    return Table(table.frame.rename(found), Profile(rows=table.profile.rows, columns=columns))


def conform(old: Table, new: Table, roles: Roles) -> tuple[Table, Table]:
    """Both with the columns of either, blank where one lacks them, and described alike."""
    theirs = {x.name: x for x in new.profile.columns}
    shared, cells = [], []
    for column in old.profile.columns:
        if (uploaded := theirs.pop(column.name, None)) is None:
            cells.append(old.frame[column.name].clear(len(new)))
        else:
            series = new.frame[column.name]
            uploaded = uploaded.model_copy(update={"type": column.type})
            # A column that no version reads must not stop an upload.
            if column.name not in roles.needed and unreadable_rows(series, uploaded):
                column = column.model_copy(update={"type": "category"})
            cells.append(respell(series, uploaded.model_copy(update={"type": column.type}), column))
        shared.append(column)
    added = [new.frame[name] for name in theirs]
    profile = Profile(rows=len(old) + len(new), columns=[*shared, *theirs.values()])
    widened = old.frame.with_columns(x.clear(len(old)) for x in added)
    return Table(widened, profile), Table(pl.DataFrame([*cells, *added]), profile)


def values_of(table: Table, name: str) -> Array:
    """Floats that are equal for cells that mean the same, with NaN for a blank one."""
    column = table.profile.column(name)
    values = cell_values(table, column)
    if values.dtype != np.uint64:
        return values
    return np.where(values == digest_text(None), np.nan, values >> np.uint64(11))


def digests_of(table: Table, name: str) -> Array:
    """A row's digest is the sum of its columns', so that one can be left out."""
    return salted_digests(values_of(table, name), digest_text(name))


def row_digests(table: Table, names: list[str]) -> Array:
    return sum((digests_of(table, x) for x in names), np.zeros(len(table), np.uint64))


def is_labelled(table: Table, roles: Roles) -> Array:
    blank = [np.isnan(values_of(table, x)) for x in roles.targets]
    return ~np.any([np.zeros(len(table), bool), *blank], axis=0)


def is_logged(table: Table) -> Array:
    if PREDICTED_AT not in table.frame:
        return np.zeros(len(table), bool)
    return table.frame[PREDICTED_AT].is_not_null().to_numpy()
