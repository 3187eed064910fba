"""Stored datasets: finding, listing and deleting them."""

from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

import sqlalchemy as sa

from app.access.principal import Principal
from app.datasets import segments
from app.datasets.erased import OF_LAUNCHES, USES, covers, erased_for
from app.datasets.reading import Reading
from app.db import schema
from app.db.database import Database
from app.db.paging import Page, Paging, fetch_page
from app.db.schema import (
    ACTIVE,
    datasets,
    job_datasets,
    jobs,
    launches,
    models,
    schedules,
    version_datasets,
    versions,
)
from app.errors import Conflict, Invalid, NotFound
from app.names import Title
from models.errors import quote, quote_all
from models.tables.columns import Profile
from models.tasks.recommend.ids import plain_id

_TRAINED_ON = version_datasets.join(versions).join(models)


class Dataset(Reading, Profile):
    id: str
    name: str
    warnings: list[str]
    location: str | None
    """Where an external dataset lies."""
    appended_to: str | None
    """The dataset whose rows come first. How the file was read is told of the new rows only."""
    created_at: datetime

    @classmethod
    def of(cls, row: sa.Row[Any]) -> Dataset:
        return cls(**row._mapping, **row.reading)


class FilePreview(Reading, Profile):
    """With `append_to`: the profile of all rows, without `top`, and the file's first rows."""

    warnings: list[str]
    first_rows: list[dict[str, Any]]


class DatasetFilter(Paging):
    name: Title | None = None
    search: Title | None = None
    """A part of the name, or the whole id."""


def visible(principal: Principal | None) -> Any:
    """A key limited to some models sees its own uploads, and what those models have used."""
    query = datasets.select()
    if principal is None or principal.models is None:
        return query
    used = sa.select(USES.c.dataset_id).where(USES.c.model.in_(sorted(principal.models)))
    return query.where((datasets.c.key_id == principal.key_id) | datasets.c.id.in_(used))


def find(connection: sa.Connection, dataset_id: str, principal: Principal | None) -> sa.Row[Any]:
    row = connection.execute(visible(principal).where(datasets.c.id == dataset_id)).first()
    if row is None:
        raise NotFound(
            "dataset_not_found",
            f"There is no dataset with the id {quote(dataset_id)}. GET /v1/datasets lists them.",
        )
    return row


def find_appendable(
    connection: sa.Connection, dataset_id: str, principal: Principal | None
) -> sa.Row[Any]:
    row = find(connection, dataset_id, principal)
    if row.location is not None:
        raise Invalid(
            "not_appendable",
            "This dataset is external, so its rows are not stored here. Add the file to its "
            "location, and register that again.",
        )
    return row


def shown(connection: sa.Connection, principal: Principal | None, row: sa.Row[Any]) -> Dataset:
    """The commonest values do not name users who are erased for this caller."""
    dataset = Dataset.of(row)
    if principal is not None:
        by_model = erased_for(connection, row, principal)
        hidden = set.intersection(*({(x.column, x.user) for x in some} for some in by_model))
        for position in {column for column, _ in hidden}:
            column = dataset.columns[position]
            column.top = [x for x in column.top if (position, plain_id(x.value)) not in hidden]
    return dataset


def get(database: Database, dataset_id: str, principal: Principal | None) -> Dataset:
    with database.read() as connection:
        return shown(connection, principal, find(connection, dataset_id, principal))


def is_external(database: Database, dataset_id: str, principal: Principal) -> bool:
    with database.read() as connection:
        return find(connection, dataset_id, principal).location is not None


def page(database: Database, principal: Principal, wanted: DatasetFilter) -> Page[Dataset]:
    query = visible(principal)
    if wanted.name is not None:
        query = query.where(datasets.c.name == wanted.name)
    if (text := wanted.search) is not None:
        query = query.where(
            datasets.c.name.icontains(text, autoescape=True) | (datasets.c.id == text)
        )
    with database.read() as connection:
        show = partial(shown, connection, principal)
        return fetch_page(connection, query, datasets.c.id, wanted, show)


def uploads_for(
    connection: sa.Connection, principal: Principal, name: str, model: str
) -> list[str]:
    """The ids under this name, oldest first, from keys that may train the model itself."""
    if principal.models is not None:
        # What the key's other models use is in the hands of keys that may not reach this one.
        principal = replace(principal, models=frozenset([model]))
    query = visible(principal).where(datasets.c.name == name).order_by(datasets.c.id)
    uploads = query.with_only_columns(datasets.c.id, schema.keys.c.models).join_from(
        datasets, schema.keys
    )
    return [x.id for x in connection.execute(uploads) if covers(x.models, model)]


def _dependent_models(connection: sa.Connection, dataset: sa.Row[Any]) -> list[str]:
    """Those with a job or a version on the dataset, or a schedule that may take it."""
    names = list(connection.scalars(sa.select(USES.c.model).filter_by(dataset_id=dataset.id)))
    of_uploader = connection.scalar(sa.select(schema.keys.c.models).filter_by(id=dataset.key_id))
    scheduled = sa.select(models.c.name).join(schedules).where(schedules.c.dataset == dataset.name)
    return names + [x for x in connection.scalars(scheduled) if covers(of_uploader, x)]


def delete(database: Database, dataset_id: str, principal: Principal) -> None:
    with database.exclusive() as connection:
        row = find(connection, dataset_id, principal)
        if not all(map(principal.reaches, _dependent_models(connection, row))):
            raise Conflict(
                "dataset_in_use",
                "A model that this key does not reach uses this dataset. Delete it with a key "
                "that reaches that model too.",
            )
        numbers = sa.select(models.c.name, versions.c.number).select_from(_TRAINED_ON)
        trained = connection.execute(numbers.where(version_datasets.c.dataset_id == row.id)).all()
        if trained:
            users = [f"{name}:{number}" for name, number in trained]
            raise Conflict(
                "dataset_in_use",
                f"Versions were trained on this dataset: {quote_all(users)}. Delete them first.",
            )
        if served := connection.execute(OF_LAUNCHES.where(launches.c.dataset_id == row.id)).first():
            raise Conflict(
                "dataset_in_use",
                f"It is the catalog of the model '{served.name}'. Give that another, or delete it.",
            )
        reading = sa.select(jobs.c.id).join(job_datasets).where(jobs.c.state.in_(ACTIVE))
        if job_id := connection.scalar(reading.where(job_datasets.c.dataset_id == dataset_id)):
            raise Conflict(
                "dataset_in_use", f"Job {job_id} reads this dataset. Wait, or cancel it."
            )
        connection.execute(datasets.delete().where(datasets.c.id == dataset_id))
        segments.release_unused(connection, row.blob_id)
