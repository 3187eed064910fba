"""Which erasures hide rows of a dataset, and from whom.

An erasure holds for a model only if two keys reach that model: the one that erased, and one that
named the dataset's column of users. So neither act changes what any other model reads.
"""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from app.access.principal import Principal
from app.datasets import segments
from app.db.schema import (
    blobs,
    dataset_users,
    datasets,
    erasures,
    job_datasets,
    jobs,
    keys,
    launches,
    models,
    version_datasets,
    versions,
)

#: The names of the models that a key reaches. None is every model, future ones included.
type Reach = Collection[str] | None
#: A model by its name, or a caller who looks at the dataset.
type Reader = str | Principal

_OF_JOBS = sa.select(job_datasets.c.dataset_id, jobs.c.model).join_from(job_datasets, jobs)
_OF_VERSIONS = sa.select(version_datasets.c.dataset_id, models.c.name).select_from(
    version_datasets.join(versions).join(models)
)
OF_LAUNCHES = (
    sa.select(launches.c.dataset_id, models.c.name)
    .join_from(launches, models)
    .where(launches.c.dataset_id.is_not(None))
)
#: Each `dataset_id` with each `model` that has a job, a version or its first catalog on it.
USES = _OF_JOBS.union(_OF_VERSIONS, OF_LAUNCHES).subquery("uses")


class ErasedUser(NamedTuple):
    erasure_id: str
    column: int
    user: str
    #: Of the rows that were stored later, only repeated ones are hidden. None hides them all.
    erased_at: datetime | None


def stored_reach(reach: Reach) -> list[str] | None:
    return None if reach is None else sorted(reach)


def covers(reach: Reach, model: str | None) -> bool:
    """None stands for a model that no limited key reaches."""
    return reach is None or model in reach


def narrowest(first: Reach, second: Reach) -> Reach:
    """The intersection of two reaches."""
    return second if first is None else [x for x in first if covers(second, x)]


def holds_for(model: str | None, erased: Reach, links: Iterable[sa.Row[Any]]) -> bool:
    """Whether an erasure hides rows from a model. `links` are those to the user's column."""
    return covers(erased, model) and any(covers(x.reach, model) for x in links)


def link_user_column(
    connection: sa.Connection, dataset_id: str, model: str, column: int, reach: Reach
) -> None:
    """Record where a dataset names a model's users, so that erasing one finds them.

    The same holds for the datasets that were appended to it, which have its rows.
    """
    for holder in connection.scalars(segments.datasets_holding(dataset_id)).all():
        link, joined = {"dataset_id": holder, "model": model, "column": column}, reach
        replaced = dataset_users.delete().filter_by(**link).returning(dataset_users.c.reach)
        for earlier in connection.scalars(replaced).all():
            joined = None if joined is None or earlier is None else {*joined, *earlier}
        connection.execute(dataset_users.insert().values(reach=stored_reach(joined), **link))


def inherit_users(connection: sa.Connection, base_id: str, dataset_id: str) -> None:
    """Give an appended dataset the links of the one that it begins with."""
    links = connection.execute(dataset_users.select().filter_by(dataset_id=base_id)).mappings()
    if copies := [{**x, "dataset_id": dataset_id} for x in links]:
        connection.execute(dataset_users.insert(), copies)


def reach_of_choice(connection: sa.Connection, model: str, version: sa.Row[Any]) -> Reach:
    """The reach of the keys that named this version's user column."""
    # The link comes first, as a schedule trains with another key than the one that chose.
    links = sa.select(dataset_users.c.column, dataset_users.c.reach, datasets.c["columns"])
    links = links.join_from(dataset_users, datasets).where(
        datasets.c.id == version.request["dataset"], dataset_users.c.model == model
    )
    user = version.request["user"]
    found: list[Reach] = [
        x for i, x, names in connection.execute(links) if names[i]["name"] == user
    ]
    of_importer = sa.select(keys.c.models).join_from(keys, blobs, keys.c.id == blobs.c.key_id)
    found.append(connection.scalar(of_importer.where(blobs.c.id == version.blob_id)))
    return found[0]


def _earlier_users(connection: sa.Connection, dataset: sa.Row[Any], caller: Principal) -> set[str]:
    """The caller's models that use the nearest of the datasets that this one begins with."""
    chain = segments.chain_query(dataset.blob_id)
    query = sa.select(chain.c.distance, USES.c.model).where(
        datasets.c.blob_id == chain.c.blob_id, USES.c.dataset_id == datasets.c.id
    )
    found = [x for x in connection.execute(query) if caller.reaches(x.model)]
    nearest = min((x.distance for x in found), default=None)
    return {x.model for x in found if x.distance == nearest}


def erased_for(
    connection: sa.Connection, dataset: sa.Row[Any], reader: Reader
) -> set[frozenset[ErasedUser]]:
    """A set for each model that the reader stands for. A row is hidden if all of them hide it."""
    links = connection.execute(dataset_users.select().filter_by(dataset_id=dataset.id)).all()
    if not links:
        return {frozenset()}
    names: Collection[str | None]
    if isinstance(reader, str):
        names = [reader]
    else:
        using = connection.scalars(sa.select(USES.c.model).filter_by(dataset_id=dataset.id))
        names = {x for x in (*using, *(x.model for x in links)) if reader.reaches(x)}
        # An append must not show a key what was hidden from it before.
        names = names or _earlier_users(connection, dataset, reader) or {None}
    erased_at = sa.case((erasures.c.row_hashes.is_not(None), erasures.c.created_at))
    query = sa.select(erasures.c.id, erasures.c.user, erasures.c.reach, erased_at)
    found = [
        (ErasedUser(erasure_id, link.column, user, time), reach)
        for link in links
        for erasure_id, user, reach, time in connection.execute(query.filter_by(model=link.model))
    ]
    to_column = {x.column: [y for y in links if y.column == x.column] for x in links}
    return {
        frozenset(x for x, reach in found if holds_for(name, reach, to_column[x.column]))
        for name in names
    }
