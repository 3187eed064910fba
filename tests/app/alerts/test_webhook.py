"""Messages for the webhook: what is sent, when it is sent again, and what never is."""

import base64
import hmac
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import sqlalchemy as sa
from hypothesis import given
from hypothesis import strategies as st
from pydantic import SecretStr, ValidationError

from app.access.keys import ensure_admin_key
from app.alerts import outbox
from app.alerts.records import open_alert, resolve_alert
from app.alerts.webhook import Sender
from app.db import schema
from app.db.database import Database
from app.db.schema import now
from app.db.schema import webhook_messages as messages
from app.operations.backup import back_up, restore
from app.operations.doctor import examine
from app.operations.retention import apply_retention
from app.settings import Settings
from app.startup import prepare
from tests.support.harness import ADMIN_KEY
from tests.support.receiver import SECRET

OPENED, RESOLVED = "alert.opened", "alert.resolved"
on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture(autouse=True)
def model(request):
    if "database" in request.fixturenames:
        row = {"id": "m", "name": "churn", "task": "regression"}
        request.getfixturevalue("database").execute(schema.models.insert().values(row))


def send(database, receiver, timeout=15):
    Sender(database, SecretStr(receiver.url), SecretStr(SECRET), timeout).send_due()


def alert(database, kind="decay", version=1, resolved=False):
    with database.exclusive() as connection:
        open_alert(connection, "m", kind, "It is wörse.\0", version)
        if resolved:
            resolve_alert(connection, "m", kind)


def make_due(database, **values):
    database.execute(messages.update().where(messages.c.due > 0).values(due=1, **values))


def waits(database):
    query = sa.select(messages.c.due - database.clock()).order_by(messages.c.id)
    return list(database.query(query).scalars())


def faults(database, settings):
    return {x: found.text for x, found in examine(database, settings) if found.remedy}


def test_each_change_is_sent_once_and_signed(database, settings, receiver):
    send(database, receiver)
    for version in (1, 1, 2):
        alert(database, version=version)
    with database.exclusive() as connection:
        open_alert(connection, "m", "drift", "Never committed.")
        connection.rollback()
    database.execute(schema.models.delete())
    apply_retention(database, settings)
    for _ in range(2):
        send(database, receiver)
    assert receiver.events() == [(OPENED, "decay"), (RESOLVED, "decay")] * 2
    for path, headers, body in receiver.requests:
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        digest = hmac.digest(base64.b64decode(SECRET[6:]), signed, "sha256")
        assert headers["webhook-signature"] == f"v1,{base64.b64encode(digest).decode()}"
        assert (path, json.loads(body)["data"]["model"]) == ("/in?t=hidden-token", "churn")
    assert len(set(receiver.ids())) == 4
    assert not database.query(schema.alerts.select()).all()


def test_a_failure_is_retried_in_order_and_at_last_given_up(database, settings, receiver):
    send(database, receiver)
    alert(database, resolved=True)
    receiver.answer_with(503, "Retry-After: 600")
    for _ in range(2):
        send(database, receiver)
    assert receiver.events() == [(OPENED, "decay")]
    assert 500 < waits(database)[0] < 730
    assert "status 503" in faults(database, settings)["webhook"]
    make_due(database, created_at=now() - timedelta(days=3, minutes=1))
    send(database, receiver)
    assert waits(database)[0] is None
    receiver.answer_with(200)
    send(database, receiver)
    first, again, resolving = receiver.ids()
    assert first == again != resolving
    database.execute(messages.update().values(created_at=now() - timedelta(days=8)))
    apply_retention(database, settings)
    assert "webhook" not in faults(database, settings)
    assert database.query(schema.alerts.select()).all()
    database.execute(schema.alerts.update().values(resolved_at=now() - timedelta(days=91)))
    apply_retention(database, settings)
    assert not database.query(schema.alerts.select()).all()


def test_workers_share_the_messages_and_take_over_a_dead_ones(database, receiver):
    send(database, receiver)
    for version in range(12):
        alert(database, version=version, resolved=True)
    lost = outbox.claim(database, 30)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: send(database, receiver), range(4)))
    send(database, receiver)
    assert len(receiver.ids()) == len(set(receiver.ids())) == 22
    make_due(database)
    send(database, receiver)
    assert (receiver.ids()[22], len(receiver.ids())) == (f"msg_{lost.id}", 24)


@on_sqlite
@pytest.mark.parametrize(
    ("answer", "endless", "cause"),
    [
        (b"", b"", "no answer"),
        (b"HTTP/1.1 200 OK\r\nX: ", b"y", "no answer"),
        (b"", b"HTTP/1.1 102 Processing\r\n\r\n", "no answer"),
        (b"HTTP/1.1 200 OK\r\nX: ", b"y" * 2**18, "RemoteProtocolError"),
        (b"HTTP/1.1 200 OK\r\n\r\n", b"y" * 2**18, None),
        (b"HTTP/1.1 307 Any\r\nLocation: /in?t=hidden-token\r\n\r\n", None, "redirect"),
        (b"bad request for /in?t=hidden-token\r\n\r\n", None, "RemoteProtocolError"),
    ],
    ids=["silent", "trickle", "interim", "long header", "long body", "redirect", "echo"],
)
def test_an_odd_receiver_costs_one_attempt(database, receiver, caplog, answer, endless, cause):
    receiver.answer, receiver.endless = answer, endless
    alert(database)
    send(database, receiver, timeout=0.6 if cause == "no answer" else 15)
    failure = database.query(sa.select(messages.c.last_failure)).scalar()
    assert cause in failure if cause else not waits(database)
    assert len(receiver.requests) == 1
    assert "hidden" not in str([vars(x) for x in caplog.records])


def test_turning_it_on_sends_only_what_is_news(database, receiver):
    alert(database, "drift", resolved=True)
    alert(database, "decay")
    with database.read() as connection:
        assert outbox.undelivered(connection) == []
    send(database, receiver)
    assert receiver.events() == [(OPENED, "decay")]
    # Off for two days, from a time when the receiver knew of one alert.
    database.execute(schema.alerts.update().values(created_at=now() - timedelta(days=3)))
    database.execute(schema.service.update().values(webhook_seen_at=now() - timedelta(days=2)))
    for kind in ("decay", "drift"):
        alert(database, kind, resolved=True)
    send(database, receiver)
    assert receiver.events()[1:] == [(RESOLVED, "decay")]


@on_sqlite
def test_a_restore_brings_alerts_and_sends_none(
    database, settings, receiver, tmp_path, request, monkeypatch
):
    def closed_at_the_end(settings):
        request.addfinalizer((opened := Database(settings)).engine.dispose)
        return opened

    monkeypatch.setattr("app.operations.backup.Database", closed_at_the_end)
    ensure_admin_key(database, settings.model_copy(update={"admin_key": SecretStr(ADMIN_KEY)}))
    alert(database)
    back_up(settings, tmp_path / "backup")
    prepare(other := Settings(data_dir=tmp_path / "other"), with_admin_key=False)
    restore(other, tmp_path / "backup")
    send(restored := closed_at_the_end(other), receiver)
    assert receiver.requests == []
    assert "'churn' has an open decay alert" in faults(restored, other)["alerts"]


@given(st.integers(1, 10**4), st.floats(0))
def test_a_retry_is_neither_at_once_nor_never(attempts, asked):
    assert max(5, min(asked, 3600)) <= outbox.retry_delay(attempts, asked) <= 1.2 * 3600


@pytest.mark.parametrize(
    ("url", "secret", "named"),
    [
        ("http://127.0.0.1/hidden", None, "webhook_secret"),
        (None, SECRET, "webhook_secret"),
        ("http://127.0.0.1/", "whsec_hidden", "webhook_secret"),
        ("http://127.0.0.1/", "a hidden phrase that is long, but is not base64", "webhook_secret"),
        ("ftp://127.0.0.1/hidden", SECRET, "webhook_url"),
        ("127.0.0.1/hidden", SECRET, "webhook_url"),
        ("http://127.0.0.1:hidden/", SECRET, "webhook_url"),
        ("http://127.0.0.1:99999/", SECRET, "webhook_url"),
    ],
)
def test_an_unusable_pair_is_refused(url, secret, named):
    with pytest.raises(ValidationError) as caught:
        Settings(webhook_url=url, webhook_secret=secret)
    assert [x["loc"] for x in caught.value.errors()] == [(named,)]
    assert "hidden" not in str(caught.value)
