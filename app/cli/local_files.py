"""Read a file here as an upload would be read, for a route or a key that takes only rows."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from app.datasets.formats import open_source
from app.datasets.ingest import read_table, warnings_of
from app.datasets.options import ReadOptions
from app.http.problems import invalid_request
from app.settings import Settings
from fitserve.connection import warn
from models.tables.table import Table


def read_file(file: Path, read: dict[str, Any]) -> tuple[Table, list[str]]:
    """The table, and the warnings about it."""
    # A reader unpacks into the file's folder, which may not be writable.
    with (
        tempfile.TemporaryDirectory() as folder,
        open(shutil.copy(file, folder), "rb") as copy,
        open_source(copy, options := _options(read), Settings()) as source,
    ):
        table = read_table(source, options)
    warn(warnings := warnings_of(source))
    return table, warnings


def _options(read: dict[str, Any]) -> ReadOptions:
    listed = {name: [read[name]] for name in ("types", "skip_columns") if name in read}
    try:
        return ReadOptions.model_validate(read | listed, strict=False)
    except ValidationError as error:
        raise invalid_request(error.errors()) from None
