"""The jobs that fit: training, a search's trials, and diagnosis."""

from dataclasses import replace
from typing import Any

from app.datasets.tables import StoredTable
from app.db import blobs
from app.errors import NotFound
from app.jobs import cluster
from app.jobs.context import Work
from app.jobs.store import TrainResult
from app.names import LIVE
from app.recommend.log import read_updates
from app.registry.publish import NewVersion, Promotion, library_versions, publish
from app.registry.records import get_version
from app.registry.weights import read_version
from models import artifact
from models.catalog import FAMILIES
from models.insight import diagnose as diagnosis
from models.insight.checks import find_no_gain
from models.insight.compare import challenge
from models.insight.trials import cross_validate
from models.run import Run
from models.tasks.base import Order, Trained
from models.tasks.reports import Comparison


def _prepare(work: Work, stored_request: dict[str, Any]) -> tuple[Order, Run]:
    job, database = work.job, work.database
    family = FAMILIES[job.family]
    request = family.request.model_validate(stored_request)
    tables = {
        name: StoredTable(database, x, types=request.types if name == "dataset" else None).whole()
        for name, x in request.dataset_ids().items()
    }
    named = request.base_version()
    base = named and read_version(database, named[0], int(named[1]))
    order = Order(family, job.task, request, tables, read_updates(database, job.model), base)
    return order, work.run(request.seed, sum(len(x) * x.frame.width for x in tables.values()))


def _fit(work: Work) -> tuple[Order, Trained, Run]:
    job, family = work.job, FAMILIES[work.job.family]
    table = StoredTable(work.database, job.request["dataset"], types=job.request["types"])
    if family.spread_out and cluster.uses_cluster(work.settings, table):
        request = family.request.model_validate(job.request)
        run = work.run(request.seed, table.profile.rows)
        return *cluster.train(work.settings, family, job.task, request, table, run), run
    order, run = _prepare(work, job.request)
    request, leaderboard = order.request, None
    if request.search is not None:
        from app.jobs.search import Searcher  # Optuna and the queue are imported on need.

        best, leaderboard = Searcher(work, job.id, order, run.within(0, 0.8, "search")).lead()
        params = family.params(**request.params.model_dump() | best)
        order = replace(order, request=request.model_copy(update={"params": params}))
        run = run.within(0.8, 1)
    trained = family.task(job.task).training().train(order, run.within(0, 0.95))
    trained.report.search = leaderboard
    return order, trained, run


def train(work: Work) -> None:
    job, (order, trained, run) = work.job, _fit(work)
    request = order.request
    report = trained.report
    report.cross_validation = cross_validate(order, report, run.within(0.95, 1))
    report.checks += find_no_gain(report)
    report.warnings += [
        check.detail for check in report.checks if check.detail not in report.warnings
    ]
    promotion, comparison = _promotion(work, request.promote, trained)

    libraries, datasets = library_versions(order.family), request.dataset_ids().values()
    new = NewVersion(
        job.model,
        job.task,
        job.family,
        job.request,
        libraries,
        report,
        job.key_id,
        job.id,
        datasets,
    )
    with blobs.writing(work.database) as blob:
        blob.add_part(artifact.pack(trained.state))
        blob.add_part(artifact.pack(trained.archive))
        with work.finishing() as connection:
            published = publish(
                connection, new, blob.keep(connection), replace(promotion, force=request.force)
            )
            result = TrainResult(**dict(report), **vars(published), comparison=comparison)
            if published.not_promoted:
                result.warnings.append(published.not_promoted)
            work.attempt.succeed(
                connection, version=result.version, result=result.model_dump(mode="json")
            )


def _promotion(
    work: Work, promote: bool | str, trained: Trained
) -> tuple[Promotion, Comparison | None]:
    if promote != "if_better":
        return Promotion(bool(promote)), None
    try:
        live = get_version(work.database, work.job.model, LIVE).version
    except NotFound:
        return Promotion(True, only_over=0), None
    comparison, lost = challenge(read_version(work.database, work.job.model, live), trained)
    return Promotion(lost is None, only_over=live, refusal=lost), comparison


def help_search(work: Work) -> None:
    from app.jobs.search import Searcher

    Searcher(work, work.job.parent_id, *_prepare(work, work.job.request)).help()
    work.finish(None)


def diagnose(work: Work) -> None:
    job = work.job
    version = get_version(work.database, job.model, job.version)
    order, run = _prepare(work, version.request)
    work.finish(diagnosis.diagnose(order, version, job.model, job.request["baseline"], run))
