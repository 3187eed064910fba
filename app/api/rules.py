"""A recommender's merchandising rules."""

from asyncio import to_thread
from functools import partial
from itertools import islice
from typing import Any

import sqlalchemy as sa

from app.api.feedback import LiveView
from app.api.models import Paged
from app.db.paging import Page, fetch_page
from app.db.schema import rules
from app.http.guard import CurrentService, needs, new_router
from app.names import Name
from app.recommend.rules import faults
from app.recommend.shapes import StoredRule
from app.recommend.view import RecommenderView
from app.registry import rules as store
from models.tasks.recommend.rules import Rule

router = new_router("recommendations", "/v1/models/{model}/rules")


def _stored(view: RecommenderView, row: sa.Row[Any]) -> StoredRule:
    rule = Rule(**row.definition)
    warnings = [x.detail for x in islice(faults(view.recommender, rule), 10)]
    return StoredRule(**dict(rule), name=row.name, updated_at=row.created_at, warnings=warnings)


@router.get("", openapi_extra=needs("engage"))
def list_rules(service: CurrentService, view: LiveView, paging: Paged) -> Page[StoredRule]:
    query = rules.select().filter_by(model_id=view.model.id)
    with service.database.read() as connection:
        return fetch_page(connection, query, rules.c.id, paging, partial(_stored, view))


@router.get("/{name}", openapi_extra=needs("engage"))
def get_rule(service: CurrentService, view: LiveView, name: Name) -> StoredRule:
    with service.database.read() as connection:
        return _stored(view, store.find_rule(connection, view.model.id, name))


@router.put("/{name}", openapi_extra=needs("engage"))
async def put_rule(service: CurrentService, view: LiveView, name: Name, body: Rule) -> StoredRule:
    """Store or replace a rule. One named `default` applies to every list that names none."""
    # Another process may have taken the catalog change that the rule relies on.
    await view.activity.catch_up_catalog()
    view.recommender = await view.activity.view(view.loaded)
    if fault := next(faults(view.recommender, body), None):
        raise fault
    row = await to_thread(store.put_rule, service.database, view.model.name, name, body)
    await service.directory.refresh()
    return _stored(view, row)


@router.delete("/{name}", status_code=204, openapi_extra=needs("engage"))
async def delete_rule(service: CurrentService, model: Name, name: Name) -> None:
    """Lists that name the rule, and those of tokens that it binds, are then refused."""
    await to_thread(store.delete_rule, service.database, model, name)
    await service.directory.refresh()
