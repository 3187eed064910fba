"""Datasets that stay where they are: Parquet files under a root that the operator allows."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet

from app.datasets.columnar import simple_frame
from app.datasets.source import Source, checked_names, unreadable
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
    """The location without links or `..`, if that lies under a root."""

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

    def read(self) -> pl.DataFrame:
        filesystem, path = _filesystem(self.url)
        try:
            if _stamp(filesystem.get_file_info(path)) != self.stamp:
                raise Conflict(
                    "dataset_changed", f"{quote(self.url)} is changed or gone. Register it again."
                )
            with pyarrow.parquet.ParquetFile(path, filesystem=filesystem) as file:
                table = file.read_row_group(self.group)
        except (pa.ArrowException, OSError) as error:
            raise unreadable(f"{quote(self.url)} cannot be read: {error}") from None
        return simple_frame(table.rename_columns(checked_names(table.column_names, 10**9)))


def _stamp(info: Any) -> str:
    return f"{info.size}/{(info.mtime_ns or 0) // 10**9}"


def find_row_groups(url: str, settings: Settings) -> list[RowGroup]:
    """Of one file, or of every .parquet file below a folder, in the order of their names."""
    filesystem, path = _filesystem(url := _allowed(url, settings.external_roots))
    prefix, pieces, schema = url.removesuffix(path), list[RowGroup](), None
    try:
        files = [filesystem.get_file_info(path)]
        if not files[0].is_file:
            below = filesystem.get_file_info(pyarrow.fs.FileSelector(path, recursive=True))
            files = [x for x in below if x.is_file and x.extension == "parquet"]
        for info in sorted(files, key=lambda x: x.path):
            file_url = _allowed(prefix + info.path, settings.external_roots)
            with pyarrow.parquet.ParquetFile(info.path, filesystem=filesystem) as file:
                if not file.schema_arrow.equals(schema := schema or file.schema_arrow):
                    raise unreadable(
                        f"{quote(file_url)} has other columns or types than the first file."
                    )
                sizes = [file.metadata.row_group(i).num_rows for i in range(file.num_row_groups)]
            pieces += [
                RowGroup(file_url, _stamp(info), i, rows) for i, rows in enumerate(sizes) if rows
            ]
    except (pa.ArrowException, OSError) as error:
        raise unreadable(f"{quote(url)} cannot be read: {error}") from None
    if schema is None or not pieces:
        raise unreadable(f"{quote(url)} has no Parquet file with rows.")
    checked_names(schema.names, settings.max_columns, "The file")
    return pieces


def profiled_sample(pieces: list[RowGroup]) -> Source:
    """Reading everything could take hours, so types and the profile come from a spread of rows."""
    some = pieces[:: -(-len(pieces) // _PROFILED_PIECES)]

    def parts() -> Iterator[pl.DataFrame]:
        frames = (piece.read() for piece in some)
        yield pl.concat(x.gather_every(-(-len(x) * len(some) // _PROFILED_ROWS)) for x in frames)

    return Source([], parts(), lambda _: "A row", ["The profile describes a sample of the rows."])
