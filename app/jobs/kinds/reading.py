"""A job's tables as its model may read them, with a warning where erasures shrank one."""

from collections.abc import Mapping

from app.datasets.tables import StoredTable
from app.jobs.kinds.context import JobContext
from models.errors import InputError
from models.tables.columns import TypeName
from models.tables.table import Table


def note_erased(
    context: JobContext, stored: StoredTable, kept: int, field: str = "dataset"
) -> None:
    if not kept and field == "dataset":
        raise InputError("too_few_rows", "Every row of this dataset is an erased user's.")
    if hidden := stored.profile.rows - kept:
        place = "" if field == "dataset" else f" of `{field}`"
        context.warnings.append(f"{hidden} row(s) of erased users were left out{place}.")


def read_table(
    context: JobContext,
    dataset_id: str,
    field: str = "dataset",
    types: Mapping[str, TypeName] | None = None,
) -> Table:
    """`field` is where the request names the dataset."""
    stored = StoredTable(context.database, dataset_id, context.job.model, types)
    table = stored.whole()
    note_erased(context, stored, len(table), field)
    return table
