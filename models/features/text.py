"""TF-IDF for free text and tag lists."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import repeat
from math import log

import numpy as np

from models.arrays import Array, State

# Chinese and Japanese characters count singly, as those scripts have no spaces.
_TOKEN = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+|[$€£¥%!?]")
_DIGIT = re.compile(r"\d")


def terms_of(text: str | None, separator: str | None) -> list[str]:
    if not text:
        return []
    if separator:
        return [tag for part in text.casefold().split(separator) if (tag := part.strip())]
    words = _TOKEN.findall(text.casefold())
    # A phone number or a price seldom repeats, but its shape does.
    return words + [_DIGIT.sub("#", word) for word in words if word[0].isdigit()]


class Tfidf:
    """Log term counts times smoothed inverse document frequency, at unit length."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.terms: list[str] = state["terms"]
        self._separator: str | None = state["separator"]
        self._positions = {term: position for position, term in enumerate(self.terms)}
        self._idf = np.array(state["idf"])

    @classmethod
    def fit(cls, texts: Sequence[str | None], separator: str | None, most: int) -> Tfidf:
        documents: Counter[str] = Counter()
        for text in texts:
            documents.update(set(terms_of(text, separator)))
        fewest = 2 if len(texts) >= 100 else 1
        ranked = sorted((-count, term) for term, count in documents.items() if count >= fewest)
        terms = [term for _, term in ranked[:most]]
        idf = [log((1 + len(texts)) / (1 + documents[term])) + 1 for term in terms]
        return cls({"terms": terms, "idf": idf, "separator": separator})

    def weigh(self, texts: Sequence[str | None]) -> tuple[Array, Array, Array]:
        """The row, the term and the weight of every cell that is not zero."""
        find, lengths, found = self._positions.get, [], list[int]()
        for text in texts:
            lengths.append(len(terms := terms_of(text, self._separator)))
            found += map(find, terms, repeat(-1))
        width, positions = len(self.terms) or 1, np.array(found, int)
        keys = (np.arange(len(texts)) * width).repeat(lengths) + positions
        cells, counts = np.unique(keys[positions >= 0], return_counts=True)
        rows, positions = np.divmod(cells, width)
        weights = (1 + np.log(counts)) * self._idf[positions]
        return rows, positions, weights / np.sqrt(np.bincount(rows, weights * weights))[rows]
