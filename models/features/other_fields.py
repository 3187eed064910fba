"""The fields of a request's rows that are no input, as text, for the prediction log."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from models.parsing import rows_decoder
from models.tables.cells import as_text, join_tags
from models.tables.columns import Input, fold, usable_name

MOST_OTHER_FIELDS, MOST_FIELD_LETTERS = 100, 1_000
type Texts = list[str | None]


class _Body[Value](msgspec.Struct):
    rows: list[dict[str, Value]]


_decode = msgspec.json.Decoder(_Body[Any]).decode
_decode_raw = msgspec.json.Decoder(_Body[msgspec.Raw]).decode


def _usual_decoder(inputs: set[str], key: str | None) -> msgspec.json.Decoder[Any] | None:
    """For rows with the inputs and the key alone, quicker than dicts. The key comes first."""
    fields: dict[str, Any] = {key: Any} if key else {}
    return rows_decoder(fields | dict.fromkeys(inputs - {key}, msgspec.Raw), only=True)


def _or_none(value: msgspec.Raw) -> object:
    with suppress(ValueError):
        return msgspec.json.decode(value)
    return None


def _text(value: object) -> str | None:
    """None for what no cell could hold, as a request must not fail for being logged."""
    try:
        text = as_text(value.decode() if isinstance(value, bytes) else join_tags(value))
    except ValueError:
        return None
    return text if text is not None and len(text) <= MOST_FIELD_LETTERS else None


def as_texts(values: Any) -> Texts:
    """From a list, an array or a Polars series."""
    return list(map(_text, values.tolist() if isinstance(values, np.ndarray) else values))


class OtherFields:
    def __init__(self, specs: Sequence[Input], key: str | None) -> None:
        """`key` is kept however many fields there are, and under this spelling."""
        self.key, self._folded_key = key, key and fold(key)
        self._inputs = {spec.name for spec in specs}
        self._folded = {fold(x) for spec in specs for x in (spec.name, *spec.aliases)}
        self._specs, self._usual = specs, _usual_decoder(self._inputs, key)

    def __reduce__(self) -> tuple[Any, ...]:
        return OtherFields, (self._specs, self.key)

    def among(self, names: Iterable[str]) -> dict[str, str]:
        """From each name in the log to the name as given."""
        found: dict[str, str] = {}
        for name in [x for x in names if x not in self._inputs or x == self.key]:
            if name == self.key:
                found[name] = name
            elif (folded := fold(name)) == self._folded_key:
                found.setdefault(str(self.key), name)
            elif folded and folded not in self._folded and len(found) < MOST_OTHER_FIELDS:
                found.setdefault(usable_name(name[:MOST_FIELD_LETTERS]), name)
        return found

    def beside(self, matched: list[str], names: Iterable[str]) -> list[str]:
        """The given names to keep, but for a key that is among the `matched` inputs."""
        return [x for x in self.among(names).values() if x not in matched]

    def of_json(self, body: bytes) -> dict[str, Texts]:
        """From `{"rows": [...]}`, whose inputs have been read."""
        if self._usual is not None:
            try:
                rows = self._usual.decode(body).rows
                return {self.key: [_text(row.f0) for row in rows]} if self.key else {}
            except ValueError:
                # A caller that sends further fields once will do so again.
                self._usual = None
        try:
            return self.of_records(_decode(body).rows)
        except ValueError:
            # Such as 1e999, which no reader of inputs has looked at.
            with suppress(ValueError):
                rows = _decode_raw(body).rows
                return self.of_records([{x: _or_none(y) for x, y in row.items()} for row in rows])
        return {}

    def of_columns(self, columns: Mapping[str, Any], rows: int) -> dict[str, Texts]:
        given = ((x, columns[y]) for x, y in self.among(columns).items())
        return {name: as_texts(values) for name, values in given if len(values) == rows}

    def of_records(self, records: Sequence[Mapping[str, Any]]) -> dict[str, Texts]:
        names = records[0] if len(records) == 1 else dict.fromkeys(chain.from_iterable(records))
        return {x: [_text(row.get(y)) for row in records] for x, y in self.among(names).items()}
