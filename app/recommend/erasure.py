"""Erase a user from every model that a caller reaches.

Datasets and versions never change, so the user is hidden from reads of them instead.
"""

import sqlalchemy as sa

from app.access.principal import Principal
from app.datasets.erased import stored_reach
from app.db.database import Database, new_id
from app.db.schema import datasets, erasures, now
from app.recommend.holdings import Holding, find_holdings
from app.recommend.log import ErasureRecord, add_erasure
from app.recommend.shapes import Erasure, ModelErasure
from models.tasks.recommend.ids import plain_id


def erase(database: Database, caller: Principal, model: str, user: str) -> Erasure:
    holdings = find_holdings(database, model, user, caller)
    reached = {name: x for name, x in sorted(holdings.items()) if caller.reaches(name)}
    deleted = _record(database, caller, plain_id(user), reached)
    by_model = {
        name: ModelErasure(
            model=name,
            feedback_deleted=deleted.get(name, 0),
            datasets=sorted(holding.datasets),
            versions=sorted(holding.versions),
            jobs=holding.jobs,
            still_reads=sorted(x for x, read in holding.datasets.items() if read),
        )
        for name, holding in reached.items()
    }
    return Erasure(
        **dict(by_model.pop(model)),
        user=user,
        other_models=list(by_model.values()),
        remains_out_of_reach=len(reached) < len(holdings),
    )


def _record(
    database: Database, caller: Principal, user: str, holdings: dict[str, Holding]
) -> dict[str, int]:
    """Returns how many feedback events each model lost."""
    deleted, reach = {}, stored_reach(caller.models)
    knowing = {name: x for name, x in holdings.items() if x.knows_user}
    with database.exclusive() as connection:
        # Every stored dataset counts as earlier, even if its host's clock was ahead.
        newest = connection.scalar(sa.select(sa.func.max(datasets.c.created_at)))
        shared = {"user": user, "reach": reach, "created_at": max(now(), newest or now())}
        for name, holding in knowing.items():
            row_hashes = holding.row_hashes(user)
            erasure = ErasureRecord(id=new_id(), model=name, row_hashes=row_hashes, **shared)
            deleted[name] = add_erasure(connection, erasure)
            if reach is None and row_hashes is not None and holding.uploaded_items:
                # This one takes over from those that hid every later row for want of hashes.
                unhashed = erasures.update().where(erasures.c.row_hashes.is_(None))
                unhashed = unhashed.filter_by(model=name, user=user)
                connection.execute(unhashed.values(row_hashes=row_hashes))
    return deleted
