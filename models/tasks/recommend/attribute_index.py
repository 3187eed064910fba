"""Find items with like attributes, by the cosine of TF-IDF vectors of their tags and words."""

from collections.abc import Mapping
from copy import copy

import numpy as np

from models.arrays import Array
from models.tasks.recommend.attributes import AttributeTable
from models.tasks.recommend.candidates import Candidates, SparseRows, stable_order
from models.tasks.recommend.events import Attributes
from models.tasks.recommend.scores import NO_ITEMS
from models.tasks.recommend.terms import MOST_WORDS, Terms, describes, read_terms

#: In a small and a large catalog: how many of the given items count, and of their terms.
_MOST_ASKED = (50, 40), (15, 20)
#: The share of the catalog that may change before the whole index is made anew.
_MOST_CHANGED = 0.05


def _sparse(rows: Array, columns: Array, values: Array, size: int) -> SparseRows:
    """Within a row, the cells keep their order."""
    order = stable_order(rows)
    starts = np.append(0, np.cumsum(np.bincount(rows, minlength=size)))
    return SparseRows(starts.astype(np.int32), columns[order].astype(np.int32), values[order])


class _Vectors:
    """The unit vectors of some items, by item and by term."""

    def __init__(self, terms: Terms, numbers: Array, idf: Array, size: int) -> None:
        rows, weights = terms.rows, terms.weights * idf[numbers]
        lengths = np.sqrt(np.bincount(rows, weights**2, size))
        values = (weights / lengths[rows]).astype(np.float32)
        starts, numbers, values = self.by_item = _sparse(rows, numbers, values, size)
        # So a term's items begin with the most chosen.
        rows = np.repeat(np.arange(size, dtype=np.int32), np.diff(starts))
        self.by_term = _sparse(numbers, rows, values, len(idf))


class AttributeIndex:
    def __init__(self, attributes: AttributeTable) -> None:
        terms, self._size = read_terms(attributes), attributes.size
        self._vocabulary = np.unique(terms.hashes)
        numbers = np.searchsorted(self._vocabulary, terms.hashes).astype(np.int32)
        counts = np.bincount(numbers)
        self._idf = np.log((self._size + 1) / (counts + 0.5)) ** 0.5
        # A term that only one item has would make that item less like every other.
        self._idf[counts == 1] *= 0.3
        self._vectors = self._changed_vectors = _Vectors(terms, numbers, self._idf, self._size)
        #: Sorted. The vectors of these items are apart, so that a patch costs little.
        self._changed = NO_ITEMS
        self.is_empty = not len(numbers)

    def updated(
        self, attributes: AttributeTable, changes: Mapping[int, Attributes]
    ) -> AttributeIndex:
        rows = [
            row
            for row, patch in changes.items()
            if any(x is None or describes(name, x) for name, x in patch.items())
        ]
        if not rows:
            return self
        changed = np.union1d(self._changed, rows).astype(np.int32)
        if len(changed) > _MOST_CHANGED * self._size or self.is_empty:
            return AttributeIndex(attributes)
        terms = read_terms(attributes.take(changed, attributes.fields))
        hashes, known = terms.hashes, len(self._vocabulary)
        numbers = np.searchsorted(self._vocabulary, hashes) % known
        is_new = self._vocabulary[numbers] != hashes
        new, places = np.unique_inverse(hashes[is_new])
        numbers[is_new] = known + places
        idf = np.append(self._idf, np.full(len(new), self._idf.mean()))
        index = copy(self)
        index._changed, index._changed_vectors = (
            changed,
            _Vectors(terms, numbers, idf, len(changed)),
        )
        return index

    def add(
        self, total: Array, candidates: Candidates, items: Array, weights: Array, most: int
    ) -> None:
        """Add each candidate's cosines with some items. A term leads to at most `most` items."""
        most_items, most_terms = _MOST_ASKED[candidates.capacity > candidates.head]
        terms = Candidates(0, most_items * MOST_WORDS)
        wanted, limits = np.zeros(terms.capacity, np.float32), (most_items, 1_000)
        if len(self._changed):
            rows = (np.searchsorted(self._changed, items) % len(self._changed)).astype(np.int32)
            is_changed = self._changed[rows] == items
            terms.add(wanted, self._changed_vectors.by_item, rows, weights * is_changed, limits)
            weights = weights * ~is_changed
        terms.add(wanted, self._vectors.by_item, items, weights, limits)
        asked = terms.tail, wanted[: len(terms)]
        if not len(self._changed):
            candidates.add(total, self._vectors.by_term, *asked, (most_terms, most))
            return
        cosines, by_term = np.zeros(len(self._changed), np.float32), self._changed_vectors.by_term
        Candidates(len(cosines), 0).add(cosines, by_term, *asked, (most_terms, most))
        is_wanted = (cosines > 0) | (self._changed < candidates.head)
        places = candidates.places(self._changed[is_wanted])
        candidates.add(total, self._vectors.by_term, *asked, (most_terms, most))
        total[places[places >= 0]] = cosines[is_wanted][places >= 0]
