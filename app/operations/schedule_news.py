"""What is new for a schedule since its last run, told without reading any table."""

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

#: Every upload without a name has this one, so it tells no table.
_UNNAMED = "dataset"


@dataclass
class News:
    connection: sa.Connection
    schedule: sa.Row[Any]
    principal: Principal
    live: VersionRecord

    def __post_init__(self) -> None:
        query = sa.select(schedule_uploads.c.id, schedule_uploads.c.table, schedule_uploads.c.state)
        found = self.connection.execute(query.filter_by(model_id=self.schedule.model_id))
        self._known = {x.id: x for x in found}

    def _name_of(self, dataset_id: str | None) -> str | None:
        """None for one that is deleted."""
        query = sa.select(datasets.c.name).filter_by(id=dataset_id)
        name: str | None = self.connection.scalar(query)
        return name

    def _named(self, name: str | None) -> list[str]:
        if name is None:
            return []
        return uploads_for(self.connection, self.principal, name, self.schedule.name)

    def _first_dataset(self) -> str | None:
        """That of `live`, or from before the versions that an earlier release's schedule made.

        Each of those had one upload alone.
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

    def tables(self) -> tuple[dict[str, str], list[Upload]]:
        """A recommender's tables of attributes as they stand, and the newer uploads of each."""
        current, waiting = {}, []
        for field in ("items", "users"):
            if (newest := self.live.request.get(field)) is None:
                continue
            name = self._name_of(newest)
            later = [x for x in self._named(name) if x > newest]
            if name in (_UNNAMED, self.schedule.dataset):
                later = []
            taken = [x for x in later if x in self._known and self._known[x].state == "taken"]
            current[field] = max([newest, *taken])
            waiting += [Upload(x, field) for x in later[-1:] if x not in self._known]
        return current, waiting

    def _trained_by_hand(self, since: str, taken: set[str]) -> str | None:
        """The live version's dataset, if the user has brought it since the history began."""
        dataset = self.live.dataset
        if dataset is None or dataset in taken or str(self.live.job) < since:
            return None
        return None if self._name_of(dataset) == history_name(self.schedule.name) else dataset

    def _plan_without_table(self, has_news: bool, others: list[Upload]) -> ScheduleRun | None:
        if self._named(name := self.schedule.dataset):
            raise Conflict(
                "columns_unknown",
                "The live version was trained on stored feedback alone, so it does not say what "
                f"the columns of '{name}' are. Train once on that upload, and promote the version.",
            )
        states = (x.state for x in self._known.values() if x.table != "dataset")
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
        """None where there is nothing to do. `others` are the new uploads for other tables."""
        if self.live.dataset is None and self.live.job is not None:
            return self._plan_without_table(has_news, others)
        schedule, live, named = self.schedule, self.live, self._named(self.schedule.dataset)
        history, since, uploads = schedule.history, schedule.since, []
        known = set(self._known)
        taken = {x for x in known if self._known[x].state == "taken"}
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
        is_accepted = any(x.state in ("accepted", "replacing") for x in self._known.values())
        is_behind = history != live.dataset and restarts and schedule.keep_history
        news = [x for x in new if x != live.dataset or is_behind]
        if not (has_news or news or others or is_accepted):
            if schedule.dataset and not (named or self._known or schedule.outcomes):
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
