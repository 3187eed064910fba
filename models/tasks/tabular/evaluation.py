"""Measure a stored table model on new rows."""

from dataclasses import replace

import numpy as np

from models.arrays import Array
from models.errors import quote
from models.features.ids import group_codes
from models.features.rows import Rows
from models.insight.error_analysis import analyze
from models.metrics import Metrics, weights_of
from models.tables.columns import Names
from models.tables.table import Table
from models.tasks.base import ScoredRows
from models.tasks.fingerprints import fingerprint_rows
from models.tasks.reports import Evaluation, seen_warnings
from models.tasks.tabular.archive import TableArchive, seen_rows
from models.tasks.tabular.predictor import TabularPredictor
from models.tasks.tabular.targets import Targets, read_targets
from models.training.split import SplitKeys


def _answers(
    predictor: TabularPredictor, archive: TableArchive, table: Table, or_tuned_on: bool
) -> tuple[ScoredRows, Rows, Targets, Array]:
    head = predictor.head
    kept, y, weights, _ = targets = read_targets(head, table)
    new_labels = head.check_labels(table)
    # Read before rows are dropped, so that an error counts rows as the user does.
    rows = predictor.inputs.read_columns(table.frame, table.profile)
    rows = replace(rows.take(kept), warnings=rows.warnings + new_labels)
    outputs, table = predictor.outputs(rows), table.take(kept)
    seen = seen_rows(archive, fingerprint_rows(table, predictor.inputs.specs, y), or_tuned_on)

    def metrics(some: Array) -> Metrics:
        return head.metrics(y[some], outputs[some], weights_of(weights, some))

    return (
        ScoredRows(kept, seen, metrics, head.deciders(), _units(archive, table)),
        rows,
        targets,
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
    scored, rows, (_, y, weights, unlabelled), outputs = _answers(
        predictor, archive, table, or_tuned_on=False
    )
    head, unseen = predictor.head, np.flatnonzero(~scored.seen)
    metrics, seen = head.metrics(y, outputs, weights), len(y) - len(unseen)
    mistakes = analyze(head, predictor.inputs, rows, y, outputs, scored.positions)
    return Evaluation(
        rows=len(y),
        metrics=metrics,
        baseline=head.baseline(y, outputs, archive["naive"], weights),
        intervals=head.intervals(y, outputs, metrics, scored.units, weights),
        rows_seen_in_training=seen,
        unseen_metrics=scored.metrics(unseen) if len(unseen) else {},
        rows_without_target=unlabelled,
        evaluation=head.breakdown(y, outputs, weights) | mistakes,
        warnings=rows.warnings
        + head.warnings(y)
        + seen_warnings(seen, len(y))
        + _unweighted(archive, table),
    )


def _unweighted(archive: TableArchive, table: Table) -> list[str]:
    if table.weight is not None or (trained := archive.get("weight")) is None:
        return []
    return [
        f"Rows count alike here. To weigh them as in training, send {quote(trained)} as `weight`."
    ]
