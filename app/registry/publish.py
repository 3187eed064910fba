"""Make a finished fit a version, creating its model if this is the first."""

import platform
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from typing import Any

import sqlalchemy as sa

from app.db.database import announce, new_id
from app.db.schema import models, version_datasets, versions
from app.errors import Conflict
from app.names import LIVE
from app.registry import aliases
from app.registry.records import alias_numbers
from models.family import Family
from models.tasks.base import Report, TrainRequest

#: The parts of a version's blob.
STATE_PART, ARCHIVE_PART = 0, 1


@dataclass
class Promotion:
    wanted: bool
    #: Promote only if `live` is still this version, against which the new one was judged.
    only_over: int | None = None
    #: Why it is not wanted after all.
    refusal: str | None = None


@dataclass
class Published:
    version: int
    live: bool
    #: Why a promotion that was asked for did not happen.
    not_promoted: str | None = None


def check_task(model: sa.Row[Any], task: str) -> None:
    if model.task != task:
        raise Conflict(
            "task_mismatch",
            f"The model '{model.name}' does {model.task}, and this is {task}. Use another name.",
        )


@cache
def library_versions(family: Family) -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in ("fitserve", "numpy", "polars", *family.libraries):
        # Some libraries have a build without GPU support under a second name.
        for installed in (
            *metadata.distributions(name=name),
            *metadata.distributions(name=f"{name}-cpu"),
        ):
            found[name] = installed.version
    return found


def publish(
    connection: sa.Connection,
    job: sa.Row[Any],
    family: Family,
    request: TrainRequest,
    report: Report,
    blob_id: str,
    promotion: Promotion,
) -> Published:
    """Needs an exclusive transaction."""
    named = models.c.name == job.model
    if first := connection.scalar(sa.select(models.c.id).where(named)) is None:
        connection.execute(models.insert().values(id=new_id(), name=job.model, task=job.task))
    counted = models.update().where(named).values(last_version=models.c.last_version + 1)
    model = connection.execute(counted.returning(models)).one()
    check_task(model, job.task)

    version_id, number = new_id(), model.last_version
    connection.execute(
        versions.insert().values(
            id=version_id,
            model_id=model.id,
            number=number,
            job_id=job.id,
            family=family.name,
            request=job.request,
            libraries=library_versions(family),
            report=report.model_dump(mode="json"),
            blob_id=blob_id,
        )
    )
    used = [
        {"version_id": version_id, "dataset_id": x} for x in set(request.dataset_ids().values())
    ]
    connection.execute(version_datasets.insert(), used)
    announce(connection, model.id)

    moved = not first and promotion.only_over not in (
        None,
        alias_numbers(connection, model.id)[LIVE],
    )
    if moved or not (first or promotion.wanted):
        refusal = "`live` moved during the comparison." if moved else promotion.refusal
        return Published(number, False, refusal and f"The new version is not live. {refusal}")
    try:
        reason: aliases.Reason = "first" if first else "promote"
        aliases.point(connection, model, LIVE, number, reason, job.key_id, request.force)
    except Conflict as refusal:
        return Published(number, live=False, not_promoted=refusal.detail)
    return Published(number, live=True)
