"""The jobs that fit: training, a search's trials, and diagnosis."""

from dataclasses import replace
from typing import Any

from app.datasets.tables import StoredTable
from app.db import blobs
from app.errors import NotFound
from app.jobs.kinds import cluster
from app.jobs.kinds.context import JobContext
from app.jobs.kinds.shapes import TrainResult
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


def _prepare(context: JobContext, stored_request: dict[str, Any]) -> tuple[Order, Run]:
    job, database = context.job, context.database
    family = FAMILIES[job.family]
    request = family.request.model_validate(stored_request)
    tables = {
        name: StoredTable(database, x, types=request.types if name == "dataset" else None).whole()
        for name, x in request.dataset_ids().items()
    }
    named = request.base_version()
    base = named and read_version(database, named[0], int(named[1]))
    order = Order(family, job.task, request, tables, read_updates(database, job.model), base)
    return order, context.run(request.seed, sum(len(x) * x.frame.width for x in tables.values()))


def _fit(context: JobContext) -> tuple[Order, Trained, Run]:
    job, family = context.job, FAMILIES[context.job.family]
    table = StoredTable(context.database, job.request["dataset"], types=job.request["types"])
    if family.spread_out and cluster.uses_cluster(context.settings, table):
        request = family.request.model_validate(job.request)
        run = context.run(request.seed, table.profile.rows)
        return *cluster.train(context.settings, family, job.task, request, table, run), run
    order, run = _prepare(context, job.request)
    request, leaderboard = order.request, None
    if request.search is not None:
        from app.jobs.kinds.search import SearchRunner  # Optuna and the queue are imported on need.

        best, leaderboard = SearchRunner(
            context, job.id, order, run.within(0, 0.8, "search")
        ).lead()
        params = family.params(**request.params.model_dump() | best)
        order = replace(order, request=request.model_copy(update={"params": params}))
        run = run.within(0.8, 1)
    trained = family.task(job.task).training().train(order, run.within(0, 0.95))
    trained.report.search = leaderboard
    return order, trained, run


def train(context: JobContext) -> None:
    job, (order, trained, run) = context.job, _fit(context)
    request = order.request
    report = trained.report
    report.cross_validation = cross_validate(order, report, run.within(0.95, 1))
    report.checks += find_no_gain(report)
    report.warnings += [
        check.detail for check in report.checks if check.detail not in report.warnings
    ]
    promotion, comparison = _promotion(context, request.promote, trained)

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
    with blobs.writing(context.database) as blob:
        blob.add_part(artifact.pack(trained.state))
        blob.add_part(artifact.pack(trained.archive))
        with context.finishing() as connection:
            published = publish(
                connection, new, blob.keep(connection), replace(promotion, force=request.force)
            )
            result = TrainResult(**dict(report), **vars(published), comparison=comparison)
            if published.not_promoted:
                result.warnings.append(published.not_promoted)
            context.attempt.succeed(
                connection, version=result.version, result=result.model_dump(mode="json")
            )


def _promotion(
    context: JobContext, promote: bool | str, trained: Trained
) -> tuple[Promotion, Comparison | None]:
    if promote != "if_better":
        return Promotion(bool(promote)), None
    try:
        live = get_version(context.database, context.job.model, LIVE).version
    except NotFound:
        return Promotion(True, only_over=0), None
    comparison, lost = challenge(read_version(context.database, context.job.model, live), trained)
    return Promotion(lost is None, only_over=live, refusal=lost), comparison


def help_search(context: JobContext) -> None:
    from app.jobs.kinds.search import SearchRunner

    SearchRunner(context, context.job.parent_id, *_prepare(context, context.job.request)).help()
    context.finish(None)


def diagnose(context: JobContext) -> None:
    job = context.job
    version = get_version(context.database, job.model, job.version)
    order, run = _prepare(context, version.request)
    context.finish(diagnosis.diagnose(order, version, job.model, job.request["baseline"], run))
