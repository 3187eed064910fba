"""Weka's ARFF: a list of attributes, and then comma-separated rows."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import IO

from app.datasets.delimited import Copier, read_delimited
from app.datasets.dialect import Dialect
from app.datasets.options import ReadOptions
from app.datasets.source import Source, as_entries, unreadable
from models.tables.columns import TypeName

_ATTRIBUTE = re.compile(r"""(?i)\s*@attribute\s+(?:'([^']*)'|"([^"]*)"|([^\s{]+))\s*(\{|\w+)""")
_TYPES = {"{": "category", "numeric": "number", "real": "number", "integer": "number"}


def read_arff(file: IO[bytes], options: ReadOptions, most_columns: int, copy: Copier) -> Source:
    file.seek(0)
    kinds: dict[str, str] = {}
    height = 0
    for height, line in enumerate(file, 1):  # noqa: B007
        if match := _ATTRIBUTE.match(line.decode(errors="replace")):
            kinds[match[1] or match[2] or match[3] or ""] = match[4].lower()
        elif line.strip().lower() == b"@data":
            break
    if not kinds or "relational" in kinds.values():
        raise unreadable("This ARFF file has no attributes, or relational ones. Save it as CSV.")

    def rows() -> Iterator[bytes]:
        for line in file:
            if line.lstrip().startswith(b"{"):
                raise unreadable("This ARFF file is sparse. Save it as dense ARFF, or as CSV.")
            yield b"\n" if line.lstrip().startswith(b"%") else line

    # Empty lines stand for the others, so that rows keep their numbers.
    data = copy(chain([b"\n" * height], rows()))
    data.seek(0)
    sample = data.read(2**20)
    mark = '"' if sample.count(b'"') > sample.count(b"'") else "'"
    layout = {"columns": options.columns or as_entries(kinds), "header": False, "skip_rows": height}
    source = read_delimited(
        data,
        options.model_copy(update=layout | {"skip_footer": 0, "delimiter": ","}),
        most_columns,
        copy,
        Dialect(",", mark, padded=True, backslashes=True),
    )
    stated: dict[str, TypeName | None] = dict(
        zip(source.names, map(_TYPES.get, kinds.values()), strict=False)
    )
    source.types = {name: kind for name, kind in stated.items() if kind}
    return source
