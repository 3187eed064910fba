"""Make a finished fit a version, creating its model if this is the first."""

import platform
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from itertools import chain
from typing import Any

import sqlalchemy as sa

from app.db import blobs
from app.db.database import bump_revision, new_id
from app.db.schema import launches, models, version_datasets, version_networks, versions
from app.errors import Conflict
from app.names import LIVE
from app.registry import aliases
from app.registry.records import (
    EITHER_TASK,
    alias_canaries,
    alias_numbers,
    alias_shadows,
    find_version,
)
from models.family import Family
from models.tables.columns import fold
from models.tasks.reports import Report


@dataclass
class NewVersion:
    model: str
    task: str
    family: str
    request: dict[str, Any]
    libraries: dict[str, str]
    report: Report
    #: None for an import. It is unique, so a job that runs twice cannot publish twice.
    job_id: str | None = None
    datasets: Collection[str] = ()
    #: The digests of the pretrained networks that its weights refer to.
    networks: Collection[str] = ()


@dataclass
class Promotion:
    wanted: bool
    force: bool = False
    #: Promote only if `live` is still this version, against which the new one was judged.
    only_over: int | None = None
    #: Why it is not wanted after all.
    refusal: str | None = None


#: Part of a refusal. Schedules look for it in stored job results, so its wording is fixed.
IS_ON_TRIAL = "is on trial beside `live`"


@dataclass
class Published:
    version: int
    live: bool
    #: Why a promotion that was asked for did not happen.
    not_promoted: str | None = None


def check_task(connection: sa.Connection, model: sa.Row[Any], task: str, target: object) -> None:
    """One target may be classified or regressed, so that a wrong first guess can be corrected."""
    if {model.task, task} == EITHER_TASK:
        live = Report(**find_version(connection, model, LIVE).report)
        if fold(str(live.target)) == fold(str(target)):
            return
    if model.task != task:
        raise Conflict(
            "task_mismatch",
            f"The model '{model.name}' does {model.task}, and this is {task}. Use another name.",
        )


def versions_on_trial(connection: sa.Connection, model_id: str) -> dict[str, Any]:
    """The canary and the shadow of `live`, by the field of an `AliasChange`."""
    canary = alias_canaries(connection, model_id).get(LIVE)
    shadow = alias_shadows(connection, model_id).get(LIVE)
    return {name: x for name, x in (("canary", canary), ("shadow", shadow)) if x is not None}


@cache
def library_versions(family: Family) -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in ("fitserve", "numpy", "polars", *family.libraries):
        # Some libraries have a build without GPU support under a second name.
        found_as = (metadata.distributions(name=x) for x in (name, f"{name}-cpu"))
        for installed in chain.from_iterable(found_as):
            found[name] = installed.version
    return found


def end_launch(connection: sa.Connection, model_id: str) -> None:
    """Delete what a recommender serves before its first version."""
    ended = launches.delete().filter_by(model_id=model_id).returning(launches.c.blob_id)
    blobs.release(connection, list(connection.scalars(ended)))


def publish(
    connection: sa.Connection, new: NewVersion, blob_id: str, promotion: Promotion, key_id: str
) -> Published:
    """Needs an exclusive transaction."""
    named = models.c.name == new.model
    if connection.scalar(sa.select(models.c.id).where(named)) is None:
        connection.execute(models.insert().values(id=new_id(), name=new.model, task=new.task))
    counted = models.update().where(named).values(last_version=models.c.last_version + 1)
    model = connection.execute(counted.returning(models)).one()
    check_task(connection, model, new.task, new.report.target)
    if first := model.last_version == 1:
        end_launch(connection, model.id)

    version_id, number = new_id(), model.last_version
    row = {"id": version_id, "model_id": model.id, "number": number, "blob_id": blob_id}
    row |= {name: getattr(new, name) for name in ("job_id", "family", "request", "libraries")}
    connection.execute(versions.insert().values(report=new.report.model_dump(mode="json"), **row))
    for dataset_id in set(new.datasets):
        link = {"version_id": version_id, "dataset_id": dataset_id}
        connection.execute(version_datasets.insert().values(link))
    for digest in new.networks:
        link = {"version_id": version_id, "network_id": digest}
        connection.execute(version_networks.insert().values(link))
    bump_revision(connection, model.id)

    live = alias_numbers(connection, model.id).get(LIVE)
    moved = not first and promotion.only_over not in (None, live)
    if moved or not (first or promotion.wanted):
        refusal = "`live` moved during the comparison." if moved else promotion.refusal
        return Published(number, False, refusal and f"The new version is not live. {refusal}")
    on_trial = versions_on_trial(connection, model.id)
    if on_trial and promotion.only_over is not None:
        name, tried = next(iter(on_trial.items()))
        refusal = f"Version {tried.version} {IS_ON_TRIAL} as its {name}. End that first."
        return Published(number, False, f"The new version is not live. {refusal}")
    try:
        # A promotion that the user asks for outright moves `live`, and the trial goes on.
        reason: aliases.Reason = "first" if first else "promote"
        change = aliases.AliasChange(LIVE, number, reason, key_id, **on_trial)
        aliases.point(connection, model, change, promotion.force)
    except Conflict as refusal:
        return Published(number, live=False, not_promoted=refusal.detail)
    return Published(number, live=True)
