"""Chains of appends in the database: their profiles, their costs and their deletion."""

import random

import numpy as np
import polars as pl
import pytest
import sqlalchemy as sa

from app.access.principal import Principal
from app.datasets import store
from app.datasets.base import BaseDataset
from app.datasets.ingest import stage
from app.datasets.source import Source
from app.datasets.tables import StoredTable
from app.db import blobs, schema
from app.db.database import Database
from app.db.migrate import migrate
from app.errors import NotFound
from app.operations import backup, doctor, status
from app.settings import Settings
from models.tables import profile
from models.tables.columns import TypeOptions
from models.tables.table import Table

ADMIN = Principal(key_id="k", role="admin", models=None)


@pytest.fixture
def settings(tmp_path, database_url):
    return Settings(data_dir=tmp_path, database_url=database_url)


@pytest.fixture
def database(settings):
    migrate(database := Database(settings))
    database.execute(schema.keys.insert().values(id="k", name="k", digest=b"k", role="admin"))
    yield database
    database.engine.dispose()


def source(*frames):
    return Source(frames[0].columns, iter(frames))


def upload(database, frame):
    with blobs.writing(database) as blob:
        staged = stage(blob, source(frame), TypeOptions())
        with database.write() as connection:
            return staged.save(connection, "d", "k")


def append(database, dataset, rows):
    with blobs.writing(database) as blob:
        staged = stage(blob, rows, TypeOptions(), base=BaseDataset(database, dataset.id))
        with database.exclusive() as connection:
            return staged.save(connection, None, "k")


def add(database, dataset, frame):
    return append(database, dataset, source(frame))


def records(database, dataset):
    return StoredTable(database, dataset.id, "model").whole().records()


def night(number, rows=5):
    generator = np.random.default_rng(number)
    return pl.DataFrame(
        {
            "id": [f"r{number}-{i}" for i in range(rows)],
            "x": generator.normal(number, 1, rows)
            if number % 2
            else generator.integers(0, 9, rows),
            "label": generator.choice(["NA", *(f"c{i}" for i in range(2 + number // 2))], rows),
            "day": np.datetime64("2024-01-01") + generator.integers(0, 10 * number + 1, rows),
        }
    )


def figures(described):
    return [
        x.model_dump() | {"mean": pytest.approx(x.mean), "std": pytest.approx(x.std)}
        for x in described.columns
    ]


def test_a_long_chain_is_profiled_as_one_table_from_few_reads(database, monkeypatch):
    frames, reads, read_part = list(map(night, range(40))), [], blobs.read_part
    dataset = upload(database, frames[0])
    for frame in frames[1:-1]:
        dataset = add(database, dataset, frame)
    monkeypatch.setattr(blobs, "read_part", lambda *x: reads.append(x) or read_part(*x))
    last = add(database, dataset, frames[-1])
    whole = Table.infer(pl.concat(frames, how="vertical_relaxed"))
    assert len(reads) < 10
    assert [x.model_dump() for x in last.columns] == figures(whole.profile)
    assert records(database, last) == whole.records()

    # After an upgrade of Polars, the summary is made anew.
    monkeypatch.setattr(profile, "hashing_sample", lambda: "other")
    reads.clear()
    assert [x.model_dump() for x in add(database, dataset, frames[-1]).columns] == figures(last)
    assert len(reads) == 40


@pytest.mark.parametrize("database_url", [None])
def test_a_large_dataset_is_not_read(database):
    first, second = night(1, 300_000).with_columns(pl.col("x").round(4)), night(7, 2_000)
    old = upload(database, first)
    with database.read() as connection:
        before = status.bytes_by_kind(connection)["datasets"]
    database.execute(schema.chunks.update().filter_by(part=0).values(checksum=0))
    found, exact = add(database, old, second), Table.infer(pl.concat([first, second])).profile
    assert found.column("x").distinct == pytest.approx(exact.column("x").distinct, rel=0.03)
    assert found.column("x").std == pytest.approx(exact.column("x").std)
    assert found.select(["label", "day"]) == exact.select(["label", "day"])
    assert found.column("id").distinct == 302_000
    with database.read() as connection:
        assert before < status.bytes_by_kind(connection)["datasets"] < 1.02 * before


def test_deleting_in_any_order_keeps_the_others_and_frees_the_rest(database):
    chance = random.Random(0)
    made = [upload(database, night(0))]
    for number in range(1, 12):
        made.append(add(database, chance.choice(made[-3:]), night(number)))
    rows = {x.id: records(database, x) for x in made}
    chance.shuffle(made)
    while made:
        store.delete(database, made.pop().id, ADMIN)
        blobs.sweep(database)
        assert all(records(database, x) == rows[x.id] for x in made)
        needed = {row["id"].split("-")[0] for x in made for row in rows[x.id]}
        assert len(database.query(sa.select(schema.blobs.c.id)).all()) == len(needed)


@pytest.mark.parametrize("parts_before", [0, 1])
def test_a_dataset_is_deleted_during_an_append(database, parts_before):
    old = upload(database, night(0))

    def parts():
        yield from [night(1)] * parts_before
        store.delete(database, old.id, ADMIN)
        blobs.sweep(database)
        yield night(2)

    with pytest.raises(NotFound):
        append(database, old, Source(night(0).columns, parts()))
    assert database.query(sa.select(schema.blobs.c.id)).all() == []


def test_backups_and_the_doctor_know_rows_whose_dataset_is_deleted(
    database, settings, tmp_path, monkeypatch
):
    monkeypatch.setattr(backup, "open_existing", lambda _: database)
    first = upload(database, night(0))
    second = add(database, first, night(1))
    third = add(database, second, night(2))
    store.delete(database, first.id, ADMIN)
    backup.back_up(settings, path := tmp_path / "backup")
    with backup.open_backup(settings, path) as copy:
        assert records(copy, third) == records(database, third)
    oldest = database.query(sa.select(schema.segments.c.blob_id).filter_by(previous=None)).scalar()
    database.execute(schema.chunks.update().filter_by(blob_id=oldest).values(checksum=0))
    (finding,) = doctor._checksums(database, settings)
    assert f"({second.id}), like the 1 that were appended to it, is damaged" in str(finding)
