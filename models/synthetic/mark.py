"""A synthetic image says so in its file, which follows it through every append and export."""

import numpy as np
import polars as pl

from models.arrays import Array
from models.tables.images import looks_like_image
from models.tables.table import Table

#: A text chunk of a PNG.
KEY, TEXT = "Source", "fitserve synthetic"
_CHUNK = f"tEXt{KEY}\0{TEXT}".encode()


def synthetic_rows(table: Table) -> Array:
    """A mask."""
    found = np.zeros(len(table), bool)
    for series in table.frame:
        # The `rows` of an evaluation are stored as the text that they came in.
        if series.dtype == pl.String and looks_like_image(str(series.first(ignore_nulls=True))):
            series = series.str.replace("^.*,", "").str.decode("base64", strict=False)
        if series.dtype == pl.Binary:
            found |= series.bin.contains(_CHUNK).fill_null(False).to_numpy()
    return found
