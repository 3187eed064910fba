"""Settle which items a new version lists, from its table and from what is served so far."""

from contextlib import suppress

import sqlalchemy as sa

from app.datasets.tables import StoredTable
from app.db.database import Database
from app.db.schema import datasets
from app.errors import NotFound
from app.names import LIVE
from app.registry.records import find_launch, find_model, find_version, read_state
from models.arrays import State
from models.tables.table import Table
from models.tasks.recommend.catalog import table_ids
from models.tasks.recommend.delisted import ItemsTable, find_gone, offered_by
from models.tasks.recommend.events import FeedbackUpdates
from models.tasks.recommend.requests import RecommendRequest


def stored_at(database: Database, dataset_id: str | None) -> float:
    """In seconds since 1970, and 0 for no dataset."""
    found = database.query(sa.select(datasets.c.created_at).filter_by(id=dataset_id)).scalar()
    return float(found.timestamp()) if found else 0.0


def _ids(request: RecommendRequest, table: Table) -> set[str]:
    return set(table_ids(request, "item", table).drop_nulls().to_list())


def _offered(database: Database, name: str, updates: FeedbackUpdates) -> set[str]:
    """The ids of the items that the model serves now."""
    with suppress(NotFound):
        with database.read() as connection:
            model = find_model(connection, name)
            launch = find_launch(connection, model.id)
            served = launch or find_version(connection, model, LIVE)
        state = read_state(database, served.blob_id)
        if "catalog" in state:
            return offered_by(state, updates.items)
        if launch is None and (dataset := served.request["items"]):
            # An older version does not say which of its items its table had.
            table = StoredTable(database, dataset, name).whole()
            return _ids(RecommendRequest(item=served.request["item"], params=None), table)
    return set()


def mark_gone_items(
    database: Database,
    model: str,
    request: RecommendRequest,
    table: Table,
    updates: FeedbackUpdates,
    state: State,
) -> list[str]:
    """Adds `catalog` to a state whose attributes are from this table. Returns the warnings."""
    items = ItemsTable(_ids(request, table), stored_at(database, request.items))
    offered = _offered(database, model, updates)
    ids, popularity = state["items"], state["popularity"]
    state["catalog"], warnings = find_gone(ids, popularity, items, offered, updates)
    return warnings
