"""What a killed backup or restore leaves, and erasures across the migration and a restore."""

import os
import sqlite3
import subprocess
from contextlib import closing

import psutil
import pytest
import sqlalchemy as sa
from alembic import command

from app.access import keys
from app.db import schema
from app.db.database import Database
from app.db.migrate import alembic_config
from app.errors import StartupError
from app.operations.removals import Removals
from app.settings import Settings
from app.startup import prepare
from tests.support.harness import ADMIN_KEY, FITSERVE, Process, eventually


def test_a_killed_backup_leaves_nothing(tmp_path):
    settings, target = Settings(data_dir=tmp_path / "data"), tmp_path / "backups"
    prepare(settings, with_admin_key=True)
    target.mkdir()
    with closing(sqlite3.connect(tmp_path / "data/fitserve.db")) as lock:
        # The backup then waits to read, with its folder made.
        lock.executescript("PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE")
        run = Process(tmp_path, None, "backup", str(target / "file")).launch()
        eventually(lambda: list(target.glob("*/backup")))
        assert len(psutil.Process(run.process.pid).children()) == 1
        run.kill()
    eventually(lambda: not os.listdir(target))

    # As a power cut leaves it.
    (target / ".fitserve-backup-x").mkdir()
    (target / "unrelated").mkdir()
    assert run.launch().process.wait(60) == 0
    assert sorted(os.listdir(target)) == ["file", "unrelated"]


def test_earlier_erasures_are_migrated_alike_in_every_copy(tmp_path, database_url):
    def migrated(folder, url):
        folder.mkdir()
        database = Database(settings := Settings(data_dir=folder, database_url=url))
        with database.write() as connection:
            command.upgrade(alembic_config(connection), "0003")
            connection.execute(sa.text("INSERT INTO erasures VALUES ('m', '17001.0', 4)"))
        prepare(settings, with_admin_key=False)
        (erasure,) = Removals.of(database).erasures
        database.engine.dispose()
        return erasure.model_dump(exclude={"created_at"})

    erasure = migrated(tmp_path / "one", database_url)
    assert erasure == migrated(tmp_path / "other", None)
    assert [erasure[x] for x in ("user", "number", "reach", "row_hashes")] == [
        "17001",
        4,
        None,
        None,
    ]


def test_reapplying_says_what_stands_in_its_way(tmp_path):
    settings = Settings(data_dir=tmp_path, admin_key=ADMIN_KEY)
    prepare(settings, with_admin_key=False)
    database = Database(settings)
    with pytest.raises(StartupError, match="fitserve removals BACKUP"):
        Removals.read(tmp_path / "fitserve.db")
    with pytest.raises(StartupError, match="Restore it first"):
        Removals.of(database).apply(database)
    prepare(settings, with_admin_key=True)
    only_key = database.query(schema.keys.select()).one().id
    removals = Removals(erasures=[], revoked_keys={only_key: schema.now()})
    assert "a new FITSERVE_ADMIN_KEY" in removals.apply(database)
    database.engine.dispose()


def test_reapplying_cancels_the_jobs_of_a_revoked_key_and_not_of_a_replaced_one(tmp_path):
    prepare(settings := Settings(data_dir=tmp_path, admin_key=ADMIN_KEY), with_admin_key=True)
    database = Database(settings)
    replaced = database.query(schema.keys.select()).one().id
    revoked = keys.create(database, keys.KeyRequest(role="train"), replaced).id
    keys.revoke(database, revoked)
    keys.ensure_admin_key(database, Settings(data_dir=tmp_path, admin_key=ADMIN_KEY + "2"))
    removals = Removals.of(database)
    # As an older backup has them.
    database.execute(schema.keys.update().values(revoked_at=None))
    job = dict.fromkeys(("kind", "model", "family", "task", "request"), "x") | {"state": "queued"}
    for key_id in (replaced, revoked):
        database.execute(schema.jobs.insert().values(id=key_id, key_id=key_id, **job))
    assert "revoked 2 key(s)" in removals.apply(database)
    states = {x.id: x.state for x in database.query(schema.jobs.select())}
    assert states == {replaced: "queued", revoked: "cancelled"}
    database.engine.dispose()


def test_removals_asks_for_a_migration(tmp_path):
    database = Database(Settings(data_dir=tmp_path))
    with database.write() as connection:
        command.upgrade(alembic_config(connection), "0003")
    database.engine.dispose()
    env = os.environ | {"FITSERVE_DATA_DIR": str(tmp_path)}
    run = subprocess.run(
        [FITSERVE, "removals"], env=env, capture_output=True, text=True, check=False
    )
    assert (run.returncode, run.stdout) == (1, "")
    assert "Run `fitserve migrate`" in run.stderr
