"""Find what each model holds of one user."""

from dataclasses import dataclass, field
from functools import cache

import sqlalchemy as sa

from app.datasets.erased import USES, Reach, covers
from app.datasets.row_hashes import RowHashes, hash_rows
from app.datasets.tables import StoredTable
from app.db import blobs
from app.db.database import Database
from app.db.schema import dataset_users, feedback, jobs, models, version_datasets, versions
from app.registry.records import STATE_PART
from models import artifact
from models.errors import CodedError
from models.tasks.recommend.ids import spellings
from models.tasks.recommend.recommender import RECOMMENDATION


@dataclass
class Holding:
    #: Whether it has the user as a recommender does. Any other model only reads their rows.
    knows_user: bool = False
    row_hashes: list[RowHashes] = field(default_factory=list)
    #: Each with whether the model goes on reading the user's rows in it after the erasure.
    datasets: dict[str, bool] = field(default_factory=dict)
    versions: set[int] = field(default_factory=set)
    jobs: list[str] = field(default_factory=list)


def find_holdings(database: Database, model: str, user: str, reach: Reach) -> dict[str, Holding]:
    """By name, for `model` and every other that has something. `reach` is that of the erasure."""
    found, ids = {model: Holding(knows_user=True)}, spellings(user)

    def known_to(name: str) -> Holding:
        (holding := found.setdefault(name, Holding())).knows_user = True
        return holding

    with_feedback = sa.exists().where(feedback.c.model_id == models.c.id, feedback.c.user.in_(ids))
    for name in database.query(sa.select(models.c.name).where(with_feedback)).scalars():
        known_to(name)
    weights = sa.select(models.c.name, versions.c.number, versions.c.blob_id)
    weights = weights.join_from(models, versions)
    for name, number, blob in database.query(weights.where(models.c.task == RECOMMENDATION.name)):
        if _version_holds(database, blob, ids):
            known_to(name).versions.add(number)

    @cache
    def rows_in(dataset: str, column: int) -> list[RowHashes] | None:
        """None where there are none. A dataset that cannot be read may have some."""
        try:
            parts = StoredTable(database, dataset, model).rows_of_user(column, user)
            return list(map(hash_rows, parts)) or None
        except CodedError, OSError:
            return []

    links: dict[str, list[sa.Row[tuple[object, ...]]]] = {}
    for link in database.query(dataset_users.select()):
        if (hashes := rows_in(link.dataset_id, link.column)) is not None:
            known_to(link.model).row_hashes += hashes
            links.setdefault(link.dataset_id, []).append(link)
    uses = [(dataset, x.model) for dataset, some in links.items() for x in some]
    uses += database.query(sa.select(USES).where(USES.c.dataset_id.in_(links))).tuples()
    for dataset, name in uses:
        hidden = any(covers(reach, x.model) and covers(x.reach, name) for x in links[dataset])
        found.setdefault(name, Holding()).datasets[dataset] = not hidden

    # Other tasks keep no list of users, so any version that had the dataset may hold something.
    trained = weights.join_from(versions, version_datasets)
    trained = trained.where(version_datasets.c.dataset_id.in_(links))
    for name, number, _ in database.query(trained.where(models.c.task != RECOMMENDATION.name)):
        found.setdefault(name, Holding()).versions.add(number)
    scored = sa.select(jobs.c.model, jobs.c.id).filter_by(kind="score", state="succeeded")
    for name, job_id in database.query(scored.where(jobs.c.model.in_(found)).order_by(jobs.c.id)):
        found[name].jobs.append(job_id)
    return found


def _version_holds(database: Database, blob_id: str, ids: list[str]) -> bool:
    """One damaged version must not stop every erasure, so it counts as holding the user."""
    try:
        users = artifact.unpack(blobs.read_part(database, blob_id, STATE_PART))["users"]
    except CodedError:
        return True
    return not set(ids).isdisjoint(users)
