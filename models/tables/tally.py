"""How many distinct values a column has, and which are commonest, in bounded memory.

Both are exact until `shrink` has to evict values. The count is then a k-minimum-values estimate
(Beyer et al. 2007), and a value's rows are counted since it was last evicted.
"""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from models.arrays import Array

_LAST_HASH = 2**64 - 1
_COUNTS = pl.Schema({"value": pl.String, "rows": pl.Int64})
#: More than a target may have classes.
FEWEST_KEPT = 1_024
_SAMPLED_CELLS = 20_000


def hashing_sample() -> str:
    """Polars may hash otherwise in another release, which makes a stored tally useless."""
    return str([pl.Series([x]).hash().item() for x in ("a", "a longer text", 0.5, b"a")])


@dataclass
class Tally:
    #: Those of all values, up to `limit`.
    hashes: Array = field(default_factory=lambda: np.empty(0, np.uint64))
    limit: int = _LAST_HASH
    #: The last exact count.
    at_least: int = 0
    #: Whether a value among the hashes has come twice.
    repeats: bool = False
    #: The `rows` of each `value`, for text.
    counts: pl.DataFrame = field(default_factory=_COUNTS.to_frame)

    @property
    def is_exact(self) -> bool:
        return self.limit == _LAST_HASH

    def add(self, values: pl.Series) -> None:
        """`values` has none that is missing."""
        hashes = values.hash().to_numpy()
        hashes = hashes if self.is_exact else hashes[hashes <= self.limit]
        joined = np.concatenate([self.hashes, hashes])
        joined.sort()
        is_first = np.ones(len(joined), bool)
        is_first[1:] = joined[1:] != joined[:-1]
        self.hashes = np.compress(is_first, joined)
        self.repeats |= len(self.hashes) < len(joined)
        if self.is_exact:
            self.at_least = len(self.hashes)

    def add_counted(self, counts: pl.DataFrame) -> None:
        """`counts` has the `rows` of each `value`."""
        self.add(counts["value"])
        self.repeats |= bool((counts["rows"] > 1).any())
        self._merge(counts)

    def add_texts(self, texts: pl.Series) -> None:
        """For many values, where to count each takes long and most would be evicted."""
        self.add(texts)
        if len(texts) > _SAMPLED_CELLS:
            sample = texts.sample(_SAMPLED_CELLS, seed=0)
            likely = [self.counts["value"], sample.filter(sample.is_duplicated()).alias("value")]
            texts = texts.filter(texts.is_in(pl.concat(likely).implode()))
        self._merge(texts.alias("value").value_counts(name="rows"))

    def _merge(self, counts: pl.DataFrame) -> None:
        counts = counts.cast(_COUNTS)
        if len(self.counts):
            counts = pl.concat([self.counts, counts]).group_by("value").sum()
        self.counts = counts

    def shrink(self, most_hashes: int) -> None:
        if len(self.hashes) > most_hashes:
            self.hashes = self.hashes[:most_hashes].copy()
            self.limit = int(self.hashes[-1])
        if len(self.counts) > FEWEST_KEPT:
            # Through Python, as a selection of strings would keep all the others in memory.
            self.counts = counts_of(self.commonest(FEWEST_KEPT))

    def distinct(self, present: int) -> int:
        """`present` is the number of cells that are not missing."""
        if self.is_exact:
            return len(self.hashes)
        if not self.repeats:
            return present
        estimate = round((len(self.hashes) - 1) * _LAST_HASH / self.limit)
        return min(max(estimate, self.at_least), present)

    def commonest(self, most: int) -> list[tuple[str, int]]:
        """Ties go by spelling, not by the rows' order."""
        counts = self.counts
        if len(counts) > 10 * most:
            counts = counts.top_k(most, by=["rows", "value"], reverse=[False, True])
        return sorted(counts.rows(), key=lambda x: (-x[1], x[0]))[:most]


def counts_of(rows: list[tuple[str, int]]) -> pl.DataFrame:
    return pl.DataFrame(rows, _COUNTS, orient="row")
