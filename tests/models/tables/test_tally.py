"""Distinct and commonest values of a table that is too large to count exactly."""

import numpy as np
import polars as pl
import pytest

from models.tables.columns import Column
from models.tables.profile import Profiler


def test_later_parts_count():
    random, rows = np.random.default_rng(0), 340_000
    profiler, users = (
        Profiler([Column(name=x, type="category") for x in ("id", "user", "class")]),
        [],
    )
    for part in range(2):
        users.append(random.integers(0, 400_000, rows))
        users[-1][: 500 * part] = -1
        ids = np.arange(rows) + part * rows
        profiler.add(pl.DataFrame({"id": ids, "user": users[-1], "class": ids % 2 + part}))
    ids, user, label = profiler.finish().columns
    assert (ids.distinct, label.distinct) == (2 * rows, 3)
    assert user.distinct == pytest.approx(len(np.unique(users)), rel=0.02)
    assert (user.top[0].value, user.top[0].count, label.top[0].count) == ("-1", 500, rows)
