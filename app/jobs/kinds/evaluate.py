"""The jobs that measure stored versions on a table."""

from app.jobs.kinds.context import JobContext
from app.jobs.kinds.reading import read_for_measuring, read_table
from app.jobs.kinds.shapes import CompareResult
from models.catalog import FAMILIES, load_predictor
from models.insight.compare import compare
from models.synthetic.mark import synthetic_rows
from models.tables.table import Table


def _read_without_synthetic(context: JobContext) -> Table:
    """Leave synthetic rows out, unless the table has no others."""
    request = context.job.request
    table = read_table(context, request["dataset"]).weighted_by(request.get("weight"))
    if (synthetic := synthetic_rows(table)).all():
        context.warnings.append("Every row is synthetic, so real ones may fare worse.")
    elif synthetic.any():
        context.warnings.append(f"{synthetic.sum()} synthetic row(s) were left out.")
        return table.take((~synthetic).nonzero()[0])
    return table


def evaluate(context: JobContext) -> None:
    job = context.job
    stored = read_for_measuring(context, job.version)
    table = _read_without_synthetic(context)
    evaluator = FAMILIES[job.family].task(job.task).evaluator()
    context.finish(evaluator.evaluate(load_predictor(stored.state), stored.archive, table))


def compare_versions(context: JobContext) -> None:
    job = context.job
    first, second = (read_for_measuring(context, x) for x in job.request["versions"])
    table = _read_without_synthetic(context)
    comparison = compare(first, second, table)
    context.finish(CompareResult(**dict(comparison), versions=job.request["versions"]))
