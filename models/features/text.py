"""TF-IDF for free text and tag lists."""

import re
from collections import Counter
from collections.abc import Sequence
from math import log, sqrt

from models.arrays import State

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
        self._idf: list[float] = state["idf"]

    @classmethod
    def fit(cls, texts: Sequence[str | None], separator: str | None, most: int) -> "Tfidf":
        documents: Counter[str] = Counter()
        for text in texts:
            documents.update(set(terms_of(text, separator)))
        fewest = 2 if len(texts) >= 100 else 1
        ranked = sorted((-count, term) for term, count in documents.items() if count >= fewest)
        terms = [term for _, term in ranked[:most]]
        idf = [log((1 + len(texts)) / (1 + documents[term])) + 1 for term in terms]
        return cls({"terms": terms, "idf": idf, "separator": separator})

    def weigh(self, texts: Sequence[str | None]) -> tuple[list[int], list[int], list[float]]:
        """The row, the term and the weight of every cell that is not zero."""
        rows: list[int] = []
        positions: list[int] = []
        weights: list[float] = []
        for row, text in enumerate(texts):
            counts = Counter(map(self._positions.get, terms_of(text, self._separator)))
            raw = {i: (1 + log(n)) * self._idf[i] for i, n in counts.items() if i is not None}
            length = sqrt(sum(weight * weight for weight in raw.values()))
            rows += [row] * len(raw)
            positions += raw
            weights += [weight / length for weight in raw.values()]
        return rows, positions, weights
