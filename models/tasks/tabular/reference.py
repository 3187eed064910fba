"""What a served version keeps of its training rows, for explanations and for drift.

`every` has all rows of the table, and `rows` the positions of those that the fit learned from.
"""

import numpy as np

from models.arrays import Array, State, sample_rows
from models.family import Outputs
from models.features.inputs import Inputs
from models.features.rows import Rows
from models.insight import reference
from models.insight.explain import TYPICAL_ROWS
from models.insight.repeats import row_digests, row_shares, with_checksums
from models.tasks.base import PredictOptions
from models.tasks.tabular.plan import Plan
from models.tasks.tabular.predictor import TabularPredictor

MOST_SAMPLED_ROWS, _MOST_SAMPLED_FILES = 10_000, 500


def typical_rows(every: Rows, rows: Array, seed: int) -> State:
    """The background sample against which predictions are explained."""
    typical = every.take(sample_rows(rows, TYPICAL_ROWS, seed))
    # No file is kept, so one is explained against a row that lacks it.
    texts = [[x[:2_000] if isinstance(x, str) else None for x in y] for y in typical.objects]
    return {"values": typical.values, "texts": texts}


def input_histograms(inputs: Inputs, every: Rows, rows: Array, plan: Plan, seed: int) -> State:
    if not inputs.numeric:
        return {}
    sample = sample_rows(rows, MOST_SAMPLED_ROWS, seed)
    orders = [rows[order] for order in _orders(plan, rows)]
    return dict(reference.fit_inputs(inputs, every.values, sample, orders, plan.keys.group_column))


def prediction_histograms(
    predictor: TabularPredictor,
    every: Rows,
    rows: Array,
    plan: Plan,
    held_out: Outputs | None,
    seed: int,
) -> State:
    """Also gives the shares of repeated rows, which are taken from the same sample."""
    inputs, head = predictor.inputs, predictor.head
    sample = sample_rows(rows, MOST_SAMPLED_ROWS, seed)
    if inputs.has_files:
        sample = sample_rows(sample, _MOST_SAMPLED_FILES, seed)
    some = every.take(sample)
    state: State = {"repeats": row_shares(row_digests(inputs, with_checksums(some)))}
    outputs = predictor.outputs(some)
    if not (tracked := head.tracked(outputs)):
        return state

    def field(outputs: Array) -> Array:
        return np.asarray(head.answer(outputs, PredictOptions())[tracked.field])

    # The held-out outputs are from another fit, which numbers its clusters differently.
    are_clusters = tracked.categories and not head.is_supervised
    unseen = outputs if are_clusters else (held_out.values if held_out else None)
    state["predicted"] = reference.fit_predictions(
        tracked, field(outputs), None if unseen is None else field(unseen), _orders(plan, sample)
    )
    return state


def _orders(plan: Plan, rows: Array) -> list[Array]:
    """The orders in which some rows may have been recorded: the file's, and that of their times."""
    by_time = [] if plan.times is None else [np.argsort(plan.times[rows], kind="stable")]
    return [np.arange(len(rows)), *by_time]
