"""Run a search's trials, on as many workers as are free.

The search's own job runs trials too, and queues helper jobs that take trials from the same table.
So it never waits for a slot, and after a crash it goes on from the trials that had ended.
"""

import time
from functools import partial
from typing import Any

import sqlalchemy as sa
from pydantic import ValidationError

from app.db.database import count, new_id
from app.db.schema import ACTIVE, jobs, now, trials
from app.errors import Invalid
from app.jobs.kinds.context import JobContext
from app.jobs.queue.durable import Producer
from models.errors import ModelError, quote, quote_all
from models.insight.search import next_point, params_at
from models.metrics import as_loss
from models.run import Run
from models.tasks.search import Leaderboard, Search, Trial
from models.training.data import TrainingSpec
from models.training.driver import run_folds

_MOST_HELPERS = 15
#: These params change the objective itself, so their trials are judged by a metric that all share.
_SHARED_METRICS = {"class_weight": "log_loss", "loss": "rmse", "tweedie_power": "rmse"}


class SearchRunner:
    def __init__(self, context: JobContext, search_id: str, spec: TrainingSpec, run: Run) -> None:
        self._context, self._id, self._spec, self._run = context, search_id, spec, run
        self._search: Search = spec.request.search
        self._of_search = trials.c.job_id == search_id

    def run_as_leader(self) -> tuple[dict[str, Any], Leaderboard]:
        """Returns the best params, and every trial."""
        self._queue_helpers()
        try:
            while self.run_next_trial() or self._others_are_busy():
                pass
        finally:
            waiting = jobs.update().filter_by(parent_id=self._id, state="queued")
            self._context.database.execute(waiting.values(state="cancelled", finished_at=now()))
        finished = trials.select().where(self._of_search, trials.c.outcome.is_not(None))
        ended = self._context.database.query(finished).all()
        ranked = sorted(ended, key=lambda row: (row.loss is None, row.loss or 0, row.number))
        params = partial(params_at, self._search)
        listed = [
            Trial(number=x.number + 1, params=params(x.point), job=x.runner_id, **x.outcome)
            for x in ranked
        ]
        if ranked[0].loss is None:
            raise Invalid("search_failed", f"Every trial failed. The first said: {listed[0].error}")
        return listed[0].params, Leaderboard(metric=ranked[0].outcome["metric"], trials=listed)

    def run_as_helper(self) -> None:
        """Run trials until none is left or another job waits for a slot."""
        waiting = sa.select(jobs.c.id).where(jobs.c.state == "queued", jobs.c.parent_id.is_(None))
        while self.run_next_trial():
            if self._context.database.query(waiting.limit(1)).scalar():
                return

    def _queue_helpers(self) -> None:
        job, database = self._context.job, self._context.database
        queue = Producer(database, None)
        with database.exclusive() as connection:
            workers = count(connection, database.living_workers())
            slots = workers * self._context.settings.worker_slots
            shared = {x: getattr(job, x) for x in ("model", "family", "task", "request", "key_id")}
            for _ in range(min(slots, self._search.most_trials // 2, _MOST_HELPERS + 1) - 1):
                helper = {"id": new_id(), "kind": "trials", "state": "queued", "parent_id": job.id}
                connection.execute(jobs.insert().values(shared | helper))
                queue.enqueue(connection, helper["id"])

    def _unfinished(self, connection: sa.Connection) -> list[Any]:
        """The trials that have begun, each with whether its runner still lives."""
        alive = (jobs.c.state == "running") & (jobs.c.attempt == trials.c.runner_attempt)
        alive &= jobs.c.worker_id.in_(self._context.database.living_workers())
        joined = trials.outerjoin(jobs, jobs.c.id == trials.c.runner_id)
        query = sa.select(trials, alive.label("alive")).select_from(joined)
        return list(connection.execute(query.where(self._of_search, trials.c.outcome.is_(None))))

    def _others_are_busy(self) -> bool:
        with self._context.database.read() as connection:
            busy = bool(self._unfinished(connection))
        time.sleep(0.05 * busy)
        return busy

    def _claim(self) -> tuple[int, dict[str, Any]] | None:
        """Take over a dead runner's trial, or start a new one. None when the search is over."""
        search, attempt = self._search, self._context.attempt
        runner = {"runner_id": attempt.job_id, "runner_attempt": attempt.number}
        with self._context.database.exclusive() as connection:
            leader = connection.execute(jobs.select().where(jobs.c.id == self._id)).one()
            if leader.state not in ACTIVE:
                return None
            if orphan := next((row for row in self._unfinished(connection) if not row.alive), None):
                taken = trials.update().filter_by(job_id=self._id, number=orphan.number)
                connection.execute(taken.values(runner))
                return orphan.number, orphan.point
            points = sa.select(trials.c.point, trials.c.loss).where(self._of_search)
            tried = connection.execute(points).all()
            spent = (now() - leader.started_at).total_seconds() / (search.seconds or float("inf"))
            self._run.report(done := max(len(tried) / search.most_trials, spent))
            if tried and done >= 1:
                return None
            point = next_point(search, self._spec.request.seed, [(x.point, x.loss) for x in tried])
            trial = {"job_id": self._id, "number": len(tried), "point": point}
            connection.execute(trials.insert().values(trial | runner))
            return len(tried), point

    def run_next_trial(self) -> bool:
        if (claimed := self._claim()) is None:
            return False
        (number, point), started = claimed, time.monotonic()
        outcome, loss = self._try(params_at(self._search, point))
        outcome["seconds"] = time.monotonic() - started
        update = trials.update().where(self._of_search, trials.c.number == number)
        self._context.database.execute(update.values(outcome=outcome, loss=loss))
        if loss is not None:
            self._run.report(0, number + 1, validation=outcome["validation"][outcome["metric"]])
        return True

    def _try(self, varied: dict[str, Any]) -> tuple[dict[str, Any], float | None]:
        try:
            spec = self._spec.varied(self._spec.request.params.model_dump() | varied)
            (trial,) = run_folds(spec.read(), spec.request.params, 1, self._run.quiet())
        except (ModelError, ValidationError) as error:
            return {"validation": None, "error": str(error)}, None
        metrics = trial.metrics.get("validation", {})
        shared = (_SHARED_METRICS[x] for x in self._search.params if x in _SHARED_METRICS)
        metric = self._search.metric or next(shared, trial.objective)
        if (value := metrics.get(metric)) is None:
            reason = f"There is no validation {quote(metric)}. There are {quote_all(metrics, 20)}."
            return {"validation": metrics, "error": reason}, None
        return {"validation": metrics, "error": None, "metric": metric}, as_loss(metric, value)
