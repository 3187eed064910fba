"""Lists of items: personal, popular and similar."""

import base64
import re
import struct
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import orjson
from fastapi import Query

from app.api.fast import JSON, FastRoute, parse_body, parse_query
from app.api.guard import new_router
from app.errors import Invalid
from app.names import Name
from app.recommend.rows import plain_attributes
from app.recommend.shapes import (
    HistoryQuery,
    ItemList,
    ListOptions,
    ListRequest,
    SimilarQuery,
    UserQuery,
)
from app.recommend.visit import Visit
from app.serving.predict import Call
from models.errors import quote
from models.tasks.recommend import lists
from models.tasks.recommend.events import Event, Past
from models.tasks.recommend.lists import Listing, Place, Wanted

router = new_router("recommendations", "/v1/models")
_REPEATABLE = ("exclude", "fields", "filter")
#: The version, then the fields of a `Place`.
_CURSOR = struct.Struct("<IIfi")
_BASE64URL = re.compile(r"[A-Za-z0-9_-]+=*")


async def _begin(call: Call, options: ListOptions) -> tuple[Visit, Wanted]:
    version, after = str(options.version), None
    if options.cursor:
        try:
            if not _BASE64URL.fullmatch(options.cursor):
                raise ValueError
            number, *place = _CURSOR.unpack(base64.urlsafe_b64decode(options.cursor + "=="))
        except struct.error, ValueError:
            raise Invalid("invalid_cursor", "The cursor is not one that a list gave out.") from None
        version, after = str(number), Place(*place)
    # A canary keeps each user on one version.
    user = getattr(options, "user", None) or (call.principal.token and call.principal.token.user)
    routing_key = call.headers.get(b"x-routing-key") or (str(user).encode() if user else None)
    visit = await Visit.begin(call.service, call.principal, call.model, version, routing_key)
    call.version = visit.version
    filters = []
    for rule in options.filter:
        name, colon, value = rule.partition(":")
        if not colon:
            raise Invalid("invalid_request", f"The filter {quote(rule)} is not ATTRIBUTE:VALUE.")
        filters.append((visit.attribute(name), value))
    recommender = visit.recommender
    exclude = _split(options.exclude, recommender.items.get)
    fields = [visit.attribute(x) for x in _split(options.fields, recommender.attributes.names.find)]
    return visit, Wanted(options.n, tuple(filters), exclude, fields=fields, after=after)


def _split(entries: Sequence[object], find: Callable[[str], object]) -> list[str]:
    """Commas separate, except in an entry that is known as it stands."""
    texts = map(str, entries)
    return [
        part.strip() for x in texts for part in (x.split(",") if find(x) is None else [x]) if part
    ]


async def _answer(visit: Visit, kind: object, make: Callable[[], Listing]) -> tuple[bytes, bytes]:
    def respond() -> bytes:
        source, items, place = make()
        cursor = place and base64.urlsafe_b64encode(_CURSOR.pack(visit.version, *place))
        answer = {"model": visit.model.name, "version": visit.version, "source": source}
        return orjson.dumps(
            answer | {"items": items, "next": cursor and cursor.decode().rstrip("=")}
        )

    return JSON, await visit.loaded.run(kind, 1, respond)


async def _for_user(call: Call) -> tuple[bytes, bytes]:
    query = parse_query(UserQuery, call.query, _REPEATABLE)
    visit, wanted = await _begin(call, query)
    user, wanted.by_rating = visit.user(query.user), query.order == "rating"
    past = Past() if user is None else await visit.activity.past(user)
    return await _answer(
        visit, query.order, lambda: lists.recommend(visit.recommender, user, past, wanted)
    )


async def _for_history(call: Call) -> tuple[bytes, bytes]:
    body = parse_body(ListRequest, call.body)
    if call.query:
        raise Invalid("invalid_request", "This route takes its options in the body, not the URL.")
    visit, wanted = await _begin(call, body)
    user, wanted.by_rating = visit.user(body.user), body.order == "rating"
    if body.candidates is not None:
        wanted.candidates = list(map(str, body.candidates))
        wanted.count = body.n if "n" in body.model_fields_set else 1_000
    stored = Past() if user is None else await visit.activity.past(user)
    events = list(stored.events)
    if body.attributes:
        visit.recommender.engine.check_attributes(
            "user", attributes := plain_attributes(body.attributes)
        )
        events.insert(0, Event("attributes", attributes=attributes))
    for number, entry in enumerate(body.history, 1):
        if entry.rating is not None:
            visit.recommender.scale.check(entry.rating, f"Entry {number} of `history`")
        events.append(Event("rating", str(entry.item), entry.rating))
    past = Past(events, stored.erased)
    kind = (body.order, len(call.body).bit_length())
    return await _answer(
        visit, kind, lambda: lists.recommend(visit.recommender, user, past, wanted)
    )


async def _popular(call: Call) -> tuple[bytes, bytes]:
    visit, wanted = await _begin(call, parse_query(ListOptions, call.query, _REPEATABLE))
    return await _answer(
        visit, "popular", lambda: lists.recommend(visit.recommender, None, Past(), wanted)
    )


async def _similar(call: Call) -> tuple[bytes, bytes]:
    query = parse_query(SimilarQuery, call.query, _REPEATABLE)
    visit, wanted = await _begin(call, query)
    item = visit.item(str(query.item))
    return await _answer(visit, "similar", lambda: lists.similar(visit.recommender, item, wanted))


async def _history(call: Call) -> tuple[bytes, bytes]:
    query = parse_query(HistoryQuery, call.query, _REPEATABLE)
    visit, wanted = await _begin(call, query)
    user = str(query.user)
    past = await visit.activity.past(user)
    return await _answer(
        visit, "history", lambda: lists.history(visit.recommender, user, past, wanted)
    )


def history(model: Name, query: Annotated[HistoryQuery, Query()]) -> Any:
    """What a user has rated or chosen, the highest first. `rating` is their own."""


def recommend(model: Name, query: Annotated[UserQuery, Query()]) -> Any:
    """What a user has not seen and is likeliest to choose. An unknown user gets `popular`."""


def recommend_for_history(model: Name, body: ListRequest) -> Any:
    """A list for an anonymous visitor's history, or the order of given candidates."""


def popular(model: Name, query: Annotated[ListOptions, Query()]) -> Any:
    """The items that most users liked."""


def similar(model: Name, query: Annotated[SimilarQuery, Query()]) -> Any:
    """Items like one, by a cosine from -1 to 1."""


fast_routes = [
    FastRoute(
        method, f"/v1/models/{{model}}/{path}", "predict", handler, takes_tokens=True
    ).declared(router, signature, response_model=ItemList)
    for method, path, handler, signature in (
        ("GET", "recommendations", _for_user, recommend),
        ("POST", "recommendations", _for_history, recommend_for_history),
        ("GET", "popular", _popular, popular),
        ("GET", "similar", _similar, similar),
    )
]
fast_routes.append(
    FastRoute("GET", "/v1/models/{model}/history", "engage", _history).declared(
        router, history, response_model=ItemList
    )
)
