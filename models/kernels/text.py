"""Count and weigh the terms of texts, and multiply them by a linear model's weights."""

import numpy as np
from numba import njit, uint32

from models.arrays import Array

#: The numbers that stand for a word: these three, and then the features of its pieces.
#: The first two are -1 where the vocabulary has no such word, or no pair with it.
WORD_FEATURE, PAIR_CODE, PIECES, HEADER = range(4)
_WORDS, _PAIRS, _PIECES = range(3)
_LOG_COUNTS = 1 + np.log(np.arange(256).clip(1))


@njit(inline="always")
def _count(feature: int, counts: Array, features: Array, end: int) -> int:
    """Appends a feature that the text has not had. Without a branch, which would mispredict."""
    features[uint32(end)] = feature
    counts[uint32(feature)] += 1
    return int(end + (counts[uint32(feature)] == 1))


@njit(inline="always")
def _pair_feature(first: int, second: int, pairs: tuple[Array, Array, Array]) -> int:
    starts, seconds, features = pairs
    if first < 0 or second < 0:
        return -1
    low, high = starts[first], starts[first + 1]
    while high - low > 1:
        middle = (low + high) >> 1
        is_past = seconds[middle] > second
        low, high = low if is_past else middle, middle if is_past else high
    return int(features[low]) if low < high and seconds[low] == second else -1


@njit(cache=True, nogil=True)
def tfidf(
    words: Array, sizes: Array, pairs: tuple[Array, Array, Array], idf: Array, lengths: Array
) -> tuple[Array, Array, Array]:
    """The row, feature and weight of each distinct term, row by row.

    `words` has the numbers of all words, and `sizes` each text's number of words. `pairs` has, in
    CSR form by the code of a pair's first word, the rising codes of second words and the features.
    """
    rows, features = np.empty(len(words), np.int32), np.empty(len(words), np.int32)
    weights, counts = np.empty(len(words)), np.zeros(len(idf), np.int32)
    start = end = at = 0
    for row in range(len(sizes)):
        first = at
        for kind in range(len(lengths)):
            at, before = first, -1
            for _ in range(sizes[row]):
                following = at + HEADER + words[at + PIECES]
                if kind == _PIECES:
                    for i in range(at + HEADER, following):
                        end = _count(words[uint32(i)], counts, features, end)
                else:
                    feature = words[at + WORD_FEATURE]
                    if kind == _PAIRS:
                        feature = _pair_feature(before, words[at + PAIR_CODE], pairs)
                        before = words[at + PAIR_CODE]
                    if feature >= 0:
                        end = _count(feature, counts, features, end)
                at = following
            squares = 0.0
            for i in range(start, end):
                cell, term = uint32(i), uint32(features[uint32(i)])
                count, counts[term] = uint32(counts[term]), 0
                weight = _LOG_COUNTS[count] if count < len(_LOG_COUNTS) else 1 + np.log(count)
                weights[cell] = weight = weight * idf[term]
                squares += weight * weight
            scale = lengths[kind] / np.sqrt(squares) if start < end else 0.0
            for i in range(start, end):
                weights[uint32(i)] *= scale
                rows[uint32(i)] = row
            start = end
    return rows[:end], features[:end], weights[:end]


@njit(cache=True, nogil=True)
def add_products(sums: Array, rows: Array, features: Array, values: Array, slopes: Array) -> None:
    """`slopes` is shaped (features, outputs). A row adds up in the order of its cells."""
    for cell in range(len(rows)):
        row, feature, value = uint32(rows[cell]), uint32(features[cell]), values[cell]
        for output in range(sums.shape[1]):
            sums[row, output] += value * slopes[feature, output]


def warm_up() -> None:
    none = np.zeros(0, np.int32)
    cells = tfidf(np.frombuffer(b"", np.int32), none, (none, none, none), np.ones(1), np.ones(1))
    add_products(np.zeros((1, 1)), *cells, np.zeros((1, 1)))
