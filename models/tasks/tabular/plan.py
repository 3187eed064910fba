"""Choose a table's features and its split, so that held-out rows are like those that come next."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from models.arrays import Array, sample_rows
from models.errors import quote, quote_all
from models.features.extract import FeatureExtractor
from models.features.ids import RepeatedId, find_repeated_ids, group_codes
from models.features.inputs import Inputs
from models.features.params import FeatureParams
from models.features.scaled import ScaledEncoder
from models.features.select import Selection, fit_inputs, select_features
from models.insight.time_effect import time_matters
from models.tables.columns import Column
from models.tables.table import Table
from models.tables.times import RowTime, find_row_times, holds_times, holds_years
from models.tasks.fingerprints import ROW_NUMBER, fingerprint_rows, group_digests
from models.tasks.requests import FEWEST_ROWS_TO_SPLIT
from models.tasks.tabular.duplicates import Repeats, find_repeats
from models.tasks.tabular.head import Head
from models.tasks.tabular.sides import find_sides, find_split_column
from models.training.data import TrainingSpec
from models.training.split import ASKED, Holdout, SplitKeys

#: Limits of the test for an effect of time. More rows would find effects too small to matter.
_MOST_ROWS, _MOST_COLUMNS, _MOST_CATEGORIES, _MOST_TARGETS = 5_000, 40, 10, 5


@dataclass(frozen=True)
class Plan:
    selection: Selection
    fingerprints: Array
    repeats: Repeats
    keys: SplitKeys
    #: The column whose rows stay together on a cluster.
    hashed_by: str | None
    #: When each row arose, where the table tells, whether or not the split goes by it.
    times: Array | None


def make_plan(spec: TrainingSpec, table: Table, head: Head, y: Array) -> Plan:
    request, split = spec.request, spec.request.split
    sides_in = find_split_column(table, split, request.target_names())
    reserved = {*request.reserved_names(), *filter(None, [split.group, sides_in])}
    if split.time or split.group or split.method == "random" or spec.on_cluster:
        sides_in = None
    times = find_row_times(table, reserved)
    if split.time:
        times = [RowTime(split.time, table.numeric(split.time))]
    ids = find_repeated_ids(table, reserved | {x.name for x in times})
    large = [x for x in ids if x.has_many_rows]
    # A time that is one for each store, say, is the day on which it opened.
    times = [x for x in times if x.orders_rows or not any(y.fixes(x.filled()) for y in large)]
    row_times = times[0].filled() if times else None
    shared = {x.name for x in ids if x.is_shared(row_times)}
    if spec.base is None:
        # A column that is left out may still tell which rows belong together, or their order.
        barred = {*reserved, *request.leave_out}
        selection = select_features(table, request.features, barred, request.params, shared)
    else:
        selection = Selection(list(Inputs.load(spec.base.state["inputs"]).specs))
    fingerprints = fingerprint_rows(table, selection.columns, y)
    repeats = find_repeats(table, selection.columns, y, fingerprints)

    # An id that the user names as a feature is one that they expect to see again.
    shared |= {x.name for x in ids if x.is_named and x.name in (request.features or ())}
    group = next((x for x in ids if x.name not in shared), None)
    keys = SplitKeys(len(y), head.strata(y), pools_origins=head.is_supervised)
    keys = replace(keys, sides=find_sides(table, split, sides_in))
    if keys.is_predefined:
        why = (
            ASKED
            if split.column
            else 'the dataset has that column. To mix them, set `"split": {"method": "random"}`'
        )
        keys = replace(keys, groups=repeats.groups, column=sides_in, why=why)
    elif split.time:
        keys = replace(keys, times=times[0].values, column=split.time, why=ASKED)
    elif split.group:
        keys = replace(keys, groups=group_codes(table, split.group), column=split.group, why=ASKED)
    elif split.method == "random":
        keys = replace(keys, why=ASKED)
    else:
        keys = _split_by_group(keys, group, repeats, selection)
        # A year that does not follow the row order is an attribute, such as a car's, and no time.
        times = [x for x in times if x.orders_rows or not x.is_year]
        if times and head.is_supervised and len(y) >= FEWEST_ROWS_TO_SPLIT:
            matter = (x for x in times if _time_matters(table, selection, y, keys, x))
            keys = _split_by_time(keys, next(matter, None), times, spec)
    by_row = split.method == "random" or repeats.are_common(len(y))
    hashed_by = split.group or (group.name if group and split.method == "auto" else None)
    hashed_by = hashed_by or (ROW_NUMBER if by_row else None)
    keys = replace(keys, digests=partial(group_digests, table, hashed_by, fingerprints))
    return Plan(selection, fingerprints, repeats, keys, hashed_by, row_times)


def _split_by_group(
    keys: SplitKeys, group: RepeatedId | None, repeats: Repeats, selection: Selection
) -> SplitKeys:
    groups = _merge_groups(group.codes, repeats.groups) if group else None
    if group is None or groups is None:
        return replace(keys, groups=repeats.groups, why="no time or group calls for another split")
    why = (
        f"it looks like an id that new rows will not share (about {group.sizes.mean():.0f} rows "
        'each). If they will, set `"split": {"method": "random"}`'
    )
    is_feature = any((x.name, x.type) == (group.name, "category") for x in selection.columns)
    return replace(keys, groups=groups, column=group.name, why=why, group_is_feature=is_feature)


def _merge_groups(groups: Array, copies: Array | None) -> Array | None:
    """Connected components of both groupings. None where copies chain most groups into one."""
    if copies is None:
        return groups
    first, second = (np.unique_inverse(x).inverse_indices for x in (groups, copies))
    links = coo_array((np.ones(len(first)), (first, len(first) + second)), (2 * len(first),) * 2)
    joined: Array = connected_components(links, directed=False)[1][first]
    largest = max(int(np.bincount(first).max()), len(joined) // 5)
    return joined if np.bincount(joined).max() <= largest else None


def _split_by_time(
    keys: SplitKeys, time: RowTime | None, tried: list[RowTime], spec: TrainingSpec
) -> SplitKeys:
    if time is None:
        why = f"the target does not change with {quote_all(x.name for x in tried)}"
        return keys if keys.column else replace(keys, why=why)
    by_time = replace(keys, times=time.filled(), column=time.name)
    split = spec.request.split
    parts = Holdout(split, 0)(by_time).named()
    if spec.on_cluster:
        obstacle = "a cluster cannot split by time"
    elif len(parts) < 1 + bool(split.validation) + bool(split.test):
        obstacle = "its moments are too few to split by"
    elif keys.strata is not None and not all(np.ptp(keys.strata[x]) for x in parts.values()):
        obstacle = "some period has one class only"
    else:
        return replace(by_time, why="the target changes over time")
    warning = f"The target changes with {quote(time.name)}, but {obstacle}."
    warning += " Later rows may fare worse than the figures say."
    return replace(keys, why=keys.why if keys.column else obstacle, warning=warning)


def _time_matters(
    table: Table, selection: Selection, y: Array, keys: SplitKeys, time: RowTime
) -> bool:
    rows = np.flatnonzero(~np.isnan(time.values))
    if keys.groups is not None:
        # Rows of one group are alike, and would pass for an effect of their time.
        shuffled = np.random.default_rng(0).permutation(rows)
        rows = np.sort(shuffled[np.unique(keys.groups[shuffled], return_index=True)[1]])
    rows = sample_rows(rows, _MOST_ROWS, 0)
    some, targets = table.take(rows), y[rows].reshape(len(rows), -1)
    if keys.strata is not None:
        commonest = np.argsort(-np.bincount(y.astype(int)), kind="stable")
        targets = targets == commonest[:-1]
    return time_matters(
        time.values[rows], _plain_features(some, selection), targets[:, :_MOST_TARGETS] * 1.0
    )


def _plain_features(table: Table, selection: Selection) -> Array:
    """Scaled numbers and the commonest categories, without anything that is a time."""
    params = FeatureParams(max_categories=_MOST_CATEGORIES)

    def is_plain(column: Column) -> bool:
        if column.type != "number":
            return column.type in ("boolean", "category")
        values = table.numeric(column.name)
        return not (holds_times(column, values) or holds_years(column, values))

    plain = list(islice(filter(is_plain, selection.columns), _MOST_COLUMNS))
    specs = fit_inputs(plain, table, np.arange(len(table)), params)
    if not (specs := [x for x in specs if x.is_number_or_code]):
        return np.zeros((len(table), 1))
    rows = (inputs := Inputs(specs)).read_columns(table.frame)
    encoder = ScaledEncoder.fit(FeatureExtractor.fit(inputs, rows, params, []), rows, "zscore")
    return np.asarray(encoder.encode(rows)).clip(-5, 5)
