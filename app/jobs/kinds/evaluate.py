"""The jobs that measure stored versions on a table."""

from app.jobs.kinds.context import JobContext
from app.jobs.kinds.reading import read_for_measuring, read_table
from models.catalog import FAMILIES, load_predictor
from models.insight.compare import compare


def evaluate(context: JobContext) -> None:
    job = context.job
    stored = read_for_measuring(context, job.version)
    table = read_table(context, job.request["dataset"]).weighted_by(job.request.get("weight"))
    evaluator = FAMILIES[job.family].task(job.task).evaluator()
    context.finish(evaluator.evaluate(load_predictor(stored.state), stored.archive, table))


def compare_versions(context: JobContext) -> None:
    job = context.job
    first, second = (read_for_measuring(context, x) for x in job.request["versions"])
    table = read_table(context, job.request["dataset"]).weighted_by(job.request.get("weight"))
    context.finish(compare(first, second, table))
