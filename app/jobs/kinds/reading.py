"""A job's tables and versions without erased users, and a warning where a table shrank."""

from collections.abc import Mapping

from app.datasets.tables import StoredTable
from app.jobs.kinds.context import JobContext
from app.registry.records import erasure_ids, read_version
from models.artifact import Artifact
from models.errors import InputError
from models.tables.columns import TypeName
from models.tables.table import Table
from models.tasks.recommend.ids import outdated_users


def warn_about_erased(
    context: JobContext, stored: StoredTable, kept: int, field: str = "dataset"
) -> None:
    if not kept and field == "dataset":
        raise InputError("too_few_rows", "Every row of this dataset is an erased user's.")
    place = "" if field == "dataset" else f" of `{field}`"
    if hidden := stored.profile.rows - kept:
        context.warnings.append(f"{hidden} row(s) of erased users were left out{place}.")
    if returned := stored.returned:
        context.warnings.append(
            f"{returned.total()} row(s){place} of {len(returned)} erased user(s) count as new, as "
            "they came after the erasure and name other items. If they are old, erase again."
        )


def read_table(
    context: JobContext,
    dataset_id: str,
    field: str = "dataset",
    types: Mapping[str, TypeName] | None = None,
) -> Table:
    """`field` is where the request names the dataset."""
    stored = StoredTable(context.database, dataset_id, context.job.model, types)
    table = stored.whole()
    warn_about_erased(context, stored, len(table), field)
    return table


def read_for_measuring(context: JobContext, number: int) -> Artifact:
    """Load a version with erased users anonymized, so that no new row matches their history."""
    version = read_version(context.database, context.job.model, number)
    with context.database.read() as connection:
        erased = outdated_users(version.state, erasure_ids(connection, context.job.model))
    if erased:
        # Each keeps its place, under a name that no id has, as ids are stripped.
        version.state["users"] = [f" {x}" if x in erased else x for x in version.state["users"]]
    return version
