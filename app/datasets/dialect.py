"""What separates and quotes the cells of a text file."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import IO

import clevercsv
from clevercsv.dialect import SimpleDialect

from app.datasets.body import is_typed
from app.datasets.layout import head_rows
from app.datasets.options import ReadOptions
from app.datasets.source import PART_BYTES

#: ASCII's own separator, which stands for any that the parsers cannot take.
_UNIT = "\x1f"
_NO_DELIMITER = "\x1e"
#: On a tie the first wins, as commas are also decimal marks, and bars also join tags.
_CANDIDATES = ["\t", ";", ",", _UNIT, "|"]
#: What splits a file that would have one column.
_RARE_DELIMITERS = ("space", "spaces", "\x01", "，", "；", "^", "~", ":")
_PATTERNS = {"space": r"[ \t]+", "spaces": r"[ \t]{2,}|\t"}
#: A quote holds line breaks only where it opens and closes a cell.
_RECORD = re.compile(r'(?:[^"\r\n]++|(?<![^\s,;|])"(?:[^"]++|"")*+"(?![^\s,;|])|")++')
_FREE_COMMA = re.compile(r"(?<!\d),|,(?!\d)")
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d([.,]\d+)?)?")
_BLOCK = 2**18


@dataclass(frozen=True)
class Dialect:
    #: As the option spells it.
    delimiter: str
    quote: str | None = '"'
    #: As in `1, "a, b"`.
    padded: bool = False
    #: Whether a backslash escapes a quote.
    backslashes: bool = False

    @property
    def _character(self) -> str | None:
        character = {"tab": "\t", "none": _NO_DELIMITER}.get(self.delimiter, self.delimiter)
        return character if len(character.encode()) == 1 else None

    @property
    def is_plain(self) -> bool:
        """Whether parsers take the file as it is, and not only after `to_plain`."""
        return self._character is not None and not (self.padded or self.backslashes)

    @property
    def separator(self) -> str:
        """What parsers split at."""
        return self._character if self._character and self.is_plain else _UNIT

    def to_plain(self, text: str) -> str:
        """Whole lines, with `separator` between cells and quotes doubled. Each keeps its number."""
        mark = self.quote or ""
        if self.backslashes:
            text = re.sub(rf"\\([\\{mark}])", lambda x: x[1] * (1 + (x[1] == mark)), text)
        between = _PATTERNS.get(self.delimiter) or re.escape(self._character or self.delimiter)
        if self.delimiter in _PATTERNS:
            text = re.sub(r"(?m)^[ \t]+|(?<![ \t])[ \t]++(?=\r?$)", "", text)
        if not mark or mark not in text:
            return re.sub(between, _UNIT, text)
        quoted = f" *+((?:{mark}[^{mark}]*+{mark})++)"
        return re.sub(
            rf"(?m)^{quoted}|(?:{between})(?:{quoted})?",
            lambda x: x[1] or _UNIT + (x[2] or ""),
            text,
        )

    def plain_blocks(self, file: IO[bytes]) -> Iterator[bytes]:
        file.seek(0)
        while block := file.read(_BLOCK) + file.readline(_BLOCK):
            # A cell with line breaks must end in the block that it begins in.
            for line in islice(file, 100 if block.count((self.quote or "\0").encode()) % 2 else 0):
                block += line
                if line.count((self.quote or "\0").encode()) % 2:
                    break
            text = block.decode("utf-8-sig", "surrogateescape")
            yield self.to_plain(text).encode(errors="surrogateescape")


def detect_dialect(file: IO[bytes], options: ReadOptions) -> Dialect:
    """`file` holds UTF-8."""
    records = _sample(file, options.skip_rows or 0, head_rows(options))
    given = {"\t": "tab", " ": "space"}.get(options.delimiter or "", options.delimiter)
    candidates = [Dialect(given).separator] if given else _candidates(records)
    found = SimpleDialect(candidates[0], '"', "")
    if len(candidates) > 1 or (candidates == ["\t"] and options.quotes is None):
        # The library takes no NUL and no delimiter of two characters, and apostrophes mislead it.
        text = re.sub(r"[\0'\\]", "x", "\n".join([*records, ""])).replace("::", _UNIT)
        found = clevercsv.Detector().detect(text, candidates) or SimpleDialect("", "", "")
    character = found.delimiter or ("" if len(candidates) > 1 else candidates[0])
    delimiter = given or {"\t": "tab", _UNIT: "::", "": "none"}.get(character, character)
    if not given and delimiter in ("none", "tab"):
        delimiter = _evident_delimiter(records, delimiter)

    # Spreadsheets quote cells, and most other programs that separate them by tabs do not.
    quotes = (delimiter != "tab" or found.quotechar) if options.quotes is None else options.quotes
    return _quoting(records, delimiter, options) if quotes else Dialect(delimiter, None)


def _quoting(records: list[str], delimiter: str, options: ReadOptions) -> Dialect:
    """Standard quoting, unless only backslashes or single quotes give rows of equal length."""
    plain = Dialect(delimiter)
    padding = re.compile(f'{re.escape(plain.separator)} +"')
    usual = replace(plain, padded=any(padding.search(_unquoted(x, plain)) for x in records))
    if delimiter == "none" or not records:
        return usual
    single = replace(plain, quote="'", padded=True)
    names = _split(records[0], delimiter)
    if options.quotes is None and all(re.fullmatch(r" *'[^']*'", x) for x in names):
        return single
    others = [replace(usual, backslashes=True)] if any('\\"' in x for x in records) else []
    others += [single] if options.quotes is None and all("'" in x for x in records[1:]) else []
    fitting = (x for x in ([usual, *others] if others else ()) if _is_rectangle(records, x))
    return next(fitting, usual)


def _is_rectangle(records: list[str], dialect: Dialect) -> bool:
    text = "\n".join(records)
    lines = io.StringIO(text if dialect.is_plain else dialect.to_plain(text), newline="")
    try:
        rows = csv.reader(lines, delimiter=dialect.separator, quotechar=dialect.quote, strict=True)
        widths = [len(row) for row in rows if row]
    except csv.Error:
        return False
    return len(set(widths[2:] if len(widths) > 8 else widths)) == 1


def _unquoted(record: str, dialect: Dialect) -> str:
    """Without the cells that open with a quote right after a delimiter."""
    return re.sub(f'(^|{re.escape(dialect.separator)})(?:"[^"]*")+', r"\1", record)


def _sample(file: IO[bytes], skipped: int, rows_to_look_at: int) -> list[str]:
    """The first records, some from below any preamble, and the first that have a quote."""
    file.seek(0)
    text = (file.read(_BLOCK) + file.readline(_BLOCK)).decode("utf-8-sig", "replace")
    below = re.split(r"\r\n?|\n", text, maxsplit=skipped)[-1] if skipped else text
    records = [x[0] for x in islice(_RECORD.finditer(below), rows_to_look_at) if not x[0].isspace()]
    count = min(16, max(2, 3_000 // max(map(len, records[-5:] or [" "]))))
    sample = records[:2] + records[2:][-count:]
    if not any('"' in x for x in sample):
        quoting = below if '"' in below else _next_with_a_quote(file)
        start = quoting.rfind("\n", 0, max(0, quoting.find('"'))) + 1
        quoted = (x[0] for x in _RECORD.finditer(quoting, start) if '"' in x[0])
        sample += islice(quoted, min(count, 6))
    return [record[:20_000] for record in sample]


def _next_with_a_quote(file: IO[bytes]) -> str:
    while file.tell() < PART_BYTES and (block := file.read(_BLOCK) + file.readline(_BLOCK)):
        if b'"' in block:
            return block.decode(errors="replace")
    return ""


def _split(record: str, delimiter: str) -> list[str]:
    return [x.strip('"') for x in Dialect(delimiter).to_plain(record).split(_UNIT)]


def _is_several_numbers(cell: str) -> bool:
    return " " in cell and all(map(is_typed, cell.split())) and not is_typed(cell)


def _candidates(records: list[str]) -> list[str]:
    """The delimiters for CleverCSV to choose from.

    It favours more columns, so by itself it would split 1,5;2,5 at the commas.
    """
    bare = [re.sub(r'"[^"]*"', "x", record).replace("::", _UNIT) for record in records]
    even = [
        x for x in _CANDIDATES if bare and {y.count(x) for y in bare} == {bare[0].count(x) or -1}
    ]
    are_decimal = even[:1] in ([";"], ["\t"]) and not _FREE_COMMA.search(bare[-1])
    return [x for x in even if x != "," or not are_decimal] or _CANDIDATES


def _evident_delimiter(records: list[str], found: str) -> str:
    """Try the rare delimiters, where `found` seems to leave several values in one cell."""
    records = [x for x in records if not x.startswith("#")] or records
    body = records[len(records) // 2 :]
    cells = [cell.strip() for record in body for cell in _split(record, found)]
    if found == "tab" and not any(map(_is_several_numbers, cells)):
        return found
    if all(is_typed(x) or _CLOCK.fullmatch(x) for x in cells):
        return found
    for delimiter in _RARE_DELIMITERS if found == "none" else ("space",):
        rows = [_split(record, delimiter) for record in body]
        if (width := len(rows[0])) < 2 or any(len(row) != width for row in rows):
            continue
        widths = [len(_split(record, delimiter)) for record in records[:2]]
        typed = sum(all(map(is_typed, column)) for column in zip(*rows, strict=True))
        if found == "tab":
            evident = widths[0] == width
        elif widths[0] == width:
            # With single spaces, "iPhone 4" is as likely one value.
            is_aligned = delimiter != "space" or any("  " in x.strip() for x in body)
            are_levels = all(2 * len(set(x)) <= len(x) for x in zip(*rows, strict=True))
            evident = typed > (not is_aligned) or (width > 2 and (typed > 0 or are_levels))
        else:
            # One word above the rows is the name of their one column, and more are a preamble.
            evident = typed > 1 and widths != [1, width]
        if evident:
            return delimiter
    return found
