"""Measure a stored table model on new rows."""

from dataclasses import replace

import numpy as np

from models.arrays import Array
from models.features.ids import group_codes
from models.features.rows import Rows
from models.insight.mistakes import analyze
from models.metrics import Metrics
from models.tables.columns import Names
from models.tables.table import Table
from models.tasks.base import ScoredRows
from models.tasks.fingerprints import fingerprint_rows
from models.tasks.reports import Evaluation, seen_warnings
from models.tasks.tabular.predictor import TabularPredictor
from models.tasks.tabular.training import TableArchive, seen_rows, with_targets
from models.training.split import SplitKeys


def _answers(
    predictor: TabularPredictor, archive: TableArchive, table: Table, or_tuned_on: bool
) -> tuple[ScoredRows, Rows, Array, Array]:
    head = predictor.head
    kept, y = with_targets(head, table)
    new_labels = head.check_labels(table)
    # Read before rows are dropped, so that an error counts rows as the user does.
    rows = predictor.inputs.read_columns(table.frame, table.profile)
    rows = replace(rows.take(kept), warnings=rows.warnings + new_labels)
    outputs, table = predictor.outputs(rows), table.take(kept)
    seen = seen_rows(archive, fingerprint_rows(table, predictor.inputs.specs, y), or_tuned_on)

    def metrics(some: Array) -> Metrics:
        return head.metrics(y[some], outputs[some])

    return (
        ScoredRows(kept, seen, metrics, head.deciders(), _units(archive, table)),
        rows,
        y,
        outputs,
    )


def _units(archive: TableArchive, table: Table) -> Array | None:
    """Rows that the split kept together are not independent here either."""
    names = Names(table.frame.columns)
    group, time = (x and names.find(x) for x in (archive.get("group"), archive.get("time")))
    if group:
        return group_codes(table, group)
    if time and table.profile.column(time).kind.is_numeric:
        keys = SplitKeys(len(table), times=np.nan_to_num(table.numeric(time)))
        return keys.units(np.arange(len(table)))
    return None


def score(predictor: TabularPredictor, archive: TableArchive, table: Table) -> ScoredRows:
    return _answers(predictor, archive, table, or_tuned_on=True)[0]


def evaluate(predictor: TabularPredictor, archive: TableArchive, table: Table) -> Evaluation:
    scored, rows, y, outputs = _answers(predictor, archive, table, or_tuned_on=False)
    head, unseen = predictor.head, np.flatnonzero(~scored.seen)
    metrics, seen = head.metrics(y, outputs), len(y) - len(unseen)
    mistakes = analyze(head, predictor.inputs, rows, y, outputs, scored.positions)
    return Evaluation(
        rows=len(y),
        metrics=metrics,
        baseline=head.baseline(y, outputs, archive["naive"]),
        intervals=head.intervals(y, outputs, metrics, scored.units),
        rows_seen_in_training=seen,
        unseen_metrics=scored.metrics(unseen) if len(unseen) else {},
        rows_without_target=len(table) - len(y),
        evaluation=head.breakdown(y, outputs) | mistakes,
        warnings=rows.warnings + head.warnings(y) + seen_warnings(seen, len(y)),
    )
