"""Erasures, deleted log rows and revoked keys, to apply again after an older backup's restore."""

from datetime import datetime
from pathlib import Path

import sqlalchemy as sa
from pydantic import ValidationError

from app.access.keys import IS_FULL_ADMIN, mark_revoked, replaced_ids
from app.db.database import Database, bump_revision
from app.db.schema import erasures, keys, logs
from app.errors import StartupError
from app.predictions.blocks import open_log
from app.predictions.deletion import deletion_times, record_deletion
from app.predictions.upkeep import apply_new_deletions
from app.recommend.log import ErasureRecord, add_erasure
from models.shapes import Strict


class Removals(Strict):
    erasures: list[ErasureRecord]
    #: When, by the key's id.
    revoked_keys: dict[str, datetime]
    #: Those of them whose jobs may finish.
    replaced_keys: list[str] = []
    #: By a model's id and a key's hash: the time up to which its logged rows were deleted.
    deleted_log_rows: dict[str, dict[int, int]] = {}

    @classmethod
    def of(cls, database: Database) -> Removals:
        erased = database.query(erasures.select().order_by(erasures.c.number, erasures.c.id))
        revoked = database.query(keys.select().where(keys.c.revoked_at.is_not(None)))
        deleted = {}
        for model_id in database.query(sa.select(logs.c.model_id)).scalars():
            with open_log(database, model_id) as log:
                deleted[model_id] = deletion_times(log, log.blocks("deletion"))
        return cls(
            deleted_log_rows={x: times for x, times in deleted.items() if times},
            erasures=[ErasureRecord(**row._mapping) for row in erased],
            revoked_keys={row.id: row.revoked_at for row in revoked},
            replaced_keys=list(database.query(replaced_ids()).scalars()),
        )

    @classmethod
    def read(cls, path: Path) -> Removals:
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValidationError:
            raise StartupError(
                f"{path} is not what `fitserve removals` prints. For a backup, first run "
                "`fitserve removals BACKUP > FILE`."
            ) from None

    def apply(self, database: Database) -> str:
        """Adds what the database lacks, so that a repeat does nothing. Returns what it did."""
        with database.exclusive() as connection:
            if connection.scalar(sa.select(keys.c.id).limit(1)) is None:
                raise StartupError(f"The database at {database.url} is empty. Restore it first.")
            present = set(connection.scalars(sa.select(erasures.c.id)))
            absent = [x for x in self.erasures if x.id not in present]
            for erasure in absent:
                add_erasure(connection, erasure, keep_later_feedback=True)
            logged = set(connection.scalars(sa.select(logs.c.model_id)))
            for model_id in logged & self.deleted_log_rows.keys():
                record_deletion(connection, model_id, self.deleted_log_rows[model_id])
            revoked = sum(
                mark_revoked(
                    connection, key_id, moment, cancel_jobs=key_id not in self.replaced_keys
                )
                for key_id, moment in self.revoked_keys.items()
            )
            bump_revision(connection)
            locked_out = connection.scalar(sa.select(keys.c.id).where(IS_FULL_ADMIN)) is None
        for model_id in logged:
            apply_new_deletions(database, model_id)
        summary = f"Applied {len(absent)} erasure(s) and revoked {revoked} key(s)."
        remedy = " No admin key is left. Start the service with a new FITSERVE_ADMIN_KEY."
        return summary + remedy * locked_out
