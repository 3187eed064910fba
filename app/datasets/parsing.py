"""What a parser process does with datasets.

An API process imports this module to name its functions, so each imports its readers itself.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from app.access.principal import Principal
from app.datasets.options import ExternalOptions, ReadOptions
from app.datasets.staged import StagedDataset
from app.datasets.store import FilePreview
from app.db.blobs import BlobWriter
from app.db.paging import Paging
from app.isolation import parser
from app.settings import Settings
from models.json_size import JsonLimits, JsonMeter
from models.parsing import decode_json
from models.tables.columns import TypeOptions

if TYPE_CHECKING:
    from app.datasets.base import BaseDataset
    from app.datasets.source import Source

_PREVIEW_ROWS = 10


@dataclass(frozen=True)
class UploadedFile:
    settings: Settings
    #: In a scratch folder of its own.
    path: Path
    #: Set where the body is a form.
    form_type: str | None
    options: ReadOptions
    append_to: str | None

    @contextmanager
    def opened(self) -> Iterator[tuple[Source, BaseDataset | None]]:
        from app.datasets.base import BaseDataset
        from app.datasets.form import open_upload
        from app.datasets.formats import open_source
        from app.datasets.source import as_entries

        base = None if self.append_to is None else BaseDataset(parser.database(), self.append_to)
        # A reader must not stumble over a column that the dataset does without.
        skipped = [*self.options.skip_columns, as_entries(base.skipped if base else ())]
        options = self.options.model_copy(update={"skip_columns": skipped})
        with (
            open_upload(self.path, self.form_type) as file,
            open_source(file, options, self.settings) as source,
        ):
            yield source, base


def stage_file(file: UploadedFile, blob_id: str) -> StagedDataset:
    from app.datasets.ingest import stage

    with file.opened() as (source, base):
        blob = BlobWriter(parser.database(), blob_id)
        return stage(blob, source, file.options.type_options(), file.options, base)


def preview_file(file: UploadedFile) -> FilePreview:
    from app.datasets.ingest import read_table, warnings_of

    with file.opened() as (source, base):
        table = read_table(source, file.options, base, _PREVIEW_ROWS)
    if base is not None:
        # The dataset's commonest values may name a user who is erased.
        for column in table.profile.columns:
            column.top = []
    # A sound may be many megabytes.
    shown = [x.name for x in table.profile.columns if x.kind.cell is not bytes]
    rows = replace(table, frame=table.frame.select(shown)).records()
    return FilePreview(
        **dict(table.profile), **dict(source.reading), warnings=warnings_of(source), first_rows=rows
    )


def stage_external(settings: Settings, options: ExternalOptions, blob_id: str) -> StagedDataset:
    from app.datasets import external
    from app.datasets.ingest import stage

    table = external.find_table(options.location, settings)
    types = TypeOptions(types=options.types, missing=options.missing)
    blob = BlobWriter(parser.database(), blob_id)
    staged = stage(blob, table.sample(options.skip_columns), types)
    rows, pieces = [x.rows for x in table.pieces], list(map(vars, table.pieces))
    staged.values |= {"rows": sum(rows), "pieces": pieces, "location": options.location}
    staged.segment["part_rows"] = rows
    return staged


class _WithRows(msgspec.Struct):
    rows: list[dict[str, Any]]


def stage_rows(settings: Settings, body: bytes, infer: bool, blob_id: str) -> StagedDataset:
    """The `rows` of a job's request."""
    from app.datasets.ingest import stage
    from app.datasets.records import check_first_rows, read_records

    check_first_rows(body)
    rows = decode_json(body, _WithRows).rows
    source = read_records(rows, settings.max_columns)
    staged = stage(BlobWriter(parser.database(), blob_id), source, TypeOptions(infer=infer))
    staged.digest = sha256(msgspec.json.encode(rows)).hexdigest()
    return staged


def without_rows(body: bytes, limits: JsonLimits) -> bytes:
    """A job's request, within the limits, with one empty row in place of its `rows`."""
    fields = decode_json(body or b"{}", dict[str, msgspec.Raw], head_only=True)
    if re.match(rb"\[\s*\{", fields.get("rows", b"")):
        body = msgspec.json.encode(fields | {"rows": [{}]})
    JsonMeter(limits).feed(body)
    return body


def page_of_rows(dataset_id: str, principal: Principal, paging: Paging) -> bytes:
    from app.datasets.tables import StoredTable

    page = StoredTable(parser.database(), dataset_id, principal).page(paging)
    return page.model_dump_json().encode()
