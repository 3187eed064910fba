"""The tags and words of items' attributes."""

import re
from typing import NamedTuple

import numpy as np

from models.arrays import Array
from models.tables.cells import TAG_SEPARATOR
from models.tasks.recommend.attributes import AttributeTable

#: Numbers under other names, such as price and stock, do not say what kind of thing an item is.
_CODE_WORDS = re.compile(r"(?i)id$|code|categ|type|group|class|brand|genre|year|depart|section")
MOST_WORDS = 30


class Terms(NamedTuple):
    rows: Array
    #: They differ between releases of Polars, and so are never stored.
    hashes: Array
    weights: Array


def describes(name: str, value: object) -> bool:
    return type(value) is str or (type(value) in (int, float) and bool(_CODE_WORDS.search(name)))


def read_terms(attributes: AttributeTable) -> Terms:
    """An attribute with many terms counts as much as one with one."""
    if not attributes.fields:
        return Terms(np.zeros(0, np.uint32), np.zeros(0, np.uint64), np.zeros(0, np.float32))
    import polars as pl  # A fork server must not import it with the families.

    found = []
    for name in attributes.fields:
        distinct, codes = attributes.column(name)
        texts = pl.Series(
            [str(x) if describes(name, x) else None for x in distinct], dtype=pl.String
        )
        text = pl.col("text").str.to_lowercase()
        tags = text.str.split(TAG_SEPARATOR).list.eval(pl.element().str.strip_chars())
        # Chinese and Japanese have no spaces, so each sign is a word.
        words = text.str.extract_all(r"[\p{Han}\p{Katakana}]|[\w&&[^\p{Han}\p{Katakana}]]+")
        is_prose = ~text.str.contains(TAG_SEPARATOR, literal=True) & (words.list.len() > 1)
        terms = pl.when(is_prose).then(words).otherwise(tags).list.head(MOST_WORDS).list.unique()
        by_code = pl.DataFrame({"text": texts}).select(term=terms).with_row_index("code")
        by_code = by_code.with_columns(weight=pl.col("term").list.len() ** -0.5).explode("term")
        hashed = (pl.lit(f"{name}\0") + pl.col("term")).hash()
        by_code = by_code.drop_nulls().with_columns(term=hashed).cast({"weight": pl.Float32})
        rows = pl.DataFrame({"code": codes.astype(np.uint32)}).with_row_index("row")
        found.append(rows.join(by_code, "code", maintain_order="left").drop("code"))
    return Terms(*(x.to_numpy() for x in pl.concat(found).select("row", "term", "weight")))
