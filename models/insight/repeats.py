"""Leave out rows that are served far more often than in training, such as a health probe's."""

import zlib
from typing import TypedDict

import numpy as np
from cachetools import LRUCache

from models.arrays import Array
from models.digests import digest_columns
from models.features.inputs import Inputs
from models.features.rows import Rows

#: Up to this share, a row counts as one that does not repeat.
_RARE = 0.002
#: A row may come twice at once, and beyond that as often as it may within so many rows.
_BURST_ROWS = 50
#: A batch with this many distinct rows is real traffic, and resets the filter.
_DISTINCT_ROWS_TO_RESET = 64


class RowShares(TypedDict):
    """How often the training rows repeat."""

    #: Of the common rows.
    digests: Array
    shares: Array
    #: The share of the median row, which stands for any that training did not have.
    usual: float


def with_checksums(rows: Rows) -> Array:
    """The values, and then a checksum of each text or file."""
    if not rows.objects:
        return rows.values
    checksums = [[_checksum(cell) for cell in row] for row in zip(*rows.objects, strict=True)]
    return np.concatenate((rows.values, checksums), axis=1)


def _checksum(cell: object) -> int:
    return zlib.crc32(cell if isinstance(cell, bytes) else str(cell).encode(errors="replace"))


def row_digests(inputs: Inputs, values: Array) -> Array:
    """Of `with_checksums`. Dates are left out, as a probe may send the present time."""
    columns = zip(inputs.ordered, values.T, strict=True)
    kept = (x.astype(float) for spec, x in columns if spec.type != "datetime")
    return digest_columns(kept, len(values))


def row_shares(digests: Array) -> RowShares:
    found, counts = np.unique_counts(digests)
    # Less one, as every row of a small table would otherwise be common.
    shares = (counts - 1) / len(digests)
    usual = float(np.median(np.repeat(shares, counts)))
    return RowShares(digests=found[shares > _RARE], shares=shares[shares > _RARE], usual=usual)


class RepeatFilter:
    """A leaky bucket for each row, which lets it have about twice its share of training."""

    def __init__(self, shares: RowShares) -> None:
        self._common = dict(zip(shares["digests"].tolist(), shares["shares"].tolist(), strict=True))
        self._usual = max(shares["usual"], _RARE)
        #: By digest: the count of passed rows at which its bucket is empty.
        self._empty_at: LRUCache[int, float] = LRUCache(round(1 / _RARE))
        self._passed = 0

    def passing(self, digests: Array) -> Array:
        """Which of the next rows pass."""
        # So many rows are no probe, and must count again if they are all that callers ever send.
        if len(np.unique(digests)) >= _DISTINCT_ROWS_TO_RESET:
            self._empty_at.clear()
        return np.array([self._passes(digest) for digest in digests.tolist()], bool)

    def _passes(self, digest: int) -> bool:
        share = max(self._common.get(digest, 0), self._usual)
        interval = 1 / (share * (2 - share))
        empty_at = max(self._empty_at.get(digest, 0), self._passed)
        if empty_at > self._passed + interval + _BURST_ROWS:
            return False
        self._empty_at[digest] = empty_at + interval
        self._passed += 1
        return True
