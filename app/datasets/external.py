"""Datasets that stay where they are: Parquet files under a root that the operator allows."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa
import pyarrow.dataset
import pyarrow.fs

from app.datasets.columnar import open_parquet, typed_source
from app.datasets.source import Source, checked_names, unreadable, without
from app.errors import Conflict, Invalid
from app.settings import Settings
from models.errors import quote, quote_all

_S3 = "s3://"
_PROFILED_ROWS, _PROFILED_PIECES = 200_000, 8


def _filesystem(url: str) -> tuple[Any, str]:
    if not url.startswith(_S3):
        return pyarrow.fs.LocalFileSystem(), url
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    endpoint = os.environ.get("AWS_ENDPOINT_URL")
    bucket = pyarrow.fs.S3FileSystem(region=region, endpoint_override=endpoint)
    return bucket, url.removeprefix(_S3)


def _allowed(url: str, roots: list[str]) -> str:
    """Resolve links in a location, and refuse it unless it lies under one of the roots."""

    def plain(location: str) -> PurePosixPath:
        return PurePosixPath(location if location.startswith(_S3) else Path(location).resolve())

    path = plain(url)
    if ".." in path.parts or not any(path.is_relative_to(plain(root)) for root in roots):
        raise Invalid(
            "location_not_allowed",
            f"{quote(url)} is not under FITSERVE_EXTERNAL_ROOTS, "
            f"which allows {quote_all(roots) or 'none'}.",
        )
    return url.rstrip("/") if url.startswith(_S3) else str(path)


@dataclass(frozen=True)
class RowGroup:
    """One row group of one file. It is small, so that it can travel to a cluster."""

    url: str
    stamp: str
    group: int
    rows: int
    #: The columns that the names of its folders hold, as in region=north.
    partition: dict[str, Any] = field(default_factory=dict)

    def read(self, names: list[str]) -> Any:
        """An Arrow table of these columns. One that the file lacks is empty."""
        filesystem, path = _filesystem(self.url)
        try:
            if _stamp(filesystem.get_file_info(path)) != self.stamp:
                raise Conflict(
                    "dataset_changed", f"{quote(self.url)} is changed or gone. Register it again."
                )
            with open_parquet(path, filesystem=filesystem) as file:
                table = file.read_row_group(self.group)
        except (pa.ArrowException, OSError) as error:
            raise unreadable(f"{quote(self.url)} cannot be read: {error}") from None
        stored = dict(zip(checked_names(table.column_names, 10**9), table.columns, strict=True))
        absent = (x for x in names if x not in stored)
        columns = stored | {x: pa.repeat(self.partition.get(x), len(table)) for x in absent}
        return pa.table([columns[x] for x in names], names)


def _stamp(info: Any) -> str:
    return f"{info.size}/{(info.mtime_ns or 0) // 10**9}"


@dataclass
class ExternalTable:
    names: list[str]
    pieces: list[RowGroup]
    warnings: list[str]

    def sample(self, skipped: Collection[str]) -> Source:
        """Reading everything could take hours, so the profile comes from a spread of rows."""
        some = self.pieces[:: -(-len(self.pieces) // _PROFILED_PIECES)]
        names = without(self.names, skipped)

        def tables() -> Iterator[Any]:
            each = (piece.read(names) for piece in some)
            thinned = [x[:: -(-len(x) * len(some) // _PROFILED_ROWS)] for x in each]
            yield pa.concat_tables(thinned, promote_options="permissive")

        source = typed_source(self.names, tables(), ())
        source.place, source.reading.format = lambda _: "A row", "parquet"
        source.warnings += [*self.warnings, "The profile describes a sample of the rows."]
        return source


def find_table(url: str, settings: Settings) -> ExternalTable:
    """One file, or a folder as `pyarrow.dataset` reads it, with Hive's partitions."""
    filesystem, path = _filesystem(url := _allowed(url, settings.external_roots))
    prefix, pieces, schemas, warnings = url.removesuffix(path), list[RowGroup](), [], []
    discover = partial(pyarrow.dataset.dataset, path, filesystem=filesystem, format="parquet")
    try:
        # Given a schema it opens no file, and each must be allowed before it is opened.
        urls = {
            x: _allowed(prefix + x, settings.external_roots) for x in discover(pa.schema([])).files
        }
        dataset = discover(partitioning="hive", exclude_invalid_files=True)
        for fragment in dataset.get_fragments():
            file_url, stamp = (
                urls.pop(fragment.path),
                _stamp(filesystem.get_file_info(fragment.path)),
            )
            keys = pyarrow.dataset.get_partition_keys(fragment.partition_expression)
            groups = (x for x in fragment.row_groups if x.num_rows)
            pieces += [RowGroup(file_url, stamp, x.id, x.num_rows, keys) for x in groups]
            schemas.append(fragment.physical_schema)
        others = [x.removeprefix(f"{path}/") for x in urls]
        if damaged := [x for x in others if x.endswith(".parquet")]:
            raise unreadable(f"{quote_all(damaged)} is not a whole Parquet file.")
        if not pieces:
            raise unreadable(f"{quote(url)} has no Parquet file with rows.")
        stored = pa.unify_schemas(schemas, promote_options="permissive").names
    except (pa.ArrowException, OSError) as error:
        raise unreadable(f"{quote(url)} cannot be read: {error}") from None
    if others:
        warnings.append(f"{len(others)} other file(s) were skipped: {quote_all(others, 3)}.")
    if partial_columns := [x for x in stored if any(x not in schema.names for schema in schemas)]:
        warnings.append(
            f"Some files lack {quote_all(partial_columns)}, which count as missing there."
        )
    names = list(dict.fromkeys([*stored, *dataset.schema.names]))
    return ExternalTable(checked_names(names, settings.max_columns, "The file"), pieces, warnings)
