"""Match the names of an upload's columns to those that a model knows."""

import re
from collections.abc import Sequence

from models.tables.columns import Names, fold


def _letters(name: str) -> str:
    return re.sub(r"[\s_.-]+", "", fold(name))


def match_names(written: Sequence[str], wanted: Sequence[str]) -> dict[str, str]:
    """From written names to wanted ones: alike, or else but for case and separators."""
    found = {x: x for x in set(written) & set(wanted)}
    for spell in (str, _letters):
        free = {spell(x): x for x in written if x not in found}
        index, matched = Names(list(free)), set(found.values())
        for name in dict.fromkeys(wanted):
            if name not in matched and (match := index.find(spell(name))):
                found.setdefault(free[match], name)
    return found
