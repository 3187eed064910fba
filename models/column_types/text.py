"""Free text and lists of tags: how they are recognized, split into terms and weighed."""

import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import chain, count, pairwise, repeat
from operator import add
from sys import intern
from typing import Any, NamedTuple

import numpy as np
import regex

from models.arrays import SparseCells, State
from models.column_types.base import ColumnEncoder, ColumnType, Feature
from models.features.params import FeatureParams
from models.kernels.lazy import kernels
from models.tables import cells
from models.tables.columns import Input

#: Scripts that put no spaces between words.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_UNSPACED_RUN = regex.compile(rf"(?:(?=\p{{L}})[{_UNSPACED}]\p{{M}}*)+")
_LETTER = regex.compile(r".\p{M}*")
_WORD = regex.compile(r"[\p{L}\p{N}_][\w\p{N}]*|[\p{Sc}%!?\p{Extended_Pictographic}]")
#: Tokenizer 1, which versions were trained with. For ASCII, 2 gives the same.
_PLAIN_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+|[$€£¥%!?]")
_ASCII = list(map(chr, range(128)))
#: Signs that are a word each, and a table that lowers letters and blanks what is in no word.
_SIGNS = [(x, f" {x} ") for x in _ASCII if _WORD.findall(2 * x) == [x, x]]
_TO_WORDS = "".join(x.lower() if _WORD.match(x) else " " for x in _ASCII).encode().ljust(256)
_DIGIT = re.compile(r"\d")
_FEW_TEXTS, _MANY_TEXTS = 2_000, 5_000
#: Of words, pairs and pieces.
_LENGTHS = np.array([0.5, 0.3, 0.81])
#: N-grams take ten times the memory of words, and add little where there is so much text.
_MOST_WORDS_FOR_NGRAMS = 3_000_000
#: N-grams are counted in a sample of about so many words.
_WORDS_COUNTED = 300_000
_LONGEST_WORD, _WORDS_REMEMBERED = 30, 2**15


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


def _ascii_words(text: str) -> list[str]:
    """What `_WORD` finds, in a third of its time."""
    text = text.encode().translate(_TO_WORDS).decode()
    for sign, spaced in _SIGNS:
        if sign in text:
            text = text.replace(sign, spaced)
    return text.split()


def terms_of(text: str | None, spec: Input) -> list[str]:
    if not text:
        return []
    if spec.separator:
        return [tag for part in text.casefold().split(spec.separator) if (tag := part.strip())]
    if text.isascii():
        words = _ascii_words(text)
    elif spec.tokenizer == 1:
        words = _PLAIN_WORD.findall(text.casefold())
    else:
        words = _words_in_any_script(text)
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
        self._idf = np.array(state["idf"], float)
        self._lengths = np.array(state.get("lengths", [1]), float)
        codes = dict(zip(dict.fromkeys(chain.from_iterable(pairs)), count(), strict=False))
        coded = np.array([(codes[x], codes[y]) for x, y in pairs], int).reshape(-1, 2)
        order = np.lexsort(coded.T[::-1])
        starts = coded[order, 0].searchsorted(np.arange(len(codes) + 1))
        table = starts, coded[order, 1], order + len(words)
        self._pairs = tuple(x.astype(np.int32) for x in table)
        word_features = dict(zip(words, count(), strict=False))
        piece_features = dict(zip(pieces, count(len(words) + len(pairs)), strict=False))

        def numbers_of(word: str) -> bytes:
            """As `kernels.text` reads them."""
            own = map(piece_features.get, _pieces_of(word) if pieces else ())
            found = [x for x in own if x is not None]
            header = word_features.get(word, -1), codes.get(word, -1), len(found)
            return array("i", [*header, *found]).tobytes()

        self._numbers = _Remembered(numbers_of)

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

    def transform(self, documents: Sequence[Sequence[str]]) -> SparseCells:
        numbers = b"".join(map(self._numbers.__getitem__, chain.from_iterable(documents)))
        sizes = np.fromiter(map(len, documents), np.int32, len(documents))
        found: SparseCells = kernels.text.tfidf(
            np.frombuffer(numbers, np.int32), sizes, self._pairs, self._idf, self._lengths
        )
        return found


class _Remembered(dict[str, bytes]):
    """A bounded cache, whose hits take half as long as those of `lru_cache`."""

    def __init__(self, work_out: Callable[[str], bytes]) -> None:
        self._work_out = work_out

    def __missing__(self, word: str) -> bytes:
        if len(self) >= _WORDS_REMEMBERED:
            self.clear()
        found = self._work_out(word)
        return self.setdefault(word, found) if len(word) <= _LONGEST_WORD else found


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
