"""Measure JSON without building it, so that a body is refused before it takes memory or time."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from models.errors import InputError, LimitError

#: Python's own bound follows the size of the thread's stack, and so differs between requests.
MOST_NESTING = 128
MOST_TEXT_BYTES = 2**22
_PIECE_BYTES = 2**18
_QUOTE, _OPEN, _CLOSE, _COMMA, _COLON = range(5)
_TO_MARKS = bytes.maketrans(
    b'"[{]},:', bytes([_QUOTE, _OPEN, _OPEN, _CLOSE, _CLOSE, _COMMA, _COLON])
)
_ALL_BUT_BRACKETS = bytes(set(range(256)) - set(b'"[{]}'))
_ALL_BUT_PUNCTUATION = bytes(set(_ALL_BUT_BRACKETS) - set(b",:"))


@dataclass(frozen=True)
class JsonLimits:
    #: The limit that users are told. `entries` stands in for it until the body is parsed.
    rows: int
    #: Of the body, and of all lists and objects directly inside it, together.
    entries: int
    #: Of an object, on average.
    fields: int
    #: In all. Where values are not counted, it still bounds the lists and objects.
    values: int

    @classmethod
    @cache
    def around(cls, most_rows: int, most_columns: int) -> JsonLimits:
        """Looser than the exact limits, which are checked once a body is parsed."""
        columns = max(most_columns, 10_000)
        return cls(most_rows, most_rows + 5 * columns, 2 * columns, 100 * max(most_rows, 10_000))

    def too_many_rows(self) -> LimitError:
        return LimitError(
            "too_many_rows",
            f"The request has over {self.entries:,} rows or entries, and the limit for rows is "
            f"{self.rows:,}. Send them in several.",
        )


def too_deep() -> InputError:
    return InputError(
        "invalid_json", f"The JSON is nested past the limit of {MOST_NESTING} levels."
    )


class JsonMeter:
    """Scans JSON in chunks that may end anywhere. Without limits it checks only the nesting."""

    def __init__(self, limits: JsonLimits | None = None, counts_values: bool = True) -> None:
        self._limits, self._counts_values = limits, counts_values
        self._in_string, self._open_escape = False, b""
        self._since_quote = 0
        self._depth = self._containers = self._commas = self._colons = self._entries = 0

    def feed(self, text: bytes | memoryview) -> None:
        for start in range(0, len(text), _PIECE_BYTES):
            self._measure(self._open_escape + text[start : start + _PIECE_BYTES])

    def _measure(self, piece: bytes) -> None:
        if b"\\" in piece:
            piece = piece.replace(b"\\\\", b"").replace(b'\\"', b"_")
        self._open_escape = b"\\" if piece.endswith(b"\\") else b""
        self._since_quote = 0 if b'"' in piece else self._since_quote + len(piece)
        is_long = self._in_string and self._since_quote > MOST_TEXT_BYTES
        if is_long and self._limits and self._counts_values:
            raise LimitError("too_large", f"A text in the body has over {MOST_TEXT_BYTES:,} bytes.")
        others = _ALL_BUT_PUNCTUATION if self._limits else _ALL_BUT_BRACKETS
        if not len(marks := np.frombuffer(piece.translate(_TO_MARKS, others), np.int8)):
            return
        in_string = np.logical_xor.accumulate(marks == _QUOTE) ^ self._in_string
        self._in_string, marks = bool(in_string[-1]), marks[~in_string]
        if not len(marks):
            return
        opens = marks == _OPEN
        steps = opens.view(np.int8) - (marks == _CLOSE).view(np.int8)
        depths = steps.cumsum(dtype=np.int32) + self._depth
        if depths.max() > MOST_NESTING:
            raise too_deep()
        self._depth = int(depths[-1])
        if self._limits:
            commas = marks == _COMMA
            self._containers += int(np.count_nonzero(opens))
            self._commas += int(np.count_nonzero(commas))
            self._colons += int(np.count_nonzero(marks == _COLON))
            self._entries += int(np.count_nonzero(commas & (depths <= 2)))
            self._check(self._limits)

    def _check(self, limits: JsonLimits) -> None:
        if self._colons > limits.fields * self._containers > 0:
            raise LimitError(
                "too_many_columns",
                f"An object in the body has over {limits.fields:,} fields. Send fewer.",
            )
        if self._entries > limits.entries:
            raise limits.too_many_rows()
        if max(self._containers, self._commas if self._counts_values else 0) > limits.values:
            kind = "values" if self._counts_values else "lists and objects"
            detail = f"The body has over {limits.values:,} {kind}. Send fewer rows at once."
            raise LimitError("too_large", detail)


def check_table_size(text: bytes | memoryview, limits: JsonLimits) -> None:
    """For rows to predict, which may have any number of cells. Most need no exact measure."""
    if len(text) <= limits.fields:
        return
    characters = np.frombuffer(text, np.uint8)
    commas = containers = 0
    for start in range(0, len(text), _PIECE_BYTES):
        piece = characters[start : start + _PIECE_BYTES]
        # `[` and `{` differ in this one bit.
        containers += int(np.count_nonzero(piece | 0x20 == ord("{")))
        most_commas = limits.fields * containers
        if len(text) > most_commas:
            commas += int(np.count_nonzero(piece == ord(",")))
        if containers > limits.entries or commas > most_commas:
            JsonMeter(limits, counts_values=False).feed(text)
            return
