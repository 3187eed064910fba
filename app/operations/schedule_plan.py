"""Plan a schedule's next run: which uploads are new, and which history they extend.

Only metadata is read here. Ids are ordered by time, so comparing two tells which is newer.
"""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from app.access.principal import Principal
from app.datasets.store import uploads_for
from app.db.schema import datasets, jobs, schedule_uploads, versions
from app.errors import Conflict, NotFound
from app.jobs.kinds.scheduled import ScheduleRun, history_name
from app.registry.records import VersionRecord
from models.retraining.uploads import Upload

#: The default name of an upload. Two uploads with it need not be the same table.
_UNNAMED = "dataset"


@dataclass
class RunPlanner:
    connection: sa.Connection
    schedule: sa.Row[Any]
    principal: Principal
    live: VersionRecord

    def __post_init__(self) -> None:
        query = sa.select(schedule_uploads.c.id, schedule_uploads.c.table, schedule_uploads.c.state)
        found = self.connection.execute(query.filter_by(model_id=self.schedule.model_id))
        self._recorded = {x.id: x for x in found}

    def _name_of(self, dataset_id: str | None) -> str | None:
        """None for one that is deleted."""
        query = sa.select(datasets.c.name).filter_by(id=dataset_id)
        name: str | None = self.connection.scalar(query)
        return name

    def _uploads_named(self, name: str | None) -> list[str]:
        if name is None:
            return []
        return uploads_for(self.connection, self.principal, name, self.schedule.name)

    def _first_dataset(self) -> str | None:
        """The dataset that a new history starts from: normally that of `live`.

        An earlier release's schedules trained on one upload alone. If one of them made `live`,
        take the dataset of the last version that none of them made.
        """
        by_schedule = jobs.c.idempotency_key.startswith(f"{self.schedule.model_id}@")
        made = sa.select(jobs.c.id).where(jobs.c.model == self.schedule.name, by_schedule)
        if self.connection.scalar(made.where(jobs.c.id == self.live.job)) is None:
            return self.live.dataset
        query = sa.select(versions.c.request).where(
            versions.c.model_id == self.schedule.model_id,
            versions.c.number < self.live.version,
            versions.c.job_id.not_in(made),
        )
        request = self.connection.scalar(query.order_by(versions.c.number.desc()).limit(1))
        return (request or {}).get("dataset") or self.live.dataset

    def attribute_tables(self) -> tuple[dict[str, str], list[Upload]]:
        """A recommender's current `items` and `users` datasets, and any new upload of each."""
        current, waiting = {}, []
        for field in ("items", "users"):
            if (newest := self.live.request.get(field)) is None:
                continue
            name = self._name_of(newest)
            later = [x for x in self._uploads_named(name) if x > newest]
            if name in (_UNNAMED, self.schedule.dataset):
                later = []
            taken = [x for x in later if x in self._recorded and self._recorded[x].state == "taken"]
            current[field] = max([newest, *taken])
            waiting += [Upload(x, field) for x in later[-1:] if x not in self._recorded]
        return current, waiting

    def _trained_by_hand(self, since: str, taken: set[str]) -> str | None:
        """The live version's dataset, if the user has brought it since the history began."""
        dataset = self.live.dataset
        if dataset is None or dataset in taken or str(self.live.job) < since:
            return None
        return None if self._name_of(dataset) == history_name(self.schedule.name) else dataset

    def _plan_without_table(self, has_news: bool, others: list[Upload]) -> ScheduleRun | None:
        if self._uploads_named(name := self.schedule.dataset):
            raise Conflict(
                "columns_unknown",
                "The live version was trained on stored feedback alone, so it does not say what "
                f"the columns of '{name}' are. Train once on that upload, and promote the version.",
            )
        states = (x.state for x in self._recorded.values() if x.table != "dataset")
        if not (has_news or others or {"accepted", "replacing"} & set(states)):
            return None
        return ScheduleRun(
            version=self.live.version,
            history=None,
            arrivals=None,
            restarts=False,
            since=None,
            uploads=others,
            keep_history=True,
            window_days=None,
            has_news=has_news,
        )

    def plan(self, has_news: bool, others: list[Upload]) -> ScheduleRun | None:
        """None where there is nothing to do.

        `has_news` is a reason to train even without an upload, such as new feedback. `others`
        are the new uploads for other tables.
        """
        if self.live.dataset is None and self.live.job is not None:
            return self._plan_without_table(has_news, others)
        schedule, live, named = self.schedule, self.live, self._uploads_named(self.schedule.dataset)
        history, since, uploads = schedule.history, schedule.since, []
        known = set(self._recorded)
        taken = {x for x in known if self._recorded[x].state == "taken"}
        if restarts := self._name_of(history) is None:
            known, taken = known - taken, set()
            history = since = self._first_dataset() or next(iter(named[-1:]), None)
            if history is None:
                detail = "The live version was imported, so the history needs a first upload."
                raise NotFound("dataset_not_found", detail)
            has_news |= live.dataset is None
            uploads.append(Upload(history, state="taken"))
        new = [x for x in named if x not in known and x > since]
        # A schedule begins with the newest upload, even if the version is newer still.
        if restarts and self._name_of(history) not in (
            schedule.dataset,
            history_name(schedule.name),
        ):
            new = new or [x for x in named[-1:] if x not in known]
        new = [x for x in new if x not in (history, schedule.history)]
        is_accepted = any(x.state in ("accepted", "replacing") for x in self._recorded.values())
        is_behind = history != live.dataset and restarts and schedule.keep_history
        unlearned = [x for x in new if x != live.dataset or is_behind]
        if not (has_news or unlearned or others or is_accepted):
            if schedule.dataset and not (named or self._recorded or schedule.outcomes):
                raise NotFound("dataset_not_found", f"No dataset is named '{schedule.dataset}'.")
            return None
        by_hand = self._trained_by_hand(since, {history, *taken})
        uploads += [Upload(x) for x in new if x != by_hand]
        # What the user has trained the live version on is not checked.
        if by_hand is not None and (schedule.keep_history or by_hand in new):
            uploads.append(Upload(by_hand, state="accepted"))
        return ScheduleRun(
            version=live.version,
            history=history,
            arrivals=None if restarts else schedule.arrivals,
            restarts=restarts,
            since=since,
            uploads=uploads + others,
            keep_history=schedule.keep_history,
            window_days=schedule.window_days,
            has_news=has_news,
        )
