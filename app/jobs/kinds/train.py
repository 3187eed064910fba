"""The jobs that fit: training, a search's trials, and diagnosis."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from app.datasets.tables import StoredTable
from app.db import blobs
from app.errors import NotFound
from app.jobs.kinds import cluster
from app.jobs.kinds.context import JobContext
from app.jobs.kinds.history import update_history
from app.jobs.kinds.reading import read_for_measuring, read_table
from app.jobs.kinds.shapes import TrainResult
from app.names import LIVE
from app.recommend.catalog import mark_gone_items, stored_at
from app.recommend.log import read_updates
from app.registry.publish import NewVersion, Promotion, library_versions, publish
from app.registry.records import get_version, read_version
from models import artifact
from models.catalog import FAMILIES
from models.insight import diagnose as diagnosis
from models.insight.compare import challenge, challenge_as_fresher
from models.networks.library import digests_in
from models.run import Run
from models.tasks.reports import Comparison
from models.training import driver
from models.training.data import TrainingSpec
from models.training.driver import TrainedModel
from models.training.split import HashHoldout, Holdout


def _prepare(context: JobContext, stored_request: dict[str, Any]) -> tuple[TrainingSpec, Run]:
    job, database = context.job, context.database
    family = FAMILIES[job.family]
    request = family.request.model_validate(stored_request)
    # Before the tables, so that the version claims no erasure that they have missed.
    updates = read_updates(database, job.model)
    updates.uploaded_at = stored_at(database, request.dataset)
    tables = {
        name: read_table(context, x, name, request.types if name == "dataset" else None)
        for name, x in request.dataset_ids().items()
    }
    named = request.base_version()
    base = named and read_version(database, named[0], int(named[1]))
    spec = TrainingSpec(family, job.task, request, tables, updates, base)
    if request.follows_live():
        with suppress(NotFound):
            spec = replace(spec, live=read_version(database, job.model, LIVE).state)
    return spec, context.run(request.seed, sum(len(x) * x.frame.width for x in tables.values()))


def _fit(context: JobContext) -> TrainedModel:
    job, family = context.job, FAMILIES[context.job.family]
    request = family.request.model_validate(job.request)
    table = None
    if family.distributed and request.dataset:
        table = StoredTable(context.database, request.dataset, job.model, request.types)
    if table is not None and cluster.uses_cluster(context.settings, table):
        from models.training.distributed import DaskExecutor

        with cluster.connected(context.settings) as client:
            executor = DaskExecutor(client, table.pieces)
            sample = {"dataset": executor.sample(request, job.task, table.profile)}
            spec = TrainingSpec(family, job.task, request, sample, on_cluster=True)
            run = context.run(request.seed, table.profile.rows)
            return driver.train(spec, HashHoldout(request.split, request.seed), executor, run)
    (spec, run), search = _prepare(context, job.request), None
    if request.search is not None:
        from app.jobs.kinds.search import SearchRunner  # Optuna and the queue are imported on need.

        runner = SearchRunner(context, job.id, spec, run.within(0, 0.8, "search"))
        best, search = runner.run_as_leader()
        spec, run = spec.varied(request.params.model_dump() | best), run.within(0.8, 1)
    trained = driver.train(spec, Holdout(request.split, request.seed), driver.local, run, search)
    if (items := spec.tables.get("items")) is not None:
        context.warnings += mark_gone_items(
            context.database, job.model, spec.request, items, spec.updates, trained.artifact.state
        )
    return trained


def train(context: JobContext) -> None:
    history = update_history(context).result if context.job.schedule_run else None
    job, trained, family = context.job, _fit(context), FAMILIES[context.job.family]
    request, report = family.request.model_validate(job.request), trained.report
    report = report.model_copy(
        update={"warnings": [*dict.fromkeys(context.warnings), *report.warnings]}
    )
    promotion, comparison = _promotion(context, request.promote, trained)
    new = NewVersion(job.model, job.task, job.family, job.request, library_versions(family), report)
    new.job_id, new.request = job.id, {**new.request, **trained.recorded}
    new.networks = digests_in(trained.artifact.state)
    new.datasets = [
        *request.dataset_ids().values(),
        *filter(None, [history.dataset] if history else []),
    ]
    with blobs.writing(context.database) as blob:
        blob.add_part(artifact.pack(trained.artifact.state))
        blob.add_part(artifact.pack(trained.artifact.archive))
        with context.finishing() as connection:
            promotion.force = request.force
            published = publish(
                connection, new, blob.keep(connection, job.key_id), promotion, job.key_id
            )
            warnings = [*report.warnings, *filter(None, [published.not_promoted])]
            fields = dict(report) | vars(published) | {"warnings": warnings}
            result = TrainResult(**fields, comparison=comparison, history=history)
            stored = result.model_dump(mode="json")
            context.attempt.succeed(connection, version=published.version, result=stored)


def _promotion(
    context: JobContext, promote: bool | str, trained: TrainedModel
) -> tuple[Promotion, Comparison | None]:
    if promote != "if_better":
        return Promotion(bool(promote)), None
    try:
        live = get_version(context.database, context.job.model, LIVE)
    except NotFound:
        return Promotion(True, only_over=0), None
    champion = read_for_measuring(context, live.version)
    if context.job.schedule_run:
        comparison, refusal = challenge_as_fresher(champion, live, trained)
    else:
        comparison, refusal = challenge(champion, trained)
    return Promotion(refusal is None, only_over=live.version, refusal=refusal), comparison


def help_search(context: JobContext) -> None:
    from app.jobs.kinds.search import SearchRunner

    spec, run = _prepare(context, context.job.request)
    SearchRunner(context, context.job.parent_id, spec, run).run_as_helper()
    context.finish(None)


def diagnose(context: JobContext) -> None:
    job = context.job
    version = get_version(context.database, job.model, job.version)
    spec, run = _prepare(context, version.request)
    context.finish(diagnosis.diagnose(spec, version, job.model, job.request["baseline"], run))
