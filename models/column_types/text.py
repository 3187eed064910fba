"""Free text and lists of tags, as TF-IDF weights."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import chain, repeat
from math import log
from operator import add
from sys import intern

import numpy as np
import regex

from models.arrays import SparseCells, State
from models.column_types.base import ColumnEncoder, ColumnType, Feature
from models.features.params import FeatureParams
from models.tables import cells
from models.tables.columns import Input

#: Scripts that put no spaces between words.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_UNSPACED_RUN = regex.compile(rf"(?:(?=\p{{L}})[{_UNSPACED}]\p{{M}}*)+")
_LETTER = regex.compile(r".\p{M}*")
_WORD = regex.compile(r"[\p{L}\p{N}_][\w\p{N}]*|[\p{Sc}%!?\p{Extended_Pictographic}]")
#: Tokenizer 1, which versions were trained with. For ASCII, 2 gives the same and this is faster.
_PLAIN_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+|[$€£¥%!?]")
_DIGIT = re.compile(r"\d")
_MANY_TEXTS = 5_000


def _words_in_any_script(text: str) -> list[str]:
    """Without spaces, runs of one to three letters stand in for words."""
    text = unicodedata.normalize("NFKC", text).casefold()
    words: list[str] = _WORD.findall(_UNSPACED_RUN.sub(" ", text))
    for run in _UNSPACED_RUN.findall(text):
        letters = _LETTER.findall(run)
        pairs = list(map(add, letters, letters[1:], strict=False))
        words += letters + pairs
        # Most Chinese words have two characters at most. Those of an alphabet are longer.
        if run < "\u3040":
            words += map(add, pairs, letters[2:], strict=False)
    return words


def terms_of(text: str | None, spec: Input) -> list[str]:
    if not text:
        return []
    if spec.separator:
        return [tag for part in text.casefold().split(spec.separator) if (tag := part.strip())]
    plain = text.isascii() or spec.tokenizer == 1
    words = _PLAIN_WORD.findall(text.casefold()) if plain else _words_in_any_script(text)
    # A phone number or a price seldom repeats, but its shape does.
    return words + [_DIGIT.sub("#", word) for word in words if word[0].isdigit()]


class TfidfEncoder(ColumnEncoder):
    """Log term counts times smoothed inverse document frequency, at unit length."""

    learns = sparse = True

    def __init__(self, spec: Input, state: State) -> None:
        self.features = [Feature(f"{spec.name}:{term}", (spec.name,)) for term in state["terms"]]
        self._positions = {term: position for position, term in enumerate(state["terms"])}
        self._idf = np.array(state["idf"])

    @staticmethod
    def prepare(spec: Input, texts: Sequence[str | None]) -> list[Sequence[str]]:
        documents = map(terms_of, texts, repeat(spec))
        if len(texts) < _MANY_TEXTS:
            return list(documents)
        # A job keeps these, and so holds each word once. It would slow a prediction by a fifth.
        return [tuple(map(intern, terms)) for terms in documents]

    @staticmethod
    def fit(spec: Input, documents: Sequence[Sequence[str]], params: FeatureParams) -> State:
        counts = Counter(chain.from_iterable(map(set, documents)))
        fewest = 2 if len(documents) >= 100 else 1
        ranked = sorted((-count, term) for term, count in counts.items() if count >= fewest)
        terms = [term for _, term in ranked[: params.max_terms]]
        idf = [log((1 + len(documents)) / (1 + counts[term])) + 1 for term in terms]
        return {"terms": terms, "idf": idf, "separator": spec.separator}

    def transform(self, documents: Sequence[Sequence[str]]) -> SparseCells:
        found = map(self._positions.get, chain.from_iterable(documents), repeat(-1))
        width, positions = len(self.features) or 1, np.array(list(found), int)
        keys = (np.arange(len(documents)) * width).repeat(list(map(len, documents))) + positions
        distinct, counts = np.unique(keys[positions >= 0], return_counts=True)
        rows, positions = np.divmod(distinct, width)
        weights = (1 + np.log(counts)) * self._idf[positions]
        return rows, positions, weights / np.sqrt(np.bincount(rows, weights * weights))[rows]


def _is_prose(values: Counter[str]) -> bool:
    words = sum(len(text.split()) for text in values) / len(values)
    letters = sum(map(len, values)) / len(values)
    in_unspaced_script = (not text.isascii() and _UNSPACED_RUN.search(text) for text in values)
    unspaced = letters >= 6 and sum(map(bool, in_unspaced_script)) > len(values) / 2
    varied = len(values) > 100 or len(values) > 0.5 * values.total() or words >= 5
    return (words >= 3 or unspaced) and varied


TYPE = ColumnType(str, cells.read_text, TfidfEncoder, _is_prose)
