"""Erase a user from every model that a caller reaches.

Datasets and versions never change, so the user is hidden from reads of them instead.
"""

import sqlalchemy as sa

from app.access.principal import Principal
from app.datasets.erased import stored_reach
from app.db.database import Database, new_id
from app.db.schema import datasets, erasures, now
from app.recommend.log import ErasureRecord, add_erasure
from app.recommend.shapes import Erasure, ModelErasure
from app.recommend.user_data import UserData, find_user_data
from models.tasks.recommend.ids import plain_id


def erase(database: Database, caller: Principal, model: str, user: str) -> Erasure:
    data_by_model = find_user_data(database, model, user, caller)
    reached = {name: x for name, x in sorted(data_by_model.items()) if caller.reaches(name)}
    deleted = _record(database, caller, plain_id(user), reached)
    by_model = {
        name: ModelErasure(
            model=name,
            feedback_deleted=deleted.get(name, 0),
            datasets=sorted(data.datasets),
            versions=sorted(data.versions),
            jobs=data.jobs,
            still_reads=sorted(x for x, read in data.datasets.items() if read),
        )
        for name, data in reached.items()
    }
    return Erasure(
        **dict(by_model.pop(model)),
        user=user,
        other_models=list(by_model.values()),
        remains_out_of_reach=len(reached) < len(data_by_model),
    )


def _record(
    database: Database, caller: Principal, user: str, data_by_model: dict[str, UserData]
) -> dict[str, int]:
    """Returns how many feedback events each model lost."""
    deleted, reach = {}, stored_reach(caller.models)
    knowing = {name: x for name, x in data_by_model.items() if x.knows_user}
    with database.exclusive() as connection:
        # Every stored dataset counts as earlier, even if its host's clock was ahead.
        newest = connection.scalar(sa.select(sa.func.max(datasets.c.created_at)))
        shared = {"user": user, "reach": reach, "created_at": max(now(), newest or now())}
        for name, data in knowing.items():
            row_hashes = data.row_hashes(user)
            erasure = ErasureRecord(id=new_id(), model=name, row_hashes=row_hashes, **shared)
            deleted[name] = add_erasure(connection, erasure)
            if reach is None and row_hashes is not None and data.uploaded_items:
                # This one takes over from those that hid every later row for want of hashes.
                unhashed = erasures.update().where(erasures.c.row_hashes.is_(None))
                unhashed = unhashed.filter_by(model=name, user=user)
                connection.execute(unhashed.values(row_hashes=row_hashes))
    return deleted
