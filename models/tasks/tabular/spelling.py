"""Tell a class that is new from one that a table only spells differently than training did."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from models.errors import InputError, quote, quote_all
from models.tables import cells
from models.tables.numbers import number_readings
from models.tasks.tabular.labels import Labels

if TYPE_CHECKING:
    from models.tables.table import Table

UNKNOWN_LABELS = "unknown_labels"
_RESPELL = " Write the table's labels as the version does, and send it again."
_MOST_SHOWN, _MOST_COMPARED = 8, 100
_SHORTEST_MISTYPED_WORD = 5
#: Signs that tell classes apart, as in `A+` and `A-`, or `<=50K` and `>50K`, are not among these.
_WRAPPING = re.compile(r"""^(?:b(?=['"]))?[\s'"`‘’“”\[(]+|[\s'"`‘’“”\]).,;:!。]+$""")
_WORD_BREAK = re.compile(r"[\s_]+|(?<=[^\W\d])[-./](?=\w)|(?<=\d)-(?=[^\W\d])")
_ZERO_DECIMALS = re.compile(r"(?<=\d)\.0+$")
#: Latin accents, and characters without width.
_MARKS = re.compile("[\u0300-\u036f\u200b\ufeff]")


def check_labels(labels: Labels, table: Table, consequence: str) -> list[str]:
    """Refuse a table that respells a class or has none. Otherwise warn of its new labels."""
    from models.tables.series import factorize  # Polars is imported on first need.

    distinct, positions = factorize(table.frame[table.profile.column(labels.column.name).name])
    new: Counter[str] = Counter()
    present = set()
    for value, rows in zip(distinct, np.bincount(positions).tolist(), strict=True):
        if (code := labels.code_of(value)) == len(labels.classes):
            new[cells.as_text(value) or ""] += rows
        elif not np.isnan(code):
            present.add(code)
    if not new:
        return []
    classes = [cells.as_text(x) or "" for x in labels.classes]
    absent = [x for code, x in enumerate(classes) if code not in present]
    found = [label for label, _ in new.most_common()]
    place = f"Column {quote(labels.column.name)}"
    if pairs := _respelled(found, classes, absent):
        each = (f"{quote(x)} where the version has {quote(y)}" for x, y in pairs[:_MOST_SHOWN])
        more = ", and more" if len(pairs) > _MOST_SHOWN else ""
        raise InputError(UNKNOWN_LABELS, f"{place} has {', '.join(each)}{more}.{_RESPELL}")
    if not present:
        raise InputError(
            UNKNOWN_LABELS,
            f"{place} has {quote_all(found)}, and none of the version's labels, which are "
            f"{quote_all(classes)}.{_RESPELL}",
        )
    lacking = f" No row has {quote_all(absent)}." if absent else ""
    return [
        f"{new.total()} rows have a label that training did not, and {consequence}: "
        f"{quote_all(found)}.{lacking}"
    ]


def with_remedy(error: InputError, remedy: str) -> InputError:
    """For a job in which respelling the table is not the way out. Other errors stay as they are."""
    if error.code != UNKNOWN_LABELS:
        return error
    return InputError(error.code, f"{error.detail.removesuffix(_RESPELL)} {remedy}")


def _respelled(new: list[str], classes: list[str], absent: list[str]) -> list[tuple[str, str]]:
    """Labels with the class that each stands for. A mere likeness counts if the class is absent."""
    by_letters = {"".join(_words(x)): x for x in classes}
    candidates, pairs = [(_words(x), x) for x in absent], []
    for place, label in enumerate(new):
        words = _words(label)
        meant = by_letters.get("".join(words))
        if meant is None and place < _MOST_COMPARED:
            meant = next((x for other, x in candidates if _are_alike(words, other)), None)
        if meant is not None:
            pairs.append((label, meant))
    return pairs


def _words(label: str) -> list[str]:
    """Without case, accents, quotes, a closing mark, and whatever joins the words."""
    text = _MARKS.sub("", unicodedata.normalize("NFKD", label[:200])).casefold()
    return _WORD_BREAK.split(_ZERO_DECIMALS.sub("", _WRAPPING.sub("", text) or text))


def _are_alike(first: list[str], second: list[str]) -> bool:
    """Whether one word differs, and only as a number, a truth value, a plural or a typo does."""
    if len(first) != len(second):
        return False
    differing = [pair for pair in zip(first, second, strict=True) if pair[0] != pair[1]]
    if len(differing) != 1:
        return False
    short, long = sorted(differing[0], key=len)
    if _values(short) & _values(long):
        return True
    if not (short + long).isalpha():
        return False
    is_plural = len(short) > 2 and long in (f"{short}s", f"{short}es", f"{short[:-1]}ies")
    return is_plural or (len(short) >= _SHORTEST_MISTYPED_WORD and short in _typos(long))


def _values(word: str) -> set[float]:
    if word in cells.BOOLEANS:
        return {cells.BOOLEANS[word]}
    return {value for value, _ in number_readings(word).values()}


def _typos(word: str) -> Iterable[str]:
    """With a letter dropped, or two swapped. A changed or a first letter often makes a new word."""
    for i in range(1, len(word)):
        yield word[:i] + word[i + 1 :]
        yield word[:i] + word[i : i + 2][::-1] + word[i + 2 :]
