"""One run of `LogWatcher` on a log, in a parser process: shadow scoring, upkeep and alerts."""

import time

from app.alerts.records import AlertKind, open_alert, resolve_alert
from app.db.database import Database
from app.db.schema import logs
from app.names import LIVE
from app.predictions.blocks import open_log
from app.predictions.performance import VersionMetrics
from app.predictions.shadow import score_shadow
from app.predictions.shapes import PerformanceQuery
from app.predictions.state import DAY, JUDGED_ON, due_for_alerts
from app.predictions.trials import judge_trials
from app.predictions.upkeep import keep_up, run_step
from app.registry.networks import use_networks
from app.registry.records import alias_numbers
from app.settings import Settings


def watch(database: Database, settings: Settings, model_id: str) -> float:
    """Returns the processor time that it took, or 0 where it is behind and should go on at once."""
    use_networks(database, settings)  # A shadow version may have a pretrained network.
    is_scored = run_step(database, model_id, score_shadow, 10)
    started = time.process_time()
    is_done = keep_up(database, model_id) and is_scored
    _update_alerts(database, model_id)
    return time.process_time() - started if is_done else 0


def _update_alerts(database: Database, model_id: str) -> None:
    with open_log(database, model_id) as log:
        due = due_for_alerts().where(logs.c.model_id == model_id)
        if (basis := log.connection.scalar(due.with_only_columns(JUDGED_ON))) is None:
            return
        live = alias_numbers(log.connection, model_id)[LIVE]
        # Outcomes may come months late, so the days count back from the newest that has one.
        today, query = time.time_ns() // DAY, PerformanceQuery(version=live)
        newest = max((x.day for x in log.blocks("labelled") if x.version == live), default=today)
        query.days += max(0, today - newest)
        metrics = VersionMetrics(log, query)
        figures, trials = metrics.of_version(live), list(judge_trials(log, metrics.samples))
    causes: dict[AlertKind, tuple[str, int] | None] = {"decay": None, "canary_worse": None}
    if figures.state == "worse":
        causes["decay"] = f"Version {live} is worse than promised. {figures.reason}", live
    for trial in trials:
        if trial.kind == "canary" and trial.verdict == "worse":
            causes["canary_worse"] = trial.detail, trial.version
    with database.exclusive() as connection:
        if connection.execute(
            logs.update().filter_by(model_id=model_id).values(judged_on=basis)
        ).rowcount:
            for kind, cause in causes.items():
                if cause is None:
                    resolve_alert(connection, model_id, kind)
                else:
                    open_alert(connection, model_id, kind, *cause)
