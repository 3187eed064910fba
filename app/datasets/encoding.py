"""From a file's bytes to UTF-8."""

import codecs
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import IO

import chardet

from app.datasets.source import unreadable

#: What spreadsheets and databases write. Rarer ones would win some short texts from these.
_WESTERN = ("utf-8", "utf-8-sig", "cp1252")
_LATIN = (*_WESTERN, "cp1250", "cp1254")
_ANY = (
    *(*_LATIN, "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1251", "cp1253", "cp1255"),
    *("cp1256", "cp874", "gb18030", "big5hkscs", "cp932", "cp949"),
)
_USUAL_WESTERN = "àáâãäåçèéêëíîïñóôöúüßšÅÄÇÉÑÖÜ‘’“”–—…°µ²€\xa0".encode("cp1252")
_WORD_IN_OTHER_SCRIPT = re.compile(rb"\0|(?<![A-Za-z])[\x80-\xff]([@-~][\x80-\xff].)?[\x80-\xff]")
_BLOCK, _MOST_LINES = 2**18, 100
_WORD_ENDS = bytes.maketrans(b'\t\r,; "', b"\n" * 6)
#: Digits would drown the few letters of 2024年1月. Those inside a letter of GB18030 stay.
_DIGITS = re.compile(rb"([\x81-\xfe]\d[\x81-\xfe]\d)|\d+")
#: A sign by itself, as in £12, says nothing of a language. Any table in UTF-16 has NUL bytes.
_DISTINCTIVE = re.compile(rb"\0|[\x80-\xff][@-\xff]|[A-Za-z][\x80-\xff]")


def detect_encoding(file: IO[bytes]) -> str:
    """Ask chardet, with a sample of the first words that are not plain ASCII."""
    file.seek(0)
    while (block := _next_block(file)).isascii() and b"\0" not in block:
        if not block:
            return "utf-8"
    distinctive = (x for x in dict.fromkeys(block.split(b"\n")) if not x.isascii() or b"\0" in x)
    lines = b"\n".join(islice(distinctive, _MOST_LINES))
    if b"\0" not in lines:
        lines = _DIGITS.sub(rb"\1 ", lines)
    words = dict.fromkeys(lines.translate(_WORD_ENDS).split(b"\n"))
    sample = b" ".join(filter(_DISTINCTIVE.search, words))
    found = chardet.detect(
        sample,
        include_encodings=_candidates(sample),
        compat_names=False,
        empty_input_encoding="cp1252",
    )
    if found["encoding"] is None:
        raise unreadable(
            "This is not text in any known encoding. If it is a table, save it as CSV or Parquet, "
            "or name its `encoding`."
        )
    return codecs.lookup(found["encoding"]).name.removesuffix("-sig")


def _candidates(sample: bytes) -> tuple[str, ...]:
    """Limit chardet's choice. On a few words it would read the é of Café as a Greek letter."""
    if _WORD_IN_OTHER_SCRIPT.search(sample):
        return _ANY
    return (
        _WESTERN
        if sample.replace(b"m\xb3", b"").translate(None, _USUAL_WESTERN).isascii()
        else _LATIN
    )


def _next_block(file: IO[bytes]) -> bytes:
    """Whole lines. A few NUL bytes are padding, unless other control codes show no text."""
    block = file.read(_BLOCK) + file.readline(_BLOCK)
    is_padded = b"\0" in block and 10 * block.count(0) < len(block) and b"\2" not in block
    return block.replace(b"\0", b" ") if is_padded else block


def guess_warning(file: IO[bytes], encoding: str) -> str | None:
    """`file` is in UTF-8 by now. An example lets the user judge the guess."""
    if encoding.startswith("utf"):
        return None
    file.seek(0)
    line = next((x for x in file if not x.isascii()), b"").decode(errors="replace")
    example = re.search(r"[^\t\r\n,;]{0,20}[^\x00-\x7f][^\t\r\n,;]{0,20}", line[:_BLOCK])
    return (
        f"The file is not UTF-8, and its encoding was guessed to be {encoding}. If "
        f"'{example[0] if example else ''}' looks wrong, upload it with the right `encoding`."
    )


def to_utf8(file: IO[bytes], encoding: str) -> Iterator[bytes]:
    """A byte that the encoding lacks is kept, so that its line can be named or skipped."""
    file.seek(0)
    try:
        text = io.TextIOWrapper(file, encoding, "surrogateescape", newline="")
        while block := text.read(_BLOCK):
            yield block.encode(errors="surrogateescape")
        text.detach()
    except (ValueError, LookupError) as error:
        raise unreadable(f"The file is not {encoding} ({error}). Name its `encoding`.") from None
