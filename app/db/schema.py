"""The tables. A change here needs a migration, and a test compares the two."""

from datetime import UTC, datetime
from typing import Any, Literal

import sqlalchemy as sa


class UtcTime(sa.TypeDecorator[datetime]):
    """SQLite drops the zone, so both databases store UTC without one."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def now() -> datetime:
    return datetime.now(UTC)


metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
    }
)
_JSON = sa.JSON(none_as_null=True)


def _table(name: str, *parts: Any) -> sa.Table:
    return sa.Table(name, metadata, *parts)


def _required(name: str, kind: Any, *args: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, *args, nullable=False, **options)


def _id() -> sa.Column[Any]:
    return sa.Column("id", sa.Text, primary_key=True)


def _created_at() -> sa.Column[Any]:
    return _required("created_at", UtcTime, default=now)


def _part_of(name: str, table: str, **options: Any) -> sa.Column[Any]:
    """A foreign key whose row is deleted with its parent."""
    return _required(name, sa.Text, sa.ForeignKey(f"{table}.id", ondelete="CASCADE"), **options)


def _needs(name: str, table: str, **options: Any) -> sa.Column[Any]:
    """A foreign key that blocks its parent's deletion."""
    return _required(name, sa.Text, sa.ForeignKey(f"{table}.id"), index=True, **options)


def _partial_index(condition: str, *columns: str) -> sa.Index:
    where = sa.text(condition)
    return sa.Index(None, *columns, sqlite_where=where, postgresql_where=where)


#: One row. Writers that must not overlap lock it, and API processes watch its revision.
service = _table(
    "service",
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    _required("revision", sa.BigInteger),
    _required("token_secret", sa.Text),
    # When a worker last ran with a webhook.
    sa.Column("webhook_seen_at", UtcTime),
)

keys = _table(
    "keys",
    _id(),
    _required("name", sa.Text),
    _required("digest", sa.LargeBinary, unique=True),
    _required("role", sa.Text),
    sa.Column("models", _JSON),
    sa.Column("requests_per_minute", sa.Integer),
    sa.Column("max_storage_bytes", sa.BigInteger),
    _required("from_settings", sa.Boolean, default=False),
    _created_at(),
    sa.Column("expires_at", UtcTime),
    sa.Column("revoked_at", UtcTime),
)

sign_in_codes = _table(
    "sign_in_codes",
    sa.Column("digest", sa.LargeBinary, primary_key=True),
    _required("expires_at", UtcTime),
)

blobs = _table(
    "blobs",
    _id(),
    _required("part_sizes", _JSON),
    _required("size", sa.BigInteger, server_default="0"),
    # The key whose quota the blob counts against. Null once it is released.
    sa.Column("key_id", sa.Text, index=True),
    # Set while nothing owns the blob: once it has passed, the blob is swept away.
    sa.Column("expires_at", UtcTime, index=True),
)

chunks = _table(
    "chunks",
    sa.Column("blob_id", sa.Text, sa.ForeignKey("blobs.id"), primary_key=True),
    sa.Column("part", sa.Integer, primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    _required("checksum", sa.BigInteger),
    _required("data", sa.LargeBinary),
)

segments = _table(
    "segments",
    sa.Column("blob_id", sa.Text, sa.ForeignKey("blobs.id"), primary_key=True),
    # The segment whose rows come before this one's.
    sa.Column("previous", sa.Text, index=True),
    _required("part_rows", _JSON),
    # Whether one more part follows the rows: the profiler's state after all rows up to here.
    _required("has_summary", sa.Boolean),
    # Whether its last part marks which of the earlier segments' rows still count.
    _required("has_mask", sa.Boolean, server_default=sa.false()),
    _created_at(),
)

datasets = _table(
    "datasets",
    _id(),
    _required("name", sa.Text, index=True),
    _required("rows", sa.BigInteger),
    _required("columns", _JSON),
    _required("warnings", _JSON),
    _required("reading", _JSON, server_default="{}"),
    # For a dataset that stays outside: its row groups. The blob then holds a sample.
    sa.Column("pieces", _JSON),
    sa.Column("location", sa.Text),
    # The dataset that this one extends, which may have been deleted since.
    sa.Column("appended_to", sa.Text),
    # The blob of its last segment.
    _needs("blob_id", "blobs"),
    _needs("key_id", "keys"),
    _created_at(),
)

models = _table(
    "models",
    _id(),
    _required("name", sa.Text, unique=True),
    _required("task", sa.Text),
    _required("last_version", sa.Integer, default=0),
    _required("revision", sa.BigInteger, default=0),
    # For recommenders: counts feedback, catalog changes and erasures.
    _required("activity", sa.BigInteger, default=0),
    _required("public_fields", _JSON, default=list),
    _created_at(),
)

versions = _table(
    "versions",
    _id(),
    _part_of("model_id", "models"),
    _required("number", sa.Integer),
    sa.Column("job_id", sa.Text, unique=True),
    _required("family", sa.Text),
    _required("request", _JSON),
    _required("libraries", _JSON),
    _required("report", _JSON),
    _needs("blob_id", "blobs"),
    _created_at(),
    sa.UniqueConstraint("model_id", "number"),
)

version_datasets = _table(
    "version_datasets",
    _part_of("version_id", "versions", primary_key=True),
    _needs("dataset_id", "datasets", primary_key=True),
)

#: Pretrained networks, by the digest of their bytes.
networks = _table("networks", _id(), _needs("blob_id", "blobs"))

#: Where each was fetched from. One that came with an imported version has no name, as nothing
#: vouches that it is what it claims.
network_names = _table(
    "network_names",
    sa.Column("name", sa.Text, primary_key=True),
    _part_of("network_id", "networks"),
)

version_networks = _table(
    "version_networks",
    _part_of("version_id", "versions", primary_key=True),
    _needs("network_id", "networks", primary_key=True),
)

#: What a recommender serves until its first version.
launches = _table(
    "launches",
    _part_of("model_id", "models", primary_key=True),
    # The table of items, if there is one, and its column of ids.
    sa.Column("dataset_id", sa.Text, sa.ForeignKey("datasets.id"), index=True),
    _required("item", sa.Text),
    _needs("blob_id", "blobs"),
)

aliases = _table(
    "aliases",
    _part_of("model_id", "models", primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    _needs("version_id", "versions"),
    # The number of a version that takes a share of the alias's requests.
    sa.Column("canary", sa.Integer),
    sa.Column("canary_share", sa.Double),
    # The number of a version that scores the alias's logged rows.
    sa.Column("shadow", sa.Integer),
)

alias_moves = _table(
    "alias_moves",
    sa.Column("id", sa.Integer, primary_key=True),
    _part_of("model_id", "models", index=True),
    _required("alias", sa.Text),
    sa.Column("version", sa.Integer),
    sa.Column("previous", sa.Integer),
    sa.Column("canary", _JSON),
    sa.Column("shadow", _JSON),
    _required("reason", sa.Text),
    _required("key_id", sa.Text),
    _created_at(),
)

logs = _table(
    "logs",
    _part_of("model_id", "models", primary_key=True),
    _required("is_on", sa.Boolean),
    sa.Column("key", sa.Text),
    _required("days", sa.Integer),
    # The key whose quota the log counts against.
    _needs("key_id", "keys"),
    _required("dropped", sa.BigInteger, default=0),
    # Count the changes to blocks, and those to the labelled rows.
    _required("revision", sa.BigInteger, default=0),
    _required("outcomes_revision", sa.BigInteger, default=0),
    # What the alerts were last brought up to date with.
    _required("judged_on", sa.BigInteger, default=0),
    sa.Column("shadow_fault", _JSON),
)


def _part_of_log(**options: Any) -> sa.Column[Any]:
    return _required(
        "model_id", sa.Text, sa.ForeignKey("logs.model_id", ondelete="CASCADE"), **options
    )


log_versions = _table(
    "log_versions",
    _part_of_log(primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True),
    _required("task", sa.Text),
    sa.Column("target", _JSON),
    _required("head", _JSON),
    _required("promised", _JSON),
)

log_blocks = _table(
    "log_blocks",
    _id(),
    _part_of_log(index=True),
    _required("kind", sa.Text),
    # 0 for outcomes and deletions.
    _required("version", sa.Integer),
    _required("is_shadow", sa.Boolean),
    _required("day", sa.Integer),
    sa.Column("tier", sa.Integer),
    _required("is_new", sa.Boolean, index=True),
    # The version that has yet to score these rows.
    sa.Column("shadow", sa.Integer, index=True),
    _required("rows", sa.Integer),
    # In nanoseconds.
    _required("first_at", sa.BigInteger),
    _required("last_at", sa.BigInteger),
    _required("size", sa.BigInteger),
    _required("unpacked_size", sa.BigInteger),
    _required("fields", _JSON),
    _required("hashes", sa.LargeBinary),
    _required("data", sa.LargeBinary),
)

jobs = _table(
    "jobs",
    _id(),
    _required("kind", sa.Text),
    _required("state", sa.Text, index=True),
    _required("progress", sa.Float, default=0.0),
    sa.Column("stage", sa.Text),
    _required("model", sa.Text, index=True),
    _required("family", sa.Text),
    _required("task", sa.Text),
    sa.Column("version", sa.Integer),
    _required("request", _JSON),
    sa.Column("result", _JSON),
    sa.Column("error", _JSON),
    _needs("key_id", "keys"),
    # Set for a job that a schedule started: a `ScheduleRun`.
    sa.Column("schedule_run", _JSON),
    # Set for a job that helps a search with its trials.
    sa.Column("parent_id", sa.Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), index=True),
    # The file that a scoring job wrote.
    sa.Column("blob_id", sa.Text, sa.ForeignKey("blobs.id"), index=True),
    sa.Column("idempotency_key", sa.Text),
    sa.Column("request_digest", sa.LargeBinary),
    # Each start takes the next attempt, and only the newest attempt may write.
    _required("attempt", sa.Integer, default=0),
    sa.Column("worker_id", sa.Text),
    # In the lane that is kept free for small jobs.
    _required("express", sa.Boolean, default=False),
    _required("interruptions", sa.Integer, default=0),
    _created_at(),
    sa.Column("started_at", UtcTime),
    sa.Column("finished_at", UtcTime),
    sa.UniqueConstraint("key_id", "idempotency_key"),
)

job_datasets = _table(
    "job_datasets",
    _part_of("job_id", "jobs", primary_key=True),
    _part_of("dataset_id", "datasets", primary_key=True, index=True),
)

job_events = _table(
    "job_events",
    _part_of("job_id", "jobs", primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    _required("data", _JSON),
)

trials = _table(
    "trials",
    _part_of("job_id", "jobs", primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    _required("point", _JSON),
    _required("runner_id", sa.Text),
    _required("runner_attempt", sa.Integer),
    sa.Column("outcome", _JSON),
    sa.Column("loss", sa.Double),
)

workers = _table(
    "workers",
    _id(),
    # Seconds on the database's clock, so that machines need not agree on the time.
    _required("expires_at", sa.Double),
)

feedback = _table(
    "feedback",
    _part_of("model_id", "models", primary_key=True),
    sa.Column("number", sa.BigInteger, primary_key=True),
    _required("user", sa.Text),
    _required("kind", sa.Text),
    _required("item", sa.Text),
    sa.Column("value", sa.Double),
    sa.Column("attributes", _JSON),
    _created_at(),
    sa.Column("type", sa.Text),
    sa.Column("quantity", sa.Double),
    sa.Column("basket", sa.Text),
    # The sender's, in seconds since 1970.
    sa.Column("time", sa.Double),
    sa.Column("event_id", sa.Text),
    sa.Column("id_digest", sa.LargeBinary),
    sa.Column("content_digest", sa.LargeBinary),
    sa.Index(None, "model_id", "user"),
    _partial_index("id_digest IS NOT NULL", "id_digest"),
    _partial_index("content_digest IS NOT NULL", "content_digest"),
    _partial_index("kind IN ('undo', 'retract')", "model_id", "user", "item", "number"),
)

#: Feedback requests that came with an Idempotency-Key.
feedback_requests = _table(
    "feedback_requests",
    _part_of("model_id", "models", primary_key=True),
    sa.Column("key_digest", sa.LargeBinary, primary_key=True),
    _required("body_digest", sa.LargeBinary),
    # In seconds since 1970.
    _required("sent_at", sa.BigInteger, index=True),
)

catalog = _table(
    "catalog",
    _part_of("model_id", "models", primary_key=True),
    sa.Column("item", sa.Text, primary_key=True),
    _required("first_number", sa.BigInteger),
    _required("number", sa.BigInteger),
    _required("attributes", _JSON),
    sa.Index(None, "model_id", "number"),
)

# `app/recommend/list_ids.py` explains the columns that say how a list was served.
list_counts = _table(
    "list_counts",
    _part_of("model_id", "models", primary_key=True),
    *(sa.Column(name, sa.Integer, primary_key=True) for name in ("day", "version", "kind")),
    *(sa.Column(name, sa.Integer, primary_key=True) for name in ("move", "bucket")),
    *(_required(name, sa.BigInteger) for name in ("lists", "clicks", "conversions")),
    sa.Index(None, "model_id", "move"),
)

#: The pages that feedback has named. `list` is the first of its list's pages that was named.
list_clicks = _table(
    "list_clicks",
    _part_of("model_id", "models", primary_key=True),
    sa.Column("page", sa.BigInteger, primary_key=True),
    *(_required(name, sa.BigInteger) for name in ("list", "served_at", "topic")),
    *(_required(name, sa.Integer) for name in ("version", "kind", "move", "bucket")),
    # Whether it stands for its list, and no feedback has named that list's first page.
    _required("lacks_first_page", sa.Boolean),
    # Who clicked first. Null once they are erased.
    sa.Column("user", sa.Text),
    sa.Index(None, "model_id", "user", "served_at"),
    sa.Index(None, "served_at"),
)

#: What is left of the conversions that named a list, after returns.
list_conversions = _table(
    "list_conversions",
    _part_of("model_id", "models", primary_key=True),
    sa.Column("user", sa.Text, primary_key=True),
    sa.Column("item", sa.Text, primary_key=True),
    sa.Column("list", sa.BigInteger, primary_key=True),
    _required("served_at", sa.BigInteger, index=True),
    _required("quantity", sa.Double),
    sa.Index(None, "model_id", "list"),
)

rules = _table(
    "rules",
    _id(),
    _part_of("model_id", "models"),
    _required("name", sa.Text),
    _required("definition", _JSON),
    _created_at(),
    sa.UniqueConstraint("model_id", "name"),
)

# These two go by a model's name: its datasets outlive it, and an erased user must not return.
erasures = _table(
    "erasures",
    _id(),
    _required("model", sa.Text),
    _required("user", sa.Text),
    _required("number", sa.BigInteger),
    # The models of the key that erased. Null is all.
    sa.Column("reach", _JSON),
    # Of the user's rows at the time. Null where they are unknown, which hides later rows too.
    sa.Column("row_hashes", _JSON),
    _created_at(),
    sa.Index(None, "model", "number"),
)

dataset_users = _table(
    "dataset_users",
    _part_of("dataset_id", "datasets", primary_key=True),
    sa.Column("model", sa.Text, primary_key=True),
    # The position of the column that holds the user.
    sa.Column("column", sa.Integer, primary_key=True),
    # The models of the keys that named this column. Null is all.
    sa.Column("reach", _JSON),
)

schedules = _table(
    "schedules",
    _part_of("model_id", "models", primary_key=True),
    sa.Column("cron", sa.Text),
    sa.Column("dataset", sa.Text),
    _required("keep_history", sa.Boolean, server_default=sa.true()),
    sa.Column("window_days", sa.Double),
    _required("outcomes", sa.Boolean, server_default=sa.false()),
    _required("on_decay", sa.Boolean, server_default=sa.false()),
    _needs("key_id", "keys"),
    sa.Column("next_at", UtcTime),
    sa.Column("last_job", sa.Text),
    # Until a worker has seen that job end.
    _required("is_running", sa.Boolean, server_default=sa.false()),
    sa.Column("last_run", _JSON),
    sa.Column("last_skipped", sa.Text),
    # Counters as of the last job: `_Progress` in `app/operations/schedule_runs.py`.
    _required("progress", _JSON, server_default="{}"),
    # The dataset with all rows so far, which may be deleted since, and when its rows came.
    sa.Column("history", sa.Text),
    sa.Column("arrivals", _JSON),
    # The dataset that the history began with. Uploads from before it are not taken.
    sa.Column("since", sa.Text),
)

# The uploads that a schedule has checked.
# `models/retraining/uploads.py` explains the columns.
schedule_uploads = _table(
    "schedule_uploads",
    sa.Column(
        "model_id",
        sa.Text,
        sa.ForeignKey("schedules.model_id", ondelete="CASCADE"),
        primary_key=True,
    ),
    _id(),
    _required("table", sa.Text),
    _required("state", sa.Text),
    *(_required(name, sa.BigInteger) for name in ("rows", "added", "replaced", "removed")),
    sa.Column("cause", sa.Text),
    sa.Column("detail", sa.Text),
    sa.Column("digests", sa.LargeBinary),
    sa.Column("columns", _JSON),
    sa.Column("log_key", sa.Text),
)

drift = _table(
    "drift",
    _part_of("version_id", "versions", primary_key=True),
    sa.Column("hour", sa.Integer, primary_key=True),
    _required("counts", _JSON),
)

#: A sample of the rows that a version has served since its last check for drift.
drift_windows = _table(
    "drift_windows",
    _part_of("version_id", "versions", primary_key=True),
    _required("rows", sa.Integer),
    # Rows checked since the last that had drift, or nearly so.
    _required("calm_rows", sa.BigInteger, default=0),
    sa.Column("drifted_at", UtcTime),
    sa.Column("counts", _JSON),
    # What the counts are checked against, so that the worker need not read the weights.
    _required("baselines", _JSON),
)

webhook_messages = _table(
    "webhook_messages",
    _id(),
    _required("event", sa.Text),
    _required("alert_id", sa.Text, index=True),
    _required("opened_at", UtcTime),
    _required("body", sa.Text),
    _required("attempts", sa.Integer, default=0),
    # The next attempt, in seconds on the database's clock. Null once it is given up.
    sa.Column("due", sa.Double),
    sa.Column("last_failure", sa.Text),
    _created_at(),
)

alerts = _table(
    "alerts",
    _id(),
    # Null from the model's deletion until a worker has resolved and removed the alert.
    sa.Column("model_id", sa.Text, sa.ForeignKey("models.id", ondelete="SET NULL"), index=True),
    _required("model", sa.Text),
    _required("kind", sa.Text),
    sa.Column("version", sa.Integer),
    _required("detail", sa.Text),
    _created_at(),
    sa.Column("resolved_at", UtcTime, index=True),
)


JobState = Literal["queued", "running", "succeeded", "failed", "cancelled"]
#: The states of a job that has not ended.
ACTIVE = ("queued", "running")
