"""Hashes by which an erased row is recognized when a later upload repeats it.

Only the user and the item count. An export may drop any other column, or write it in another way.
"""

from hashlib import blake2b
from typing import TypedDict

import orjson

from models.tasks.recommend.ids import plain_id


class RowHashes(TypedDict):
    #: Folded names. An upload that has none of them cannot be compared.
    item_columns: list[str]
    hashes: list[str]


def row_hash(user: str, item: str) -> str:
    return blake2b(orjson.dumps([plain_id(user), plain_id(item)]), digest_size=8).hexdigest()
