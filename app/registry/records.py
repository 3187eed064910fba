"""Models and versions as the API shows them, and how they are looked up."""

from datetime import datetime
from functools import partial
from typing import Any

import sqlalchemy as sa
from pydantic import Field, ValidationError

from app.access.principal import Principal
from app.db import blobs
from app.db.database import Database
from app.db.paging import Page, Paging, fetch_page
from app.db.schema import aliases, erasures, launches, logs, models, versions
from app.errors import Conflict, NotFound
from app.names import Title, VersionNumber
from models import artifact
from models.arrays import State
from models.artifact import Artifact
from models.catalog import FAMILIES
from models.shapes import Record, Strict
from models.tasks.params import Situation
from models.tasks.reports import Report, Signature
from models.tasks.summary import summarize

#: The parts of a version's blob.
STATE_PART, ARCHIVE_PART = 0, 1
#: The tasks that versions of one model may differ in.
EITHER_TASK = {"classification", "regression"}
MOST_LOG_DAYS = 3_660


class Canary(Strict):
    version: VersionNumber
    share: float = Field(gt=0, lt=1)
    """Of the alias's requests. Those with one `X-Routing-Key`, or one user, stay on one side."""


class Shadow(Strict):
    version: VersionNumber
    """It scores the alias's logged rows, and its answers go to the prediction log alone."""


class LogSettings(Strict):
    key: Title | None = None
    """A field of the rows that is no feature, by which outcomes name them. Without one, each answer
    has `ids`."""
    days: int = Field(90, ge=1, le=MOST_LOG_DAYS)
    """How long rows are kept."""


class Model(Record):
    name: str
    task: str
    aliases: dict[str, int]
    """Empty for a recommender that has no version yet."""
    canaries: dict[str, Canary]
    """By alias."""
    shadows: dict[str, Shadow]
    log: LogSettings | None
    """Null while predictions are not logged."""
    versions: list[int]
    public_fields: list[str]
    """For a recommender: the item attributes that tokens may read and filter on."""
    created_at: datetime


class VersionRecord(Report, frozen=True):
    model: str
    version: int
    task: str
    family: str
    aliases: list[str]
    dataset: str | None
    """Null for an imported version, and for one that was trained on stored feedback alone."""
    seed: int
    request: dict[str, Any]
    """The train request with its defaults filled in. Sent again, it gives this version again."""
    summary: str
    """How good it is, in one sentence."""
    unused_params: list[str]
    """Those of `params` that had no effect on this data, or beside the others."""
    libraries: dict[str, str]
    job: str | None
    created_at: datetime


class Schema(Signature, frozen=True):
    model: str
    version: int
    task: str
    family: str


def no_model(name: str) -> NotFound:
    detail = f"There is no model '{name}'. Its first finished training creates it."
    return NotFound("model_not_found", detail)


def no_version(model: str, version: object) -> NotFound:
    detail = f"The model '{model}' has no version or alias '{version}'."
    return NotFound("version_not_found", detail)


def no_version_yet(model: str) -> NotFound:
    return NotFound(
        "no_version_yet",
        f"The model '{model}' has no version yet. It serves lists and takes feedback. For anything "
        f"else, train it with POST /v1/collaborative/{model}/train.",
    )


def find_model(connection: sa.Connection, name: str) -> sa.Row[Any]:
    if (row := connection.execute(models.select().where(models.c.name == name)).first()) is None:
        raise no_model(name)
    return row


def find_version(connection: sa.Connection, model: sa.Row[Any], version: int | str) -> sa.Row[Any]:
    """By number or by alias."""
    query = versions.select().where(versions.c.model_id == model.id)
    if isinstance(version, int):
        query = query.where(versions.c.number == version)
    else:
        query = query.join(aliases).where(aliases.c.name == version)
    if (row := connection.execute(query).first()) is None:
        raise no_version(model.name, version) if model.last_version else no_version_yet(model.name)
    return row


def find_launch(connection: sa.Connection, model_id: str) -> sa.Row[Any] | None:
    """What a recommender serves before its first version. None once it has one."""
    return connection.execute(launches.select().filter_by(model_id=model_id)).first()


def task_of(model: sa.Row[Any], version: sa.Row[Any]) -> str:
    """The version's task. `model.task` is that of `live`, and may be the other of `EITHER_TASK`."""
    if model.task not in EITHER_TASK:
        return str(model.task)
    return "classification" if version.report["classes"] else "regression"


def alias_numbers(connection: sa.Connection, model_id: str) -> dict[str, int]:
    query = sa.select(aliases.c.name, versions.c.number).select_from(aliases.join(versions))
    rows = connection.execute(query.where(aliases.c.model_id == model_id).order_by(aliases.c.name))
    return {row.name: row.number for row in rows}


def alias_canaries(connection: sa.Connection, model_id: str) -> dict[str, Canary]:
    split = aliases.select().where(aliases.c.model_id == model_id, aliases.c.canary.is_not(None))
    rows = connection.execute(split)
    return {row.name: Canary(version=row.canary, share=row.canary_share) for row in rows}


def alias_shadows(connection: sa.Connection, model_id: str) -> dict[str, Shadow]:
    query = aliases.select().where(aliases.c.model_id == model_id, aliases.c.shadow.is_not(None))
    return {row.name: Shadow(version=row.shadow) for row in connection.execute(query)}


def alias_trials(connection: sa.Connection, model_id: str) -> dict[str, list[int]]:
    """The versions that are tried beside each alias's own, as its canary or its shadow."""
    rows = connection.execute(aliases.select().filter_by(model_id=model_id))
    tried = {row.name: list(filter(None, (row.canary, row.shadow))) for row in rows}
    return {alias: numbers for alias, numbers in tried.items() if numbers}


def log_of(connection: sa.Connection, model_id: str) -> LogSettings | None:
    row = connection.execute(logs.select().filter_by(model_id=model_id, is_on=True)).first()
    return None if row is None else LogSettings(key=row.key, days=row.days)


def _model(connection: sa.Connection, row: sa.Row[Any]) -> Model:
    numbers = sa.select(versions.c.number).where(versions.c.model_id == row.id)
    return Model(
        **row._mapping,
        aliases=alias_numbers(connection, row.id),
        canaries=alias_canaries(connection, row.id),
        shadows=alias_shadows(connection, row.id),
        log=log_of(connection, row.id),
        versions=list(connection.scalars(numbers.order_by(versions.c.number))),
    )


def _unused_params(version: VersionRecord) -> list[str]:
    try:
        params = FAMILIES[version.family].params.model_validate(version.params)
    except ValidationError:
        # An earlier release may have allowed other values.
        return []
    return sorted(params.unused(Situation.of(version, version.task)))


def _version(model: sa.Row[Any], row: sa.Row[Any], named: dict[str, int]) -> VersionRecord:
    version = VersionRecord(
        **row.report,
        model=model.name,
        version=row.number,
        task=task_of(model, row),
        family=row.family,
        aliases=[alias for alias, number in named.items() if number == row.number],
        dataset=row.request["dataset"],
        seed=row.request["seed"],
        request=row.request,
        summary="",
        unused_params=[],
        libraries=row.libraries,
        job=row.job_id,
        created_at=row.created_at,
    )
    derived = {
        "summary": summarize(version, version.task),
        "unused_params": _unused_params(version),
    }
    return version.model_copy(update=derived)


def get_model(database: Database, name: str) -> Model:
    with database.read() as connection:
        return _model(connection, find_model(connection, name))


def page_models(database: Database, principal: Principal, paging: Paging) -> Page[Model]:
    query = models.select()
    if principal.models is not None:
        query = query.where(models.c.name.in_(principal.models))
    with database.read() as connection:
        return fetch_page(connection, query, models.c.id, paging, lambda x: _model(connection, x))


def get_version(database: Database, name: str, version: int | str) -> VersionRecord:
    with database.read() as connection:
        model = find_model(connection, name)
        row = find_version(connection, model, version)
        return _version(model, row, alias_numbers(connection, model.id))


def get_schema(database: Database, name: str, version: int | str) -> Schema:
    with database.read() as connection:
        model = find_model(connection, name)
        row = find_version(connection, model, version)
    return Schema(
        **row.report, model=name, version=row.number, task=task_of(model, row), family=row.family
    )


def page_versions(database: Database, name: str, paging: Paging) -> Page[VersionRecord]:
    with database.read() as connection:
        model = find_model(connection, name)
        named = alias_numbers(connection, model.id)
        query = versions.select().where(versions.c.model_id == model.id)
        build = partial(_version, model, named=named)
        return fetch_page(connection, query, versions.c.number, paging, build)


def last_erasures(
    connection: sa.Connection, model: str, after: int = -1
) -> dict[str, sa.Row[str, str, int]]:
    """Each user's latest erasure: its `id`, and its `number` on the model's activity counter."""
    query = sa.select(erasures.c.user, erasures.c.id, erasures.c.number).filter_by(model=model)
    query = query.where(erasures.c.number > after).order_by(erasures.c.number, erasures.c.id)
    return {row.user: row for row in connection.execute(query)}


def erasure_ids(connection: sa.Connection, model: str) -> dict[str, str]:
    return {user: row.id for user, row in last_erasures(connection, model).items()}


def check_family(route: str | None, actual: str, model: str, action: str) -> None:
    if route is not None and route != actual:
        raise Conflict(
            "wrong_family",
            f"This version is of the family {actual}, not {route}. /v1/models/{model}/{action} "
            "takes any family.",
        )


def read_state(database: Database, blob_id: str) -> State:
    """The part of a version's weights that serving needs."""
    return artifact.unpack(blobs.read_part(database, blob_id, STATE_PART))


def read_version(database: Database, model: str, version: int | str) -> Artifact:
    with database.read() as connection:
        blob_id = find_version(connection, find_model(connection, model), version).blob_id
    parts = (blobs.read_part(database, blob_id, part) for part in (STATE_PART, ARCHIVE_PART))
    return Artifact(*map(artifact.unpack, parts))
