"""Measuring JSON without building it."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.errors import LimitError
from models.json_size import JsonLimits, JsonMeter

TEXT = st.text('"\\[]{},:aé', max_size=6)
VALUES = st.recursive(
    TEXT | st.integers() | st.none(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXT, inner, max_size=4),
)
WIDE = JsonLimits(rows=1, entries=10**6, fields=10**6, values=10**6)


def containers(value, depth=1):
    if isinstance(value, list | dict):
        yield depth, max(len(value) - 1, 0)
        for inner in value.values() if isinstance(value, dict) else value:
            yield from containers(inner, depth + 1)


@given(st.lists(VALUES, max_size=4), st.integers(1, 9))
def test_the_counts_are_exact_wherever_the_text_is_cut(value, step):
    text, found = json.dumps(value, ensure_ascii=False).encode(), list(containers(value))

    def measure(**limit):
        meter = JsonMeter(replace(WIDE, **limit))
        for start in range(0, len(text), step):
            meter.feed(text[start : start + step])

    exact = {
        "entries": sum(commas for depth, commas in found if depth <= 2),
        "values": max(len(found), sum(commas for _, commas in found)),
    }
    for name, count in exact.items():
        measure(**{name: count})
        with pytest.raises(LimitError):
            measure(**{name: count - 1})
