"""Free text and lists of tags: how they are recognized, split into terms and weighed."""

import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import chain, count, pairwise, repeat
from operator import add
from sys import intern
from typing import Any, NamedTuple

import numpy as np
import regex

from models.arrays import Array, SparseCells, State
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
_FEW_TEXTS, _MANY_TEXTS = 2_000, 5_000
#: Of words, pairs and pieces.
_LENGTHS = np.array([0.5, 0.3, 0.81])
#: N-grams take ten times the memory of words, and add little where there is so much text.
_MOST_WORDS_FOR_NGRAMS = 3_000_000
#: N-grams are counted in a sample of about so many words.
_WORDS_COUNTED = 300_000
_LONGEST_WORD, _WORDS_REMEMBERED = 30, 2**14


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


def _pieces_of(word: str) -> list[str]:
    """Its runs of two to four letters, with a space for each end. A number has none."""
    if word[0].isdigit():
        return []
    padded = f" {word[:_LONGEST_WORD]} "
    return [padded[i : i + size] for size in (2, 3, 4) for i in range(len(padded) + 1 - size)]


class TfidfEncoder(ColumnEncoder):
    """Log counts times smoothed inverse document frequency, at unit length.

    Words, pairs of words and pieces of words each have a fixed part of that length.
    """

    learns = sparse = True

    def __init__(self, spec: Input, state: State) -> None:
        words, pairs, pieces = state["terms"], state.get("pairs", []), state.get("pieces", [])
        names = [*words, *map(" ".join, pairs), *(f"'{x}'" for x in pieces)]
        self.features = [Feature(f"{spec.name}:{name}", (spec.name,)) for name in names]
        self._words = dict(zip(words, count(), strict=False))
        self._pairs = dict(zip(map(tuple, pairs), count(len(words)), strict=False))
        places = dict(zip(pieces, count(len(words) + len(pairs)), strict=False))
        self._idf, sizes = np.array(state["idf"]), np.array([len(words), len(pairs), len(pieces)])
        self._kinds, self._lengths = np.arange(3).repeat(sizes), state.get("lengths", np.ones(1))

        @lru_cache(_WORDS_REMEMBERED)
        def pieces_in(word: str) -> bytes:
            return array("i", [places[x] for x in _pieces_of(word) if x in places]).tobytes()

        self._pieces_in = pieces_in if pieces else None

    @staticmethod
    def prepare(spec: Input, texts: Sequence[str | None]) -> list[Sequence[str]]:
        documents = map(terms_of, texts, repeat(spec))
        if len(texts) < _MANY_TEXTS:
            return list(documents)
        # A job keeps these, and so holds each word once. It would slow a prediction by a fifth.
        return [tuple(map(intern, terms)) for terms in documents]

    @staticmethod
    def fit(spec: Input, documents: Sequence[Sequence[str]], params: FeatureParams) -> State:
        if params.text == "pretrained" and not spec.separator:
            return {"terms": [], "idf": [], "separator": None}
        words = _commonest(map(set, documents), len(documents), params.max_terms)
        state = {"terms": words.terms, "idf": words.idf, "separator": spec.separator}
        total = sum(map(len, documents))
        if spec.separator or total > _MOST_WORDS_FOR_NGRAMS:
            return state
        some, split = documents[:: total // _WORDS_COUNTED + 1], cache(_pieces_of)
        most = max((params.max_terms - len(words.terms)) // 2, params.max_terms // 10)
        pairs = _commonest((set(pairwise(x)) for x in some), len(some), most)
        pieces = _commonest(
            (set(chain.from_iterable(map(split, x))) for x in some), len(some), most
        )
        lengths = _LENGTHS * [words.coverage, pairs.coverage, pieces.coverage]
        return state | {
            "pairs": pairs.terms,
            "pieces": pieces.terms,
            "idf": words.idf + pairs.idf + pieces.idf,
            "lengths": lengths / (np.linalg.norm(lengths) or 1),
        }

    def _occurrences(self, documents: Sequence[Sequence[str]]) -> Iterator[tuple[Array, Array]]:
        """For each kind of term: the row and the feature of each time that one occurs, or -1."""
        words = list(chain.from_iterable(documents))
        rows = np.arange(len(documents)).repeat(list(map(len, documents)))
        yield rows, np.array(list(map(self._words.get, words, repeat(-1))), int)
        if self._pairs:
            found = np.array(list(map(self._pairs.get, pairwise(words), repeat(-1))), int)
            yield rows[1:], np.where(rows[1:] == rows[:-1], found, -1)
        if self._pieces_in:
            packed = list(map(self._pieces_in, words))
            sizes = np.array(list(map(len, packed)), int) // np.intc().nbytes
            yield rows.repeat(sizes), np.frombuffer(b"".join(packed), np.intc)

    def transform(self, documents: Sequence[Sequence[str]]) -> SparseCells:
        width = len(self.features)
        rows, positions = map(np.concatenate, zip(*self._occurrences(documents), strict=True))
        keys = (rows * width + positions)[positions >= 0]
        distinct, counts = np.unique(keys, return_counts=True)
        rows, positions = np.divmod(distinct, width)
        weights, kinds = (1 + np.log(counts)) * self._idf[positions], self._kinds[positions]
        parts = 3 * rows + kinds
        weights /= np.sqrt(np.bincount(parts, weights * weights))[parts]
        return rows, positions, weights * self._lengths[kinds]


class _Vocabulary(NamedTuple):
    terms: list[Any]
    idf: list[float]
    #: The length that these give a text, against that with no limit on their number.
    coverage: float


def _commonest(documents: Iterable[set[Any]], size: int, most: int) -> _Vocabulary:
    counts = Counter(chain.from_iterable(documents))
    # Among few texts, a term that only one has may be all that there is to go by.
    fewest = 2 if size >= _FEW_TEXTS else 1
    ranked = sorted((-found, term) for term, found in counts.items() if found >= fewest)
    found = -np.array([x for x, _ in ranked], float)
    idf = np.log((1 + size) / (1 + found)) + 1
    squares = found * idf**2
    coverage = float(np.sqrt(squares[:most].sum() / (squares.sum() or 1)))
    return _Vocabulary([term for _, term in ranked[:most]], idf[:most].tolist(), coverage)


def _is_prose(values: Counter[str]) -> bool:
    words = sum(len(text.split()) for text in values) / len(values)
    letters = sum(map(len, values)) / len(values)
    in_unspaced_script = (not text.isascii() and _UNSPACED_RUN.search(text) for text in values)
    unspaced = letters >= 6 and sum(map(bool, in_unspaced_script)) > len(values) / 2
    varied = len(values) > 100 or len(values) > 0.5 * values.total() or words >= 5
    return (words >= 3 or unspaced) and varied


TYPE = ColumnType(str, cells.read_text, TfidfEncoder, _is_prose)
