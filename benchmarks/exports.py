"""How often a schedule's checks hold back a good upload, and which broken ones they let through.

Each dated table is cut into 24 periods of as many rows, of which the last 12 are uploaded. The
thresholds were chosen with DEVELOPMENT_TABLES=1.
"""

import os
from collections import Counter, defaultdict
from operator import methodcaller

import polars as pl

from benchmarks import rig
from benchmarks.real_tables import DEVELOPMENT, REPORTED
from models.catalog import FAMILIES
from models.retraining.roles import find_roles
from models.retraining.target_checks import scorer_of
from models.run import Run
from models.tables.table import Table
from models.training import driver
from models.training.data import TrainingSpec
from models.training.split import Holdout
from tests.support.exports import Uploads, corruptions

PERIODS, SPOILED = 24, (15, 21)
#: The replay is measured on it, so it chooses no threshold.
REPLAYED = "modeldata/hotel_rates"


def subtler(target, deviation):
    """Faults of a quantity that leave it within its order of magnitude."""
    y, half = pl.col(target), pl.int_range(pl.len()) % 2 == 0
    changes = {
        "target x3": y * 3,
        "target plus 3 deviations": y + 3 * deviation,
        "target x0.1 in half": pl.when(half).then(y / 10).otherwise(y),
    }
    return {kind: methodcaller("with_columns", change) for kind, change in changes.items()}


def fit(frame, target):
    family, table = FAMILIES["xgboost"], Table.infer(frame)
    request = family.request(dataset="d", target=target, split={"folds": 0})
    task = request.resolve({"dataset": table.profile}, None)
    spec = TrainingSpec(family, task, request, {"dataset": table})
    trained = driver.train(spec, Holdout(request.split, 0), driver.local, Run(0, 1))
    return trained, find_roles(trained.report, request, table)


def measure(table, folder):
    """Yields the kind of each upload, and why it was held back."""
    frame = Table.infer(pl.concat(table.parts(folder))).frame
    ends = [len(frame) * i // PERIODS for i in range(PERIODS + 1)]
    trained, roles = fit(frame[: ends[12]], table.target)
    report = trained.report
    uploads = Uploads(frame[: ends[12]], roles, scorer_of(trained.artifact, report))
    if not report.classes:
        frame = frame.with_columns(
            pl.Series(table.target, Table.infer(frame).numeric(table.target), nan_to_null=True)
        )
    numbers = [x.column for x in report.importances if frame[x.column].dtype.is_numeric()]
    spoilers = corruptions(table.target, *[*numbers, "", ""][:2], report.classes)
    if not report.classes:
        spoilers |= subtler(table.target, frame[table.target].std())
    for period in range(12, PERIODS):
        rows = frame[ends[period] : ends[period + 1]]
        for kind, spoil in spoilers.items() if period in SPOILED else ():
            needs = 2 if "swapped" in kind else "feature" in kind or "missing" in kind
            if len(numbers) >= needs and not (spoiled := spoil(rows)).equals(rows):
                yield kind, uploads.would_hold(spoiled)
        yield "good", (detail := uploads.would_hold(rows))
        if detail:
            print(f"{table.name}, period {period + 1}: {detail}")
        uploads.add(rows, state="accepted")
        if period % 4 == 3 and period < PERIODS - 1:
            trained, _ = fit(frame[: ends[period + 1]], table.target)
            uploads.intake.score = scorer_of(trained.artifact, trained.report)


def run(data, scratch):
    tables = DEVELOPMENT if os.environ.get("DEVELOPMENT_TABLES") else REPORTED
    tables = [x for x in tables if x.kind == "dated" and x.name != REPLAYED]
    rig.run_peer("rdatasets", "export_tables.py", scratch, *(x.name for x in tables))
    tried, held, missed = Counter(), Counter(), defaultdict(set)
    for table in tables:
        for kind, detail in measure(table, scratch):
            tried[kind] += 1
            held[kind] += detail is not None
            if (detail is None) != (kind == "good"):
                missed[kind].add(table.name.split("/")[1])
    rig.show(
        ["Upload", "Tried", "Held back", "Misjudged in"],
        *([x, tried[x], held[x], ", ".join(sorted(missed[x]))] for x in tried),
    )
