"""A dataset made of some rows of another and some new ones, which stores only the new."""

import numpy as np
import polars as pl

from app.datasets.source import PART_BYTES
from app.datasets.staged import StagedDataset
from app.datasets.stored_parts import pack_mask, write_frame
from app.datasets.tables import StoredTable
from app.db import blobs
from models.arrays import Array
from models.tables.columns import Column
from models.tables.profile import Profiler
from models.tables.table import Table


def stage_derived(
    blob: blobs.BlobWriter, table: Table, base: StoredTable | None, places: Array
) -> StagedDataset:
    """The table's first rows are those of `base` at the increasing `places`."""
    profiler = Profiler([Column(**x.description()) for x in table.profile.columns])
    new_rows = profiler.add(table.frame)[len(places) if base else 0 :]
    step = max(len(new_rows) * PART_BYTES // max(int(new_rows.estimated_size()), 1), 1)
    parts: list[pl.DataFrame] = list(new_rows.iter_slices(step))
    for part in parts:
        write_frame(blob, part)
    # An append reads no row before a summary, and so none that the mask leaves out.
    blob.add_part(profiler.summary())
    segment = {"part_rows": list(map(len, parts)), "has_summary": True, "has_mask": False}
    if base is not None and len(places) < base.profile.rows:
        kept = np.zeros(sum(base.part_rows), bool)
        kept[base.stored_positions()[places]] = True
        blob.add_part(pack_mask(kept))
        segment["has_mask"] = True
    values: dict[str, object] = {"warnings": [], "reading": {}, "appended_to": base and base.id}
    return StagedDataset(blob.blob, profiler.finish().model_dump() | values, segment)
