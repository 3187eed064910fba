"""Make a recommender that has no version yet, with or without a table of items.

It runs in a parser process.
"""

from typing import Any

import numpy as np
import sqlalchemy as sa

from app.access import keys
from app.access.principal import Principal
from app.datasets import store
from app.datasets.tables import StoredTable
from app.db import blobs
from app.db.database import Database, bump_revision, new_id
from app.db.schema import launches, models
from app.errors import Conflict, Invalid
from app.names import LIVE
from app.recommend.catalog import mark_gone_items
from app.recommend.log import read_updates
from app.recommend.shapes import NewModel
from app.registry.deletion import refuse_if_in_use
from app.registry.publish import end_launch
from app.registry.records import find_launch, find_model, find_version
from models import artifact
from models.arrays import State
from models.errors import quote
from models.tasks.recommend.catalog import read_attributes
from models.tasks.recommend.recommender import RECOMMENDATION
from models.tasks.recommend.requests import RecommendRequest


def launch(database: Database, caller: Principal, name: str, new: NewModel) -> bool:
    """Returns whether the model is new."""
    with database.read() as connection:
        needs_catalog = _needs_catalog(connection, name, new)
        if needs_catalog and new.items:
            store.find(connection, new.items, caller)
    with blobs.writing(database) as blob:
        state = _read_catalog(database, name, new) if needs_catalog else {}
        blob.add_part(artifact.pack(state))
        with database.exclusive() as connection:
            keys.require_valid(connection, caller.key_id)
            if is_new := _model_or_none(connection, name) is None:
                connection.execute(models.insert().values(id=new_id(), name=name, task=new.task))
            model = find_model(connection, name)
            if is_new or _needs_catalog(connection, name, new):
                if new.items:
                    if not needs_catalog:
                        raise Conflict("model_in_use", "The model changed meanwhile. Try again.")
                    # A training's version would take the place of this catalog.
                    refuse_if_in_use(connection, name)
                    store.find(connection, new.items, caller)
                end_launch(connection, model.id)
                item = state["columns"]["item"] if state else "item"
                row = {"model_id": model.id, "dataset_id": new.items, "item": item}
                blob_id = blob.keep(connection, caller.key_id)
                connection.execute(launches.insert().values(blob_id=blob_id, **row))
            if "public_fields" in new.model_fields_set:
                changed = models.update().filter_by(id=model.id)
                connection.execute(changed.values(public_fields=new.public_fields))
            bump_revision(connection, model.id)
    return is_new


def _model_or_none(connection: sa.Connection, name: str) -> sa.Row[Any] | None:
    return connection.execute(models.select().filter_by(name=name)).first()


def _needs_catalog(connection: sa.Connection, name: str, new: NewModel) -> bool:
    """Whether the model is new, or gets another table. Refuses what cannot be done."""
    model = _model_or_none(connection, name)
    if model is not None and model.task != new.task:
        detail = f"The model '{name}' does {model.task}, not {quote(new.task)}. Use another name."
        raise Conflict("task_mismatch", detail)
    if new.task != RECOMMENDATION.name:
        raise Invalid(
            "invalid_request",
            'Only a model with "task": "recommendation" can answer without a version. Any other '
            "is made by its first training, with POST /v1/{family}/{model}/train.",
        )
    if new.items is None and "item" in new.model_fields_set:
        raise Invalid("invalid_request", "`item` names a column of `items`, which is missing.")
    if model is None or new.items is None:
        return model is None
    if found := find_launch(connection, model.id):
        is_renamed = "item" in new.model_fields_set and new.item != found.item
        return bool(found.dataset_id != new.items or is_renamed)
    if find_version(connection, model, LIVE).request["items"] != new.items:
        raise Conflict(
            "model_has_versions",
            f"The model '{name}' has versions, and each has its own table of items. Give `items` "
            "with the next training.",
        )
    return False


def _read_catalog(database: Database, name: str, new: NewModel) -> State:
    """What `empty_recommender` takes."""
    if new.items is None:
        return {}
    table = StoredTable(database, new.items, name).whole()
    request = RecommendRequest(item=new.item, items=new.items, params=None)
    if "item" in new.model_fields_set:
        request.item = table.profile.column(new.item).name
    known: dict[str, int] = {}
    updates = read_updates(database, name)
    attributes = read_attributes(request, "item", table, known, updates.items)
    columns = {"user": "user", "item": request.id_column(table.profile, "item"), "rating": None}
    state = {"columns": columns, "items": list(known), "item_attributes": attributes.state}
    state["popularity"] = np.zeros(len(known), np.float32)
    mark_gone_items(database, name, request, table, updates, state)
    return state
