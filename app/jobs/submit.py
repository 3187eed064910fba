"""Accept a job. Whatever can be known to be wrong is refused here, and nothing is stored."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from app.access.principal import Principal
from app.datasets import store as dataset_store
from app.db.database import new_id
from app.db.schema import dataset_users, job_datasets, jobs, models
from app.errors import Conflict, Invalid, TooMany
from app.jobs.store import Job
from app.names import LIVE, AliasName, VersionNumber
from app.registry.publish import check_task
from app.registry.records import find_model, find_version
from app.service import Service
from models.family import Family
from models.features.inputs import Inputs
from models.tables.columns import Profile, TypeOptions
from models.tasks.base import DataRequest, Report, Signature, TrainRequest

if TYPE_CHECKING:
    from app.datasets.ingest import Staged

#: Checks a request inside the submitting transaction, and returns the job's own columns.
Check = Callable[[sa.Connection], dict[str, Any]]


class EvaluateRequest(DataRequest):
    version: VersionNumber | AliasName = LIVE


@dataclass
class Submission:
    service: Service
    principal: Principal
    model: str
    idempotency_key: str | None

    def train(self, family: Family, request: TrainRequest) -> Job:
        def check(connection: sa.Connection) -> dict[str, Any]:
            model = connection.execute(models.select().where(models.c.name == self.model)).first()
            if model is not None:
                request.inherit(find_version(connection, model, LIVE).request)
            profiles = self._profiles(connection, request)
            task = request.resolve(profiles, model.task if model else None)
            if model is not None:
                check_task(model, task)
            self._note_users(connection, request, profiles, request.user_columns(profiles))
            if base := request.base_version():
                name, wanted = base
                self.principal.require("train", name, takes_tokens=False)
                by = int(wanted) if wanted.isdecimal() and len(wanted) < 10 else wanted
                row = find_version(connection, find_model(connection, name), by)
                request.check_base(
                    row.family, row.number, Report(**row.report), profiles["dataset"]
                )
            limit = self.service.settings.max_model_weights
            if (needed := request.weights_needed(profiles)) > limit:
                raise Invalid(
                    "model_too_large",
                    f"These params need about {needed:,} weights, and the limit is {limit:,}. "
                    "Choose a lower degree or size, or fewer features.",
                )
            return {"family": family.name, "task": task}

        return self._submit("train", family.name, request, check, TypeOptions())

    def evaluate(self, family: str | None, request: EvaluateRequest) -> Job:
        def check(connection: sa.Connection) -> dict[str, Any]:
            model = find_model(connection, self.model)
            version = find_version(connection, model, request.version)
            check_family(family, version.family, self.model, "evaluate")
            signature, profiles = Signature(**version.report), self._profiles(connection, request)
            profile = profiles["dataset"]
            names = Inputs(signature.inputs).match((x.name for x in profile.columns), "The table")
            profile.select(signature.targets() + signature.evaluation_columns)
            if signature.feedback is not None:
                self._note_users(connection, request, profiles, {"dataset": names[0]})
            return {"family": version.family, "task": model.task, "version": version.number}

        # The version says what each cell means, so nothing is inferred that could disagree.
        return self._submit("evaluate", family, request, check, TypeOptions(infer=False))

    def _submit(
        self, kind: str, route: str | None, request: DataRequest, check: Check, options: TypeOptions
    ) -> Job:
        digest = None
        if self.idempotency_key is not None:
            digest = sha256(
                f"{kind}/{route}/{self.model}/{request.model_dump_json()}".encode()
            ).digest()
        service, key_id = self.service, self.principal.key_id
        with self._staged(request, options) as staged, service.database.exclusive() as connection:
            if earlier := self._earlier(connection, digest):
                return earlier
            self._check_queue(connection)
            if staged is not None:
                request.rows = None
                request.dataset = staged.save(connection, f"{self.model}-{kind}", key_id).id
            values = check(connection) | {
                "id": new_id(),
                "kind": kind,
                "state": "queued",
                "model": self.model,
                "request": request.model_dump(mode="json", exclude={"rows"}),
                "key_id": key_id,
                "idempotency_key": self.idempotency_key,
                "request_digest": digest,
            }
            row = connection.execute(jobs.insert().values(values).returning(jobs)).one()
            used = [
                {"job_id": row.id, "dataset_id": x} for x in set(request.dataset_ids().values())
            ]
            connection.execute(job_datasets.insert(), used)
            service.queue.enqueue(connection, row.id)
        service.queue.wake()
        return Job(**row._mapping)

    def _profiles(self, connection: sa.Connection, request: DataRequest) -> dict[str, Profile]:
        return {
            field: Profile(**dataset_store.find(connection, dataset_id, self.principal)._mapping)
            for field, dataset_id in request.dataset_ids().items()
        }

    def _note_users(
        self,
        connection: sa.Connection,
        request: DataRequest,
        profiles: dict[str, Profile],
        columns: dict[str, str],
    ) -> None:
        """Record where the datasets name this model's users, so that erasing one finds them."""
        for field, name in columns.items():
            position = [column.name for column in profiles[field].columns].index(name)
            link = {
                "dataset_id": request.dataset_ids()[field],
                "model": self.model,
                "column": position,
            }
            connection.execute(dataset_users.delete().filter_by(**link))
            connection.execute(dataset_users.insert().values(link))

    @contextmanager
    def _staged(self, request: DataRequest, options: TypeOptions) -> Iterator["Staged | None"]:
        if request.rows is None:
            yield None
            return
        from app.datasets.ingest import stage  # Polars is imported on first need.
        from app.datasets.records import read_records

        source = read_records(request.rows, self.service.settings.max_columns)
        with stage(self.service.database, source, options) as staged:
            yield staged

    def _earlier(self, connection: sa.Connection, digest: bytes | None) -> Job | None:
        if self.idempotency_key is None:
            return None
        query = jobs.select().filter_by(
            key_id=self.principal.key_id, idempotency_key=self.idempotency_key
        )
        if (row := connection.execute(query).first()) is None:
            return None
        if row.request_digest != digest:
            raise Invalid(
                "idempotency_key_reused",
                f"This Idempotency-Key was used for a different request, job {row.id}.",
            )
        return Job(**row._mapping)

    def _check_queue(self, connection: sa.Connection) -> None:
        limit = self.service.settings.max_queued_jobs
        queued = connection.execute(sa.select(sa.func.count()).where(jobs.c.state == "queued"))
        if queued.scalar_one() >= limit:
            raise TooMany("queue_full", f"The queue is at its limit of {limit:,} jobs. Try later.")


def check_family(route: str | None, actual: str, model: str, action: str) -> None:
    if route is not None and route != actual:
        raise Conflict(
            "wrong_family",
            f"This version is of the family {actual}, not {route}. /v1/models/{model}/{action} "
            "takes any family.",
        )
