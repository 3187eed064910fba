"""The tags and words of items' attributes."""

import re
from typing import NamedTuple
from zlib import crc32

import numpy as np

from models.arrays import Array
from models.tables.cells import TAG_SEPARATOR
from models.tasks.recommend.attributes import AttributeTable

#: Numbers under other names, such as price and stock, do not say what kind of thing an item is.
_CODE_WORDS = re.compile(r"(?i)id$|code|categ|type|group|class|brand|genre|year|depart|section")
#: Chinese and Japanese have no spaces, so each sign is a word.
_WORD = r"[\p{Han}\p{Katakana}]|[\w&&[^\p{Han}\p{Katakana}]]+"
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

    text, words, term, found = pl.col("text"), pl.col("words"), pl.col("term"), []
    is_prose = ~text.str.contains(TAG_SEPARATOR, literal=True) & (words.list.len() > 1)
    terms = pl.when(is_prose).then(words).otherwise(text.str.split(TAG_SEPARATOR))
    for name in attributes.fields:
        distinct, codes = attributes.column(name)
        texts = [str(x) if describes(name, x) else None for x in distinct]
        by_code = (
            pl.LazyFrame({"text": texts}, {"text": pl.String})
            .with_row_index("code")
            .with_columns(text.str.to_lowercase())
            .with_columns(words=text.str.extract_all(_WORD))
            .select("code", term=terms.list.head(MOST_WORDS).list.unique(maintain_order=True))
            .with_columns(weight=(term.list.len() ** -0.5).cast(pl.Float32))
            .explode("term")
            .drop_nulls()
            .with_columns(term.str.strip_chars().hash(crc32(name.encode())))
            .collect(engine="streaming")
        )
        rows = pl.DataFrame({"code": codes.astype(np.uint32)}).with_row_index("row")
        found.append(rows.join(by_code, "code", maintain_order="left_right").drop("code"))
    return Terms(*(x.to_numpy() for x in pl.concat(found).select("row", "term", "weight")))
