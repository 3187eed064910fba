"""Score a file without a job: read it here, as the service would, and send predict requests."""

import sys
from io import BytesIO
from pathlib import Path
from typing import Any

import polars as pl

from app.cli.local_files import read_file
from app.jobs.kinds.score_file import beside_kept, spreadsheet_safe
from fitserve import Client, Record
from models.tables.cells import TAG_SEPARATOR
from models.tables.columns import Names
from models.tables.table import Table


def score_here(
    client: Client,
    model: str,
    file: Path,
    output: Path | None,
    keep: list[str],
    read: dict[str, Any],
    **options: Any,
) -> Record:
    """Writes what a scoring job writes."""
    inputs = client.schema(model, options["version"]).inputs
    kind = "parquet" if output and output.suffix == ".parquet" else "csv"
    table, warnings = read_file(file, read)
    table.profile.select(keep)  # An unknown column fails before any row is sent.
    answers = client.predict(model, _as_sent(table, inputs), **options)
    answers = answers.with_columns(
        pl.col(pl.List(pl.String), pl.List(pl.Null))
        .cast(pl.List(pl.String))
        .list.join(TAG_SEPARATOR)
    )
    frame, content = beside_kept(answers.get_columns(), table, keep, kind), BytesIO()
    if kind == "parquet":
        frame.write_parquet(content)
    else:
        spreadsheet_safe(frame).write_csv(content)
    (output.write_bytes if output else sys.stdout.buffer.write)(content.getvalue())
    return Record(rows=len(frame), columns=frame.columns, bytes=content.tell(), warnings=warnings)


def _as_sent(table: Table, inputs: list[dict[str, Any]]) -> pl.DataFrame:
    """Parse numbers and dates here: their format is inferred from the whole file, not a batch."""
    names, frame = Names(table.frame.columns), table.frame
    for spec in inputs:
        name = next(filter(None, map(names.find, [spec["name"], *spec["aliases"]])), None)
        if name and spec["type"] == table.profile.column(name).type in ("number", "datetime"):
            frame = frame.with_columns(pl.Series(name, table.json_values(name), strict=False))
    return frame
