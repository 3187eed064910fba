"""Train and evaluate any tabular family: choose on validation, report on test, refit on all."""

from dataclasses import replace

import numpy as np

from models.arrays import Array, State
from models.features.rows import Rows
from models.insight.drift import Spread
from models.insight.explain import TYPICAL_ROWS
from models.insight.importance import importances
from models.insight.intervals import intervals
from models.insight.mistakes import analyze
from models.run import Run
from models.tables.table import Table
from models.tasks.base import Order, Scored, Stored, Trained
from models.tasks.fingerprints import among, fingerprint_rows
from models.tasks.reports import BySplit, Evaluation, Report, seen_warnings
from models.tasks.split import describe_fit, is_trial, sample_rows
from models.tasks.tabular.head import Head
from models.tasks.tabular.predictor import TabularPredictor
from models.tasks.tabular.problem import Candidate, Problem, with_targets

#: Training metrics only show overfitting, and a sample of this size shows it as well.
_MOST_TRAINING_ROWS_SCORED = 50_000
_MOST_ROWS_FOR_DRIFT = 10_000


def train(order: Order, run: Run) -> Trained:
    family, request = order.family, order.request
    problem = Problem(order)
    parts, y = problem.parts, problem.y
    refit = request.refit and parts.holds_out
    first_run = run.within(0.05, 0.55 if refit else 0.95, "fit")
    measured = problem.fit(family, request.params, parts.train, parts.validation, first_run)

    scored = parts.named() | {
        "train": sample_rows(parts.train, _MOST_TRAINING_ROWS_SCORED, run.seed)
    }
    outputs = {name: measured.outputs(rows) for name, rows in scored.items()}
    chosen_on = "validation" if "validation" in scored else "train"
    head = problem.head.tuned(y[scored[chosen_on]], outputs[chosen_on])
    naive = head.naive_output(y[parts.train])
    report = Report(
        inputs=measured.predictor.inputs.specs,
        **head.signature(),
        params=measured.fit.params.model_dump(mode="json"),
        objective=head.objective,
        metrics=BySplit(**{x: head.metrics(y[rows], outputs[x]) for x, rows in scored.items()}),
        baseline=BySplit(
            **{x: head.baseline(y[rows], outputs[x], naive) for x, rows in scored.items()}
        ),
        metrics_describe=describe_fit(parts, refit),
        rows={name: len(rows) for name, rows in parts.named().items()},
        left_out=problem.selection.left_out,
    )
    if is_trial(request.split):
        return Trained({}, {}, report)
    _add_insight(report, problem, measured, head, scored, outputs)

    def stored(candidate: Candidate, rows: Array) -> Stored:
        has_images = candidate.predictor.inputs.has_images
        typical = candidate.rows.take(
            sample_rows(rows, 0 if has_images else TYPICAL_ROWS, run.seed)
        )
        texts = [[text and text[:2_000] for text in column] for column in typical.texts]
        archive = {
            "fingerprints": np.sort(problem.fingerprints[rows]),
            "naive": head.naive_output(y[rows]),
            "weights": candidate.fit.archive,
        }
        return Stored(
            candidate.state_with(head) | {"typical": {"values": typical.values, "texts": texts}},
            archive,
        )

    served, learned_from = measured, parts.train
    if refit:
        learned_from = np.flatnonzero(head.learnable(y))
        served = problem.fit(
            family, measured.fit.params, learned_from, None, run.within(0.6, 0.95, "refit")
        )
    report.inputs = served.predictor.inputs.specs
    report.rows |= {"learned_from": len(learned_from), "without_target": problem.without_target}
    report.warnings = list(
        dict.fromkeys(problem.warnings + measured.fit.warnings + served.fit.warnings)
    )
    report.details = served.fit.details | measured.fit.choices

    def held_out() -> tuple[Stored, Table]:
        return stored(measured, parts.train), problem.table.take(
            np.union1d(parts.validation, parts.test)
        )

    final = stored(served, learned_from)
    if served.predictor.inputs.numeric:
        some = served.rows.values[sample_rows(learned_from, _MOST_ROWS_FOR_DRIFT, run.seed)]
        final.state["spread"] = Spread.fit(served.predictor.inputs, some).state
    return Trained(final.state, final.archive, report, held_out if parts.holds_out else None)


def _add_insight(
    report: Report,
    problem: Problem,
    fit: Candidate,
    head: Head,
    scored: dict[str, Array],
    outputs: dict[str, Array],
) -> None:
    """Test rows only report. What users will act on comes from the validation rows."""
    acted_on = "validation" if "validation" in scored else "train"
    reported_on = "test" if "test" in scored else acted_on
    y, own = problem.y[scored[reported_on]], outputs[reported_on]
    metrics = getattr(report.metrics, reported_on)
    report.intervals = intervals(metrics, lambda rows: head.metrics(y[rows], own[rows]), len(y))
    report.evaluation = {"rows": reported_on} | head.look_closer(y, own)

    inputs, positions = fit.predictor.inputs, scored[acted_on]
    rows, y = fit.rows.take(positions), problem.y[positions]
    report.evaluation |= analyze(
        head, inputs, rows, y, outputs[acted_on], problem.positions[positions]
    )
    report.importances = importances(fit.predictor, head, rows, y, problem.request.seed)
    report.checks = problem.checks + head.checks(inputs, fit.rows, problem.y)


def _answers(
    predictor: TabularPredictor, archive: State, table: Table
) -> tuple[Scored, Rows, Array, Array]:
    head = predictor.head
    kept, y = with_targets(head, table)
    # Read before rows are dropped, so that an error counts rows as the user does.
    rows = predictor.inputs.from_frame(table.frame, table.profile)
    rows = replace(rows.take(kept), warnings=rows.warnings)
    outputs = predictor.outputs(rows)
    seen = among(
        fingerprint_rows(table.take(kept), predictor.inputs.specs, y), archive["fingerprints"]
    )
    scored = Scored(
        kept, seen, lambda some: head.metrics(y[some], outputs[some]), (head.objective, head.loss)
    )
    return scored, rows, y, outputs


def score(predictor: TabularPredictor, archive: State, table: Table) -> Scored:
    return _answers(predictor, archive, table)[0]


def evaluate(predictor: TabularPredictor, archive: State, table: Table) -> Evaluation:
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
        evaluation=head.look_closer(y, outputs) | mistakes,
        warnings=rows.warnings + head.warnings(y) + seen_warnings(seen, len(y)),
    )
