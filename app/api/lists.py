"""Lists of items: personal, popular and similar."""

import base64
import re
import struct
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import orjson
from fastapi import Query

from app.access.principal import Role
from app.errors import Invalid
from app.http.fast import JSON, FastRequest, FastRoute, Handler, parse_body, parse_query
from app.http.guard import new_router
from app.names import Name
from app.recommend import shapes
from app.recommend.rows import plain_attributes
from app.recommend.view import RecommenderView
from models.errors import quote
from models.tasks.recommend import lists
from models.tasks.recommend.events import Event, UserEvents
from models.tasks.recommend.lists import Cursor, Listing, ListSpec

router = new_router("recommendations", "/v1/models")
_REPEATABLE = ("exclude", "fields", "filter")
#: The version, then the fields of a `Cursor`.
_CURSOR = struct.Struct("<IIfi")
_BASE64URL = re.compile(r"[A-Za-z0-9_-]+=*")


async def _open_view(
    request: FastRequest, options: shapes.ListOptions
) -> tuple[RecommenderView, ListSpec]:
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
    service, caller = request.service, request.principal
    user = getattr(options, "user", None) or (caller.token and caller.token.user)
    routing_key = request.headers.get(b"x-routing-key") or (str(user).encode() if user else None)
    view = await RecommenderView.begin(
        service.recommenders, caller, request.model, version, routing_key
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
    return view, ListSpec(options.n, tuple(filters), exclude, fields=fields, after=after)


def _split(entries: Sequence[object], find: Callable[[str], object]) -> list[str]:
    """Commas separate, except in an entry that is known as it stands."""
    texts = map(str, entries)
    parts = (part for x in texts for part in (x.split(",") if find(x) is None else [x]))
    return [part.strip() for part in parts if part]


async def _answer(
    view: RecommenderView, kind: object, make: Callable[..., Listing], *arguments: Any
) -> tuple[bytes, bytes]:
    def respond() -> bytes:
        source, items, place = make(view.recommender, *arguments)
        cursor = place and base64.urlsafe_b64encode(_CURSOR.pack(view.version or 0, *place))
        answer = {"model": view.model.name, "version": view.version, "source": source}
        text = cursor and cursor.decode().rstrip("=")
        return orjson.dumps(answer | {"items": items, "next": text})

    return JSON, await view.loaded.run(kind, 1, respond)


async def _for_user(request: FastRequest) -> tuple[bytes, bytes]:
    query = parse_query(shapes.UserQuery, request.query, _REPEATABLE)
    view, wanted = await _open_view(request, query)
    user, wanted.by_rating = view.user(query.user), query.order == "rating"
    user_events = UserEvents() if user is None else await view.activity.user_events(user)
    return await _answer(view, query.order, lists.recommend, user, user_events, wanted)


async def _for_history(request: FastRequest) -> tuple[bytes, bytes]:
    body = parse_body(shapes.ListRequest, request.body)
    if request.query:
        raise Invalid("invalid_request", "This route takes its options in the body, not the URL.")
    view, wanted = await _open_view(request, body)
    user, wanted.by_rating = view.user(body.user), body.order == "rating"
    if body.candidates is not None:
        wanted.candidates = list(map(str, body.candidates))
        wanted.count = body.n if "n" in body.model_fields_set else 1_000
    stored = UserEvents() if user is None else await view.activity.user_events(user)
    events = list(stored.events)
    if body.attributes:
        attributes = plain_attributes(body.attributes)
        view.recommender.engine.check_attributes("user", attributes)
        events.insert(0, Event("attributes", attributes=attributes))
    for number, entry in enumerate(body.history, 1):
        if entry.rating is not None:
            view.recommender.scale.check(entry.rating, f"Entry {number} of `history`")
        events.append(Event("rating", str(entry.item), entry.rating))
    user_events = UserEvents(events, stored.erasure)
    kind = (body.order, len(request.body).bit_length())
    return await _answer(view, kind, lists.recommend, user, user_events, wanted)


async def _popular(request: FastRequest) -> tuple[bytes, bytes]:
    view, wanted = await _open_view(
        request, parse_query(shapes.ListOptions, request.query, _REPEATABLE)
    )
    return await _answer(view, "popular", lists.recommend, None, UserEvents(), wanted)


async def _similar(request: FastRequest) -> tuple[bytes, bytes]:
    query = parse_query(shapes.SimilarQuery, request.query, _REPEATABLE)
    view, wanted = await _open_view(request, query)
    item = view.item(str(query.item))
    return await _answer(view, "similar", lists.similar, item, wanted)


async def _history(request: FastRequest) -> tuple[bytes, bytes]:
    query = parse_query(shapes.HistoryQuery, request.query, _REPEATABLE)
    view, wanted = await _open_view(request, query)
    user = str(query.user)
    user_events = await view.activity.user_events(user)
    return await _answer(view, "history", lists.history, user, user_events, wanted)


def history(model: Name, query: Annotated[shapes.HistoryQuery, Query()]) -> Any:
    """What a user has rated or chosen, the highest first. `rating` is their own."""


def recommend(model: Name, query: Annotated[shapes.UserQuery, Query()]) -> Any:
    """What a user has not seen and is likeliest to choose. An unknown user gets `popular`."""


def recommend_for_history(model: Name, body: shapes.ListRequest) -> Any:
    """A list for an anonymous visitor's history, or the order of given candidates."""


def popular(model: Name, query: Annotated[shapes.ListOptions, Query()]) -> Any:
    """The items that most users liked."""


def similar(model: Name, query: Annotated[shapes.SimilarQuery, Query()]) -> Any:
    """Items like one, by a cosine from -1 to 1."""


def _route(method: str, path: str, handler: Handler, signature: Any, role: Role) -> FastRoute:
    """Tokens reach the routes of the role `predict`."""
    route = FastRoute(method, f"/v1/models/{{model}}/{path}", role, handler, role == "predict")
    return route.declared(router, signature, response_model=shapes.ItemList)


fast_routes = [
    _route("GET", "recommendations", _for_user, recommend, "predict"),
    _route("POST", "recommendations", _for_history, recommend_for_history, "predict"),
    _route("GET", "popular", _popular, popular, "predict"),
    _route("GET", "similar", _similar, similar, "predict"),
    _route("GET", "history", _history, history, "engage"),
]
