"""Find the columns whose values name a store or a patient, and judge whether new rows share them.

An id that new rows will share is a feature. One that they will not share is a group, whose rows
must stay on one side of the split.
"""

from dataclasses import dataclass

import numpy as np

from models.arrays import Array
from models.tables.columns import ColumnProfile, is_named_as_id
from models.tables.series import factorize
from models.tables.table import Table

#: With fewer values than this, an id is a category like any other.
FEWEST_IDS = 20
#: The rows that an id needs on average to be a feature: where dates show that it recurs, where it
#: has at most three times as many values as that, and otherwise.
_ROWS_IF_RECURRING, _ROWS_IF_FEW_VALUES, _ROWS_IF_UNDATED = 10, 15, 25
_LATEST_SHARE = 0.2


def group_codes(table: Table, name: str) -> Array:
    """A code from 0 for each row's value. A row without one belongs with no other."""
    ids = table.texts(name, verbatim=True)
    distinct, codes = factorize(ids)
    return np.where(ids.is_null().to_numpy(), len(distinct) + np.arange(len(ids)), codes)


@dataclass(frozen=True)
class RepeatedId:
    name: str
    codes: Array
    #: The number of rows of each value.
    sizes: Array
    is_named: bool

    @property
    def has_many_rows(self) -> bool:
        few_values = len(self.sizes) <= 3 * self.sizes.mean()
        return bool(self.sizes.mean() >= (_ROWS_IF_FEW_VALUES if few_values else _ROWS_IF_UNDATED))

    def fixes(self, times: Array) -> bool:
        """Whether all rows of a value have one time."""
        one = np.empty(self.codes.max() + 1)
        one[self.codes] = times
        return bool((one[self.codes] == times).all())

    def is_shared(self, times: Array | None) -> bool:
        """Whether new rows will bring known values, as the latest rows did."""
        if times is None:
            return self.has_many_rows
        latest = times >= np.quantile(times, 1 - _LATEST_SHARE, method="higher")
        recurs = np.isin(self.codes[latest], self.codes[~latest]).mean() >= 0.5
        return bool(recurs and (self.sizes.mean() >= _ROWS_IF_RECURRING or not self.is_named))


def find_repeated_ids(table: Table, reserved: set[str]) -> list[RepeatedId]:
    """The coarsest first, and those that are named as ids before the others."""
    found = []
    for column in table.profile.columns:
        named, series = is_named_as_id(column), table.frame[column.name]
        if column.name in reserved or not (named or _may_be_id(column, table)):
            continue
        if not FEWEST_IDS <= series.drop_nulls().n_unique() < series.count():
            continue
        codes = group_codes(table, column.name)
        sizes = np.unique(codes[series.is_not_null().to_numpy()], return_counts=True)[1]
        one, is_number = RepeatedId(column.name, codes, sizes, named), column.type == "number"
        if (
            named
            or (one.has_many_rows and not is_number)
            or _comes_in_batches(codes, sizes, is_number)
        ):
            found.append(one)
    return sorted(found, key=lambda x: (not x.is_named, len(x.sizes)))


def _may_be_id(column: ColumnProfile, table: Table) -> bool:
    if column.type == "number" and column.whole and column.distinct >= FEWEST_IDS:
        # Only a number that stands in runs can be told from a quantity.
        head = table.frame[column.name].head(200)
        return 2 * len(head.rle()) <= len(head)
    return column.type == "category"


def _comes_in_batches(codes: Array, sizes: Array, is_number: bool) -> bool:
    """Whether each value's rows were collected together, and not drawn one by one."""
    if (sizes == 1).mean() > 0.1 or len(sizes) < 2 * min(sizes.mean(), _ROWS_IF_UNDATED):
        return False
    in_runs = np.count_nonzero(np.diff(codes)) < 1.2 * len(sizes)
    if is_number:
        return bool(in_runs and sizes.std() < 0.5 * sizes.mean())
    # Independent draws give sizes whose variance is their mean, or more.
    return bool(in_runs or sizes.var() < 0.3 * sizes.mean())
