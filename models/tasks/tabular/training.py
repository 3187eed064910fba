"""Train and evaluate any tabular family: choose on validation, report on test, refit on all."""

import numpy as np

from models.arrays import State
from models.run import Run
from models.tables.table import Table
from models.tasks.base import BySplit, Evaluation, Order, Report, Trained, seen_warnings
from models.tasks.fingerprints import among, fingerprint_rows
from models.tasks.split import describe_fit, sample_rows
from models.tasks.tabular.predictor import TabularPredictor
from models.tasks.tabular.problem import Problem, with_targets

#: Training metrics only show overfitting, and a sample of this size shows it as well.
_MOST_TRAINING_ROWS_SCORED = 50_000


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
    reported_on = "test" if "test" in scored else chosen_on

    served, learned_from = measured, parts.train
    if refit:
        learned_from = np.flatnonzero(head.learnable(y))
        refit_run = run.within(0.6, 0.95, "refit")
        served = problem.fit(family, measured.fit.params, learned_from, None, refit_run)

    report = Report(
        inputs=served.predictor.inputs.specs,
        **head.signature(),
        params=served.fit.params.model_dump(mode="json"),
        metrics=BySplit(**{x: head.metrics(y[rows], outputs[x]) for x, rows in scored.items()}),
        baseline=BySplit(
            **{x: head.baseline(y[rows], outputs[x], naive) for x, rows in scored.items()}
        ),
        metrics_describe=describe_fit(parts, refit),
        rows={name: len(rows) for name, rows in parts.named().items()}
        | {"learned_from": len(learned_from), "without_target": problem.without_target},
        left_out=problem.selection.left_out,
        warnings=list(
            dict.fromkeys(problem.warnings + measured.fit.warnings + served.fit.warnings)
        ),
        evaluation={"rows": reported_on}
        | head.look_closer(y[scored[reported_on]], outputs[reported_on]),
        details=served.fit.details | measured.fit.choices,
    )
    archive = {
        "fingerprints": np.sort(problem.fingerprints[learned_from]),
        "naive": head.naive_output(y[learned_from]),
        "weights": served.fit.archive,
    }
    return Trained(served.state_with(head), archive, report)


def evaluate(predictor: TabularPredictor, archive: State, table: Table) -> Evaluation:
    head = predictor.head
    kept, y = with_targets(head, table)
    # Read before rows are dropped, so that an error counts rows as the user does.
    rows = predictor.inputs.from_frame(table.frame, table.profile)
    outputs = predictor.outputs(rows.take(kept))
    fingerprints = fingerprint_rows(table.take(kept), predictor.inputs.specs, y)
    unseen = ~among(fingerprints, archive["fingerprints"])
    seen = int((~unseen).sum())
    return Evaluation(
        rows=len(y),
        metrics=head.metrics(y, outputs),
        baseline=head.baseline(y, outputs, archive["naive"]),
        rows_seen_in_training=seen,
        unseen_metrics=head.metrics(y[unseen], outputs[unseen]) if unseen.any() else {},
        rows_without_target=len(table) - len(y),
        evaluation=head.look_closer(y, outputs),
        warnings=rows.warnings + head.warnings(y) + seen_warnings(seen, len(y)),
    )
