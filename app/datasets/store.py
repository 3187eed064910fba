"""Stored datasets: finding, listing and deleting them."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from app.access.principal import Principal
from app.datasets.reading import Reading
from app.db import blobs, schema
from app.db.database import Database
from app.db.paging import Page, Paging, fetch_page
from app.db.schema import ACTIVE, datasets, job_datasets, jobs, models, version_datasets, versions
from app.errors import Conflict, NotFound
from models.errors import quote, quote_all
from models.tables.columns import Profile

_TRAINED_ON = version_datasets.join(versions).join(models)


class Dataset(Reading, Profile):
    id: str
    name: str
    warnings: list[str]
    location: str | None
    """Where an external dataset lies."""
    created_at: datetime

    @classmethod
    def of(cls, row: sa.Row[Any]) -> Dataset:
        return cls(**row._mapping, **row.reading)


def _visible(principal: Principal | None) -> Any:
    """A key limited to some models sees its own uploads, and what those models have used."""
    query = datasets.select()
    if principal is None or principal.models is None:
        return query
    names = sorted(principal.models)
    of_jobs = sa.select(job_datasets.c.dataset_id).join(jobs).where(jobs.c.model.in_(names))
    of_versions = sa.select(version_datasets.c.dataset_id).select_from(_TRAINED_ON)
    used = of_jobs.union(of_versions.where(models.c.name.in_(names)))
    return query.where((datasets.c.key_id == principal.key_id) | datasets.c.id.in_(used))


def find(connection: sa.Connection, dataset_id: str, principal: Principal | None) -> sa.Row[Any]:
    row = connection.execute(_visible(principal).where(datasets.c.id == dataset_id)).first()
    if row is None:
        raise NotFound(
            "dataset_not_found",
            f"There is no dataset with the id {quote(dataset_id)}. GET /v1/datasets lists them.",
        )
    return row


def get(database: Database, dataset_id: str, principal: Principal | None) -> Dataset:
    with database.read() as connection:
        return Dataset.of(find(connection, dataset_id, principal))


def page(
    database: Database, principal: Principal, name: str | None, paging: Paging
) -> Page[Dataset]:
    query = _visible(principal).where(sa.true() if name is None else datasets.c.name == name)
    with database.read() as connection:
        return fetch_page(connection, query, datasets.c.id, paging, Dataset.of)


def newest_for(database: Database, principal: Principal, name: str, model: str) -> str | None:
    """The id of the newest upload of this name, by a key that may train the model itself."""
    query = _visible(principal).where(datasets.c.name == name).order_by(datasets.c.id.desc())
    uploads = query.with_only_columns(datasets.c.id, schema.keys.c.models).join_from(
        datasets, schema.keys
    )
    found = database.query(uploads).all()
    return next((x.id for x in found if x.models is None or model in x.models), None)


def delete(database: Database, dataset_id: str, principal: Principal) -> None:
    with database.exclusive() as connection:
        row = find(connection, dataset_id, principal)
        numbers = sa.select(models.c.name, versions.c.number).select_from(_TRAINED_ON)
        trained = connection.execute(numbers.where(version_datasets.c.dataset_id == row.id)).all()
        if trained:
            users = [f"{name}:{number}" for name, number in trained if principal.reaches(name)]
            raise Conflict(
                "dataset_in_use",
                f"Versions were trained on this dataset: {quote_all(users)}. Delete them first.",
            )
        reading = sa.select(jobs.c.id).join(job_datasets).where(jobs.c.state.in_(ACTIVE))
        if job_id := connection.scalar(reading.where(job_datasets.c.dataset_id == dataset_id)):
            raise Conflict(
                "dataset_in_use", f"Job {job_id} reads this dataset. Wait, or cancel it."
            )
        connection.execute(datasets.delete().where(datasets.c.id == dataset_id))
        blobs.release(connection, [row.blob_id])
