"""Lists of items: personal, popular and similar."""

import base64
import re
import struct
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import orjson
from fastapi import Query

from app.errors import Invalid
from app.http.fast import JSON, FastRequest, FastRoute, parse_body, parse_query
from app.http.guard import new_router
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
from app.recommend.view import RecommenderView
from models.errors import quote
from models.tasks.recommend import lists
from models.tasks.recommend.events import Event, UserEvents
from models.tasks.recommend.lists import Cursor, Listing, ListQuery

router = new_router("recommendations", "/v1/models")
_REPEATABLE = ("exclude", "fields", "filter")
#: The version, then the fields of a `Cursor`.
_CURSOR = struct.Struct("<IIfi")
_BASE64URL = re.compile(r"[A-Za-z0-9_-]+=*")


async def _begin(request: FastRequest, options: ListOptions) -> tuple[RecommenderView, ListQuery]:
    version, after = str(options.version), None
    if options.cursor:
        try:
            if not _BASE64URL.fullmatch(options.cursor):
                raise ValueError
            number, *place = _CURSOR.unpack(base64.urlsafe_b64decode(options.cursor + "=="))
        except struct.error, ValueError:
            raise Invalid("invalid_cursor", "The cursor is not one that a list gave out.") from None
        version, after = str(number), Cursor(*place)
    # A canary keeps each user on one version.
    user = getattr(options, "user", None) or (
        request.principal.token and request.principal.token.user
    )
    routing_key = request.headers.get(b"x-routing-key") or (str(user).encode() if user else None)
    view = await RecommenderView.begin(
        request.service.recommenders, request.principal, request.model, version, routing_key
    )
    request.version = view.version
    filters = []
    for rule in options.filter:
        name, colon, value = rule.partition(":")
        if not colon:
            raise Invalid("invalid_request", f"The filter {quote(rule)} is not ATTRIBUTE:VALUE.")
        filters.append((view.attribute(name), value))
    recommender = view.recommender
    exclude = _split(options.exclude, recommender.items.get)
    fields = [view.attribute(x) for x in _split(options.fields, recommender.attributes.names.find)]
    return view, ListQuery(options.n, tuple(filters), exclude, fields=fields, after=after)


def _split(entries: Sequence[object], find: Callable[[str], object]) -> list[str]:
    """Commas separate, except in an entry that is known as it stands."""
    texts = map(str, entries)
    return [
        part.strip() for x in texts for part in (x.split(",") if find(x) is None else [x]) if part
    ]


async def _answer(
    view: RecommenderView, kind: object, make: Callable[[], Listing]
) -> tuple[bytes, bytes]:
    def respond() -> bytes:
        source, items, place = make()
        cursor = place and base64.urlsafe_b64encode(_CURSOR.pack(view.version, *place))
        answer = {"model": view.model.name, "version": view.version, "source": source}
        return orjson.dumps(
            answer | {"items": items, "next": cursor and cursor.decode().rstrip("=")}
        )

    return JSON, await view.loaded.run(kind, 1, respond)


async def _for_user(request: FastRequest) -> tuple[bytes, bytes]:
    query = parse_query(UserQuery, request.query, _REPEATABLE)
    view, wanted = await _begin(request, query)
    user, wanted.by_rating = view.user(query.user), query.order == "rating"
    user_events = UserEvents() if user is None else await view.activity.user_events(user)
    return await _answer(
        view, query.order, lambda: lists.recommend(view.recommender, user, user_events, wanted)
    )


async def _for_history(request: FastRequest) -> tuple[bytes, bytes]:
    body = parse_body(ListRequest, request.body)
    if request.query:
        raise Invalid("invalid_request", "This route takes its options in the body, not the URL.")
    view, wanted = await _begin(request, body)
    user, wanted.by_rating = view.user(body.user), body.order == "rating"
    if body.candidates is not None:
        wanted.candidates = list(map(str, body.candidates))
        wanted.count = body.n if "n" in body.model_fields_set else 1_000
    stored = UserEvents() if user is None else await view.activity.user_events(user)
    events = list(stored.events)
    if body.attributes:
        view.recommender.engine.check_attributes(
            "user", attributes := plain_attributes(body.attributes)
        )
        events.insert(0, Event("attributes", attributes=attributes))
    for number, entry in enumerate(body.history, 1):
        if entry.rating is not None:
            view.recommender.scale.check(entry.rating, f"Entry {number} of `history`")
        events.append(Event("rating", str(entry.item), entry.rating))
    user_events = UserEvents(events, stored.erased)
    kind = (body.order, len(request.body).bit_length())
    return await _answer(
        view, kind, lambda: lists.recommend(view.recommender, user, user_events, wanted)
    )


async def _popular(request: FastRequest) -> tuple[bytes, bytes]:
    view, wanted = await _begin(request, parse_query(ListOptions, request.query, _REPEATABLE))
    return await _answer(
        view, "popular", lambda: lists.recommend(view.recommender, None, UserEvents(), wanted)
    )


async def _similar(request: FastRequest) -> tuple[bytes, bytes]:
    query = parse_query(SimilarQuery, request.query, _REPEATABLE)
    view, wanted = await _begin(request, query)
    item = view.item(str(query.item))
    return await _answer(view, "similar", lambda: lists.similar(view.recommender, item, wanted))


async def _history(request: FastRequest) -> tuple[bytes, bytes]:
    query = parse_query(HistoryQuery, request.query, _REPEATABLE)
    view, wanted = await _begin(request, query)
    user = str(query.user)
    user_events = await view.activity.user_events(user)
    return await _answer(
        view, "history", lambda: lists.history(view.recommender, user, user_events, wanted)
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
