"""Give a retrained model's clusters the numbers that the same rows have in the live version."""

from contextlib import suppress
from hashlib import blake2b

import numpy as np
import polars as pl
from scipy.optimize import linear_sum_assignment

from models.arrays import Array, State, sample_rows
from models.catalog import load_predictor
from models.errors import CellError
from models.features.inputs import Inputs
from models.tables.columns import Names
from models.tables.table import Table
from models.tasks.base import PredictOptions
from models.tasks.tabular.unsupervised import Numbering

_MATCHED_ROWS = 20_000


def best_numbers(labels: Array, earlier: Array, count: int) -> Array:
    """A number below `count` for each cluster, so that most rows keep their `earlier` one."""
    # An assignment problem on the rows that each pair of clusters shares.
    shared = np.zeros((count, count))
    np.add.at(shared, (labels[earlier < count], earlier[earlier < count]), 1)
    # The tie-break totals under one row, and keeps unmatched clusters in their order.
    places = np.arange(count)
    numbers: Array = linear_sum_assignment(shared + np.outer(places, places) / count**3, True)[1]
    return numbers


def number_clusters(
    served: State, measured: State, live: State | None, table: Table, asked: Numbering | None
) -> tuple[Numbering, Array]:
    """The numbers for the served fit's clusters, and those that suit them for the measured fit."""
    some = table.take(sample_rows(np.arange(len(table)), _MATCHED_ROWS, 0))
    labels, count = _clusters_of(served, some)
    digest = blake2b(labels.astype("<i8").tobytes(), digest_size=8).hexdigest()
    if asked is not None and (asked.clusters, len(asked.numbers)) == (digest, count):
        numbers = np.array(asked.numbers)
    elif live is not None and (readable := _as_inputs_of(live, some)) is not None:
        numbers = best_numbers(labels, _clusters_of(live, readable)[0], count)
    else:
        numbers = np.arange(count)
    measured_labels = _clusters_of(measured, some)[0]
    numbering = Numbering(clusters=digest, numbers=numbers.tolist())
    return numbering, best_numbers(measured_labels, numbers[labels], count)


def _clusters_of(state: State, table: Table) -> tuple[Array, int]:
    """Each row's cluster, and how many there are."""
    predictor = load_predictor(state)
    rows = predictor.inputs.read_columns(table.frame, table.profile)
    answer = predictor.predict(rows, PredictOptions())
    return answer["predictions"], answer["distances"].shape[1]


def _as_inputs_of(version: State, table: Table) -> Table | None:
    """A column that is gone, or of another kind now, counts as missing. None where all are."""
    names, known, gaps = Names(table.frame.columns), 0, []
    for spec in Inputs.load(version["inputs"]).specs:
        with suppress(CellError):
            if (name := names.find(spec.name)) is not None:
                Inputs([spec]).read_columns(table.frame[[name]], table.profile)
                known += 1
                continue
        gaps.append(name or spec.name)
    if not known:
        return None
    frame = table.frame.with_columns(pl.lit(None, pl.String).alias(name) for name in gaps)
    return Table(frame, table.profile)
