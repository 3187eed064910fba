"""The key of a logged row, and the hash by which the log finds and samples it."""

import secrets
from collections.abc import Iterable

import numpy as np
from xxhash import xxh3_64_intdigest

from models.arrays import Array
from models.tasks.recommend.ids import plain_id

#: Stored, so neither this nor the hash function may change.
HASH = np.dtype("<u8")


def hash_keys(keys: Iterable[str]) -> Array:
    """17001.0 is 17001, as a file that has been through floats writes it so."""
    plain = (plain_id(x) if "." in x else x for x in keys)
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, plain)), HASH)


def new_ids(count: int) -> list[str]:
    """They begin with a letter, so that no spreadsheet takes one for a number."""
    start = f"p{secrets.token_hex(8)}-"
    return [f"{start}{row}" for row in range(count)]
