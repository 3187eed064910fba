"""Keep the column types of a typed file, such as Parquet or a workbook, against inference."""

import polars as pl

from app.datasets.source import Source, as_entries
from models.errors import option, quote
from models.tables.series import plain_numbers

#: With more values than this, text that spells numbers may be a measurement saved as text.
_MOST_LEVELS = 20


def keep_stored_types(source: Source, frame: pl.DataFrame, texts: list[str]) -> None:
    """Set `source.types`: numbers stay numbers, and digits in the columns `texts` stay text.

    That keeps zip codes. Other text, such as `$1,200` or a date, is inferred as in a CSV file. So
    is every column of a file that stores only text.
    """
    numbers = [x.name for x in frame if x.dtype.is_numeric()]
    source.types |= {name: "number" for name in numbers if name not in source.types}
    if not (source.types or source.with_numbers):
        return
    for series in (frame[name] for name in texts if name not in source.types):
        if plain_numbers(series.head(20)).null_count() > series.head(20).null_count():
            continue
        values = plain_numbers(series).fill_nan(None)
        if values.null_count() > series.null_count() or values.null_count() == len(values):
            continue
        if values.n_unique() > _MOST_LEVELS and (values != values.round()).any():
            continue
        source.types[series.name] = "category"
        source.warnings.append(
            f"Column {quote(series.name)} is text in the file, and stays so. To read its digits "
            f"as numbers, upload with {option('types', as_entries([f'{series.name}:number']))}."
        )
