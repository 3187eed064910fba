"""Find what each model holds of one user."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import sqlalchemy as sa

from app.access.principal import Principal
from app.datasets import store
from app.datasets.erased import USES, covers, holds_for
from app.datasets.row_hashes import RowHashes, row_hash
from app.datasets.tables import Items, StoredTable
from app.db.database import Database
from app.db.schema import (
    dataset_users,
    datasets,
    feedback,
    jobs,
    keys,
    models,
    version_datasets,
    versions,
)
from app.registry.records import read_state
from models.errors import CodedError
from models.tables.columns import fold
from models.tasks.recommend.ids import spellings
from models.tasks.recommend.recommender import RECOMMENDATION


@dataclass
class UserData:
    """What one model stores or reads of a user."""

    #: Whether it has the user as a recommender does. Any other model only reads their rows.
    knows_user: bool = False
    #: The folded names that its trainings have given as `item`.
    item_columns: set[str] = field(default_factory=set)
    uploaded_items: set[str] = field(default_factory=set)
    feedback_items: set[str] = field(default_factory=set)
    has_unreadable_dataset: bool = False
    #: Each with whether the model goes on reading the user's rows in it after the erasure.
    datasets: dict[str, bool] = field(default_factory=dict)
    versions: set[int] = field(default_factory=set)
    jobs: list[str] = field(default_factory=list)

    def row_hashes(self, user: str) -> RowHashes | None:
        """None where some of the user's rows are unknown, so that any later one may be old."""
        only_in_versions = self.versions and not self.datasets and not self.feedback_items
        if self.has_unreadable_dataset or only_in_versions or not self.item_columns:
            return None
        hashes = {row_hash(user, x) for x in self.uploaded_items | self.feedback_items}
        return {"item_columns": sorted(self.item_columns), "hashes": sorted(hashes)}


def find_user_data(
    database: Database, model: str, user: str, caller: Principal
) -> dict[str, UserData]:
    """By name, for `model` and every other that has something."""
    found: dict[str, UserData] = {}
    ids, item_columns = spellings(user), _item_columns(database)

    def known_to(name: str) -> UserData:
        return found.setdefault(name, UserData(knows_user=True, item_columns=item_columns[name]))

    known_to(model)
    events = sa.select(models.c.name, feedback.c.item).join_from(models, feedback)
    for name, item in database.query(events.where(feedback.c.user.in_(ids))):
        known_to(name).feedback_items.add(item)
    weights = sa.select(models.c.name, versions.c.number, versions.c.blob_id)
    weights = weights.join_from(models, versions)
    for name, number, blob in database.query(weights.where(models.c.task == RECOMMENDATION.name)):
        if _version_holds(database, blob, ids):
            known_to(name).versions.add(number)

    by_column: defaultdict[int, dict[str, list[Items]]] = defaultdict(dict)

    @cache
    def parts_with_user(dataset: str, column: int) -> list[Items] | None:
        """None for a dataset that cannot be read."""
        try:
            with database.read() as connection:
                blob = store.find(connection, dataset, None).blob_id
            if blob not in (known := by_column[column]):
                names = set().union(*item_columns.values())
                known |= StoredTable(database, dataset, model).items_of_user(column, user, names)
            return known[blob]
        except CodedError, OSError:
            return None

    def look_in(dataset: str, column: int, name: str) -> bool:
        """Whether the dataset may have the user. Their items go into the model's `UserData`."""
        if (parts := parts_with_user(dataset, column)) == []:
            return False
        data = known_to(name)
        data.has_unreadable_dataset |= parts is None
        for part in parts or ():
            data.uploaded_items.update(*(part.get(x, ()) for x in data.item_columns))
        return True

    # The newest first, as one pass over it answers for all that it was appended to.
    named = sa.select(dataset_users, datasets.c.name).join(datasets).order_by(datasets.c.id.desc())
    all_links = database.query(named).all()
    links: dict[str, dict[int, list[sa.Row[Any]]]] = {}
    for link in all_links:
        if look_in(link.dataset_id, link.column, link.model):
            links.setdefault(link.dataset_id, {}).setdefault(link.column, []).append(link)
    linked = {x.dataset_id for x in all_links}
    erasing = [x for x in all_links if x.model in found and caller.reaches(x.model)]
    for dataset, column, name in _likely_uploads(database, caller, erasing):
        if look_in(dataset, column, name) and dataset not in linked:
            found[name].datasets[dataset] = False

    uses = [(x.dataset_id, x.model) for x in all_links if x.column in links.get(x.dataset_id, ())]
    uses += database.query(sa.select(USES).where(USES.c.dataset_id.in_(links))).tuples()
    for dataset, name in uses:
        erased = (x for x in links[dataset].values() if any(caller.reaches(y.model) for y in x))
        hidden = any(holds_for(name, caller.models, x) for x in erased)
        found.setdefault(name, UserData()).datasets[dataset] = not hidden

    # Other tasks keep no list of users, so any version that had the dataset may hold something.
    trained = weights.join_from(versions, version_datasets)
    trained = trained.where(version_datasets.c.dataset_id.in_(links))
    for name, number, _ in database.query(trained.where(models.c.task != RECOMMENDATION.name)):
        found.setdefault(name, UserData()).versions.add(number)
    # A lists job may be writing the user's list now, and its request may name them.
    has_users = ((jobs.c.kind == "score") & (jobs.c.state == "succeeded")) | (
        jobs.c.kind == "lists"
    )
    scored = sa.select(jobs.c.model, jobs.c.id).where(has_users)
    for name, job_id in database.query(scored.where(jobs.c.model.in_(found)).order_by(jobs.c.id)):
        found[name].jobs.append(job_id)
    return found


def _item_columns(database: Database) -> defaultdict[str, set[str]]:
    """By model."""
    # Whole requests, as Postgres gives no field of one that has a NUL anywhere.
    of_jobs = sa.select(jobs.c.model, jobs.c.request).where(jobs.c.kind != "lists")
    of_versions = sa.select(models.c.name, versions.c.request).join_from(models, versions)
    query = of_jobs.where(jobs.c.task == RECOMMENDATION.name).union_all(
        of_versions.where(models.c.task == RECOMMENDATION.name)
    )
    found = defaultdict(set)
    for name, request in database.query(query):
        if (item := request.get("item")) is not None:
            found[name].add(fold(item))
    return found


def _likely_uploads(
    database: Database, caller: Principal, links: Sequence[sa.Row[Any]]
) -> Iterator[tuple[str, int, str]]:
    """Each dataset like one that a model has read, with its column of users and the model."""
    query = store.visible(caller).join(keys)
    uploads = database.query(
        query.with_only_columns(datasets.c.id, datasets.c.name, datasets.c.columns, keys.c.models)
    ).all()
    headers = {x.id: [fold(y["name"]) for y in x.columns] for x in uploads}
    read = {(x.dataset_id, x.model) for x in links}
    examples = {
        (x.model, x.name, x.column, tuple(headers[x.dataset_id]))
        for x in links
        if x.dataset_id in headers
    }
    for model, name, position, example in examples:
        for upload in uploads:
            # A key that does not reach the model has no say in what is hidden from it.
            if (upload.id, model) in read or not covers(upload.models, model):
                continue
            header = headers[upload.id]
            if example[position] in header:
                yield upload.id, header.index(example[position]), model
            elif upload.name == name and _is_renamed(example, header, position):
                yield upload.id, position, model


def _is_renamed(before: Sequence[str], after: Sequence[str], position: int) -> bool:
    alike = len(before) == len(after) and not set(before).isdisjoint(after)
    return alike and after[position] not in before


def _version_holds(database: Database, blob_id: str, ids: list[str]) -> bool:
    """One damaged version must not stop every erasure, so it counts as holding the user."""
    try:
        users = read_state(database, blob_id)["users"]
    except CodedError:
        return True
    return not set(ids).isdisjoint(users)
