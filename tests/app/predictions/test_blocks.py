"""The log's blocks against a plain model of what they should hold, and under faults."""

import time
from collections import Counter

import numpy as np
import orjson
import polars as pl
import pytest
import sqlalchemy as sa
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from app.db.database import Database, new_id
from app.db.schema import keys, log_blocks, logs, models
from app.operations.removals import Removals
from app.predictions import blocks, expiry, matching, state, upkeep
from app.predictions.blocks import HashSet, RevisionConflict, hash_fraction, open_log, to_blocks
from app.predictions.keys import hash_keys
from app.settings import Settings
from app.startup import prepare


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    prepare(own := Settings(data_dir=tmp_path_factory.mktemp("log")), with_admin_key=True)
    database = Database(own)
    yield database
    database.engine.dispose()


class PlainLog:
    """Writes to a real log, and keeps in dicts what that should come to."""

    def __init__(self, database):
        self.database, self.id = database, new_id()
        self.predictions, self.outcomes = [], {}
        with database.write() as connection:
            connection.execute(models.insert().values(id=self.id, name=self.id, task="regression"))
            owner = {"model_id": self.id, "key_id": connection.scalar(sa.select(keys.c.id))}
            connection.execute(logs.insert().values(is_on=True, days=2, **owner))

    def _write(self, kind, names, at=None, version=0, **columns):
        times = (at or time.time_ns()) + np.arange(len(names))
        frame = pl.DataFrame({"hash": hash_keys(names), **columns, "time": times})
        with self.database.write() as connection:
            labels = {"version": version, "is_new": True}
            connection.execute(log_blocks.insert(), to_blocks(self.id, kind, frame, labels))
        return times.tolist()

    def predict(self, names, version, at=None):
        times = self._write("prediction", names, at, version, key=names)
        self.predictions += [(x, version, y) for x, y in zip(names, times, strict=True)]

    def tell(self, names, known_at):
        actual = [str(time.time_ns() + i) for i in range(len(names))]
        times = self._write("pending", names, actual=actual, known_at=[known_at] * len(names))
        for name, value, arrived in zip(names, actual, times, strict=True):
            self.outcomes[name] = max(self.outcomes.get(name, ()), (known_at, arrived, value))

    def delete(self, names, _):
        upkeep.delete_keys(self.database, self.id, names)
        self.predictions = [x for x in self.predictions if x[0] not in names]
        self.outcomes = {x: y for x, y in self.outcomes.items() if x not in names}

    def keep_up(self, *_):
        upkeep.keep_up(self.database, self.id)

    def expected(self):
        found = {}
        for name, (_, arrived, actual) in self.outcomes.items():
            own = [x for x in self.predictions if x[0] == name]
            for _, version, at in [x for x in own if x[2] < arrived] or own[::-1]:
                found[name, version] = at, actual
        return sorted((*x, *y) for x, y in found.items())

    def stored(self, kind, *columns):
        with open_log(self.database, self.id) as log:
            each = (log.read(x).with_columns(version=x.version) for x in log.blocks(kind))
            return sorted(row for x in each for row in x.select("key", "version", *columns).rows())


STEPS = st.tuples(
    st.sampled_from(["predict", "predict", "tell", "tell", "delete", "keep_up"]),
    st.lists(st.sampled_from("abcdef"), min_size=1, max_size=6),
    st.integers(1, 2),
)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(steps=st.lists(STEPS, min_size=4, max_size=14))
def test_any_order_of_events_ends_in_the_same_rows(database, monkeypatch, steps):
    monkeypatch.setattr(blocks, "MOST_ROWS", 4)
    monkeypatch.setattr(matching, "_MOST_OUTCOMES", 3)
    plain = PlainLog(database)
    for action, names, number in steps:
        getattr(plain, action)(names, number)
    plain.keep_up()
    assert plain.stored("labelled", "time", "actual") == plain.expected()
    assert plain.stored("prediction", "time") == sorted(plain.predictions)


@given(st.lists(st.integers(0, 2**64 - 1), min_size=1), st.lists(st.integers(0, 2**64 - 1)))
def test_a_hash_set_finds_what_a_set_does(members, others):
    asked = [*others, *members, *(x ^ 1 for x in members)]
    found = HashSet(np.array(members, np.uint64)).find(np.array(asked, np.uint64))
    assert found.tolist() == [i for i, x in enumerate(asked) if x in members]


def test_the_hash_of_a_key_never_changes():
    assert hash_keys([""]).tolist() == [0x2D06800538D394C2]
    assert len(set(hash_keys(["17", "17.00", "017", "17.5"]).tolist())) == 3


def test_many_flushes_end_in_few_blocks_whose_tiers_hold_a_sample(database):
    plain, names = PlainLog(database), list(map(str, range(12_000)))
    for start in range(0, len(names), 400):
        plain.predict(some := names[start : start + 400], 1)
        plain.tell(some, 1)
        plain.keep_up()
    with open_log(database, plain.id) as log:
        counts = Counter(x.kind for x in log.blocks())
        assert counts["prediction"] <= 3
        assert sum(x.rows for x in log.blocks("labelled")) == len(names)
        for block in log.blocks("labelled"):
            assert hash_fraction(log.read(block)).min() >= blocks.TIER_STARTS[block.tier or 0]
        assert {x.tier for x in log.blocks("labelled")} >= {2, 3}


def test_of_two_editors_only_the_first_changes_anything(database):
    (plain := PlainLog(database)).predict(["a"], 1)
    with open_log(database, plain.id) as first, open_log(database, plain.id) as second:
        first.relabel(first.blocks(), is_new=False)
        with pytest.raises(RevisionConflict):
            second.replace(second.blocks(), [])
    assert len(plain.stored("prediction")) == 1


def test_rows_expire_and_deleted_ones_do_not_return(database):
    plain, now = PlainLog(database), time.time_ns()
    plain.predict(["old"], 1, now - 3 * state.DAY)
    plain.predict(["kept", "gone"], 1, now - state.DAY)
    plain.tell(["old", "kept", "gone"], 1)
    plain.keep_up()
    expiry.expire(database)
    assert plain.stored("labelled") == plain.stored("prediction") == [("gone", 1), ("kept", 1)]

    of_model = log_blocks.select().filter_by(model_id=plain.id)
    backup = [dict(x) for x in database.query(of_model).mappings()]
    plain.delete(["gone", "late"], None)
    plain.predict(["late"], 1, now)
    plain.keep_up()
    assert plain.stored("prediction") == [("kept", 1)]

    removals = orjson.loads(Removals.of(database).model_dump_json())
    with database.write() as connection:
        connection.execute(log_blocks.delete().filter_by(model_id=plain.id))
        connection.execute(log_blocks.insert(), backup)
    Removals.model_validate(removals).apply(database)
    assert plain.stored("labelled") == plain.stored("prediction") == [("kept", 1)]
