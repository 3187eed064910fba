"""Measure a stored table model on new rows."""

from dataclasses import replace

import numpy as np

from models.arrays import Array
from models.features.rows import Rows
from models.insight.intervals import intervals
from models.insight.mistakes import analyze
from models.tables.table import Table
from models.tasks.base import ScoredRows
from models.tasks.fingerprints import among, fingerprint_rows
from models.tasks.reports import Evaluation, seen_warnings
from models.tasks.tabular.predictor import TabularPredictor
from models.tasks.tabular.training import TableArchive, with_targets


def _answers(
    predictor: TabularPredictor, archive: TableArchive, table: Table
) -> tuple[ScoredRows, Rows, Array, Array]:
    head = predictor.head
    kept, y = with_targets(head, table)
    # Read before rows are dropped, so that an error counts rows as the user does.
    rows = predictor.inputs.read_columns(table.frame, table.profile)
    rows = replace(rows.take(kept), warnings=rows.warnings)
    outputs = predictor.outputs(rows)
    fingerprints = fingerprint_rows(table.take(kept), predictor.inputs.specs, y)
    seen = among(fingerprints, archive["fingerprints"])
    deciders = (head.objective, head.loss)
    scored = ScoredRows(kept, seen, lambda some: head.metrics(y[some], outputs[some]), deciders)
    return scored, rows, y, outputs


def score(predictor: TabularPredictor, archive: TableArchive, table: Table) -> ScoredRows:
    return _answers(predictor, archive, table)[0]


def evaluate(predictor: TabularPredictor, archive: TableArchive, table: Table) -> Evaluation:
    head, (scored, rows, y, outputs) = predictor.head, _answers(predictor, archive, table)
    metrics, unseen = head.metrics(y, outputs), np.flatnonzero(~scored.seen)
    seen = len(y) - len(unseen)
    mistakes = analyze(head, predictor.inputs, rows, y, outputs, scored.positions)
    return Evaluation(
        rows=len(y),
        metrics=metrics,
        baseline=head.baseline(y, outputs, archive["naive"]),
        intervals=intervals(metrics, scored.metrics, len(y)),
        rows_seen_in_training=seen,
        unseen_metrics=scored.metrics(unseen) if len(unseen) else {},
        rows_without_target=len(table) - len(y),
        evaluation=head.breakdown(y, outputs) | mistakes,
        warnings=rows.warnings + head.warnings(y) + seen_warnings(seen, len(y)),
    )
