"""A recommender's stored merchandising rules. They belong to the model, not to a version."""

from typing import Any

import sqlalchemy as sa

from app.db.database import Database, bump_revision, count, new_id
from app.db.schema import datasets, rules
from app.errors import Conflict, Invalid, NotFound
from app.registry.records import find_model
from models.errors import quote
from models.tables.columns import Names
from models.tasks.recommend.rules import NamedRule, Rule, split_filter

#: Every API process holds every rule.
_MOST_RULES, _MOST_BYTES = 100, 2**16


def no_rule(name: str) -> NotFound:
    return NotFound("rule_not_found", f"The model has no rule {quote(name)}.")


def read_rules(connection: sa.Connection, model_id: str) -> dict[str, NamedRule]:
    rows = connection.execute(rules.select().filter_by(model_id=model_id))
    return {x.name: NamedRule(x.name, Rule(**x.definition)) for x in rows}


def broken_rules(connection: sa.Connection, old: sa.Row[Any], new: sa.Row[Any]) -> list[str]:
    """Each filter on a column of one version's table of items that another's lacks."""

    def columns(version: sa.Row[Any]) -> Names:
        query = sa.select(datasets.c.columns).filter_by(id=version.request.get("items"))
        return Names([x["name"] for x in connection.scalar(query) or ()])

    # An imported version has no table to compare.
    if not old.request.get("items") or new.job_id is None:
        return []
    before, after = columns(old), columns(new)
    return [
        f"its `items` lack {quote(name)}, on which the rule {quote(stored.name)} filters"
        for stored in read_rules(connection, old.model_id).values()
        for name in dict(map(split_filter, stored.rule.filters))
        if before.find(name) and not after.find(name)
    ]


def find_rule(connection: sa.Connection, model_id: str, name: str) -> sa.Row[Any]:
    row = connection.execute(rules.select().filter_by(model_id=model_id, name=name)).first()
    if row is None:
        raise no_rule(name)
    return row


def put_rule(database: Database, model: str, name: str, rule: Rule) -> sa.Row[Any]:
    if (size := len(rule.model_dump_json().encode())) > _MOST_BYTES:
        raise Invalid(
            "rule_too_large",
            f"The rule has {size:,} bytes, and the limit is {_MOST_BYTES:,}. "
            "Give the items an attribute, and boost by a filter on it.",
        )
    with database.exclusive() as connection:
        model_id = find_model(connection, model).id
        connection.execute(rules.delete().filter_by(model_id=model_id, name=name))
        if count(connection, sa.select(rules.c.id).filter_by(model_id=model_id)) >= _MOST_RULES:
            raise Conflict(
                "too_many_rules", f"A model has at most {_MOST_RULES} rules. Delete one first."
            )
        row = {"id": new_id(), "model_id": model_id, "name": name, "definition": rule.model_dump()}
        bump_revision(connection, model_id)
        return connection.execute(rules.insert().values(row).returning(rules)).one()


def delete_rule(database: Database, model: str, name: str) -> None:
    with database.exclusive() as connection:
        model_id = find_model(connection, model).id
        connection.execute(rules.delete().filter_by(id=find_rule(connection, model_id, name).id))
        bump_revision(connection, model_id)
