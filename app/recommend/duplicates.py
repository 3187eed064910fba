"""Tell new events from those that have arrived before.

Every digest of an event covers its model and its user, so nobody can suppress another's event.
"""

import time
from collections.abc import Collection, Iterator, Sequence
from hashlib import blake2b
from itertools import batched
from typing import Any, NamedTuple

import orjson
import sqlalchemy as sa

from app.access.principal import Principal
from app.db.schema import erasures, feedback, feedback_requests, models
from app.recommend.list_ids import Credit
from models.tasks.recommend.events import Event
from models.tasks.recommend.ids import plain_id

_KEYS: sa.BindParameter[Any] = sa.bindparam("keys", expanding=True)
_BY_ID = sa.select(feedback.c.id_digest).where(feedback.c.id_digest.in_(_KEYS))
_BY_CONTENT = sa.select(feedback.c.content_digest, feedback.c.event_id.is_not(None)).where(
    feedback.c.content_digest.in_(_KEYS)
)
_REQUESTS = sa.select(feedback_requests.c.key_digest, feedback_requests.c.body_digest).where(
    feedback_requests.c.model_id == sa.bindparam("model"), feedback_requests.c.key_digest.in_(_KEYS)
)
_ERASED = (
    sa.select(erasures.c.user, sa.func.max(erasures.c.created_at))
    .join(models, models.c.name == erasures.c.model)
    .where(models.c.id == sa.bindparam("model"), erasures.c.user.in_(_KEYS))
    .group_by(erasures.c.user)
)
_ADD_REQUESTS = feedback_requests.insert()


def digest(*parts: object) -> bytes:
    return blake2b(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS), digest_size=16).digest()


class SentEvent(NamedTuple):
    user: str
    event: Event
    #: The list that led to it.
    list_id: str | None = None
    #: Its place in the request. A row that both rates and dismisses is two events.
    row: int = 0
    event_id: str | None = None
    id_digest: bytes | None = None
    #: Only with the sender's time: without one, the same choice twice is two choices.
    content_digest: bytes | None = None
    #: Set where `list_id` holds and the event is a click.
    credit: Credit | None = None
    #: The quantity of a return.
    returned: float = 0


class RequestKey(NamedTuple):
    """An `Idempotency-Key` of one caller, and what it was sent with."""

    key_digest: bytes
    body_digest: bytes

    @classmethod
    def of(cls, key: bytes, caller: Principal, body: object) -> RequestKey:
        user = caller.token and caller.token.user
        return cls(digest(caller.key_id, user, key.hex()), digest(body))


class Batch(NamedTuple):
    """What one request has sent."""

    events: Sequence[SentEvent]
    key: RequestKey | None = None


def keep_new(
    connection: sa.Connection, model_id: str, batches: Sequence[Batch]
) -> list[list[SentEvent] | None]:
    """Each batch's new events, or None where its key came before with another body.

    It records the keys. The model's counter must be locked, so that no retry passes meanwhile.
    """

    def stored(query: sa.Select[*tuple[Any, ...]], keys: Collection[object]) -> Iterator[Any]:
        for some in batched(keys, 5_000, strict=False):
            yield from connection.execute(query, {"model": model_id, "keys": some})

    marked = [x for batch in batches for x in batch.events if x.id_digest or x.content_digest]
    timed = [x for x in marked if x.content_digest]
    bodies = dict(stored(_REQUESTS, {x.key.key_digest for x in batches if x.key}))
    ids = {x for (x,) in stored(_BY_ID, {x.id_digest for x in marked if x.id_digest})}
    contents = {(x, bool(y)) for x, y in stored(_BY_CONTENT, {x.content_digest for x in timed})}
    erased_at = dict(stored(_ERASED, {plain_id(x.user) for x in timed}))

    def is_new(sent: SentEvent) -> bool:
        has_id, content = sent.id_digest is not None, sent.content_digest
        # Different ids say that these are different events, however alike.
        if sent.id_digest in ids or (content, False) in contents:
            return False
        if not has_id and (content, True) in contents:
            return False
        if content:
            # An erasure deletes the digests too, and a replay must not bring the history back.
            erased = erased_at.get(plain_id(sent.user))
            if erased and (sent.event.time or 0) < erased.timestamp():
                return False
            contents.add((content, has_id))
        if has_id:
            ids.add(sent.id_digest)
        return True

    kept: list[list[SentEvent] | None] = []
    new_keys = []
    for events, key in batches:
        if key and key.key_digest in bodies:
            kept.append([] if bodies[key.key_digest] == key.body_digest else None)
            continue
        if key:
            bodies[key.key_digest] = key.body_digest
            new_keys.append({"model_id": model_id, "sent_at": int(time.time())} | key._asdict())
        kept.append(list(filter(is_new, events) if marked else events))
    if new_keys:
        connection.execute(_ADD_REQUESTS, new_keys)
    return kept
