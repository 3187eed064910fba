"""Lists of items: personal, popular, similar and bought together."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

import orjson
from fastapi import Query

from app.access.principal import Role
from app.errors import Conflict, Invalid, NotFound
from app.http.fast import JSON, FastRequest, FastRoute, Handler, parse_body, parse_query
from app.http.guard import new_router
from app.names import NO_VERSION, Name
from app.recommend import shapes
from app.recommend.cursors import read_cursor, write_cursor
from app.recommend.options import read_attributes, split_entries
from app.recommend.routing import routing_of
from app.recommend.rows import plain_attributes, read_time
from app.recommend.rules import choose_rules, compiled, with_rules
from app.recommend.view import RecommenderView
from models.tasks.recommend import lists, ranking
from models.tasks.recommend.events import Event
from models.tasks.recommend.kinds import ListKind
from models.tasks.recommend.lists import Listing, ListSpec, Visitor
from models.tasks.recommend.merchandising import NO_RULES, Merchandising, cached
from models.tasks.recommend.scores import Scores

router = new_router("recommendations", "/v1/models")
_REPEATABLE = ("exclude", "fields", "filter", "item")


async def _open_view(
    request: FastRequest, options: shapes.ListOptions, kind: ListKind
) -> tuple[RecommenderView, ListSpec]:
    version, as_of, spec = str(options.version), None, ListSpec(options.n)
    if options.cursor:
        number, as_of, spec.after = read_cursor(options.cursor)
        version = str(number)
    # A canary keeps each user on one version.
    service, caller = request.service, request.principal
    user = getattr(options, "user", None) or (caller.token.user if caller.token else None)
    routing_key = request.headers.get(b"x-routing-key") or (str(user).encode() if user else None)
    view = await RecommenderView.begin(
        service.recommenders, caller, request.model, version, routing_key, as_of
    )
    request.version, recommender = view.version, view.recommender
    routing = routing_of(view.model, view.version, kind, options, user and str(user), routing_key)
    view.list_id = partial(service.lists.add, view.model.id, routing)
    if options.filter or options.fields:
        spec.filters, spec.fields = read_attributes(
            recommender, options.filter, options.fields, view.attribute
        )
    if options.exclude:
        spec.exclude = split_entries(options.exclude, recommender.items.get)
    is_ranked = isinstance(options, shapes.RankedQuery)
    if isinstance(options, shapes.RankedQuery) and options.explain:
        spec.explain, spec.for_token = True, caller.token is not None
    # The default rule and a token's rule apply to ranked lists, and not to a user's history.
    if options.rules or (is_ranked and (view.model.rules or (caller.token and caller.token.rules))):
        spec.rules = await _rules(request, view, options.rules)
    return view, spec


async def _rules(request: FastRequest, view: RecommenderView, named: str | None) -> Merchandising:
    token = view.principal.token
    bound = token.rules if token else None
    stored = await with_rules(request.service.directory, view.model, bound, named)
    if (rules := choose_rules(stored, named, token)) is None:
        return NO_RULES
    if found := cached(view.recommender, rules):
        return found

    def work() -> Merchandising:
        return compiled(view.recommender, rules, token is not None)

    with suppress(Conflict):
        return await view.loaded.scheduler.run("rules", 0, work, inline_seconds=0)
    # Another process may have added a filter's attribute a moment before the rule.
    await view.activity.catch_up_catalog()
    await view.add_trends(view.live_number)
    return await view.loaded.scheduler.run("rules", 0, work, inline_seconds=0)


async def _answer(
    view: RecommenderView,
    spec: ListSpec,
    kind: object,
    make: Callable[..., Listing],
    *arguments: Any,
) -> tuple[bytes, bytes]:
    def respond() -> bytes:
        source, items, cursor = make(view.recommender, *arguments, spec)
        answer = {"model": view.model.name, "version": view.version, "source": source}
        answer["list"] = view.list_id([x["item"] for x in items])
        text = cursor and write_cursor(view.version or NO_VERSION, view.live_number, cursor)
        return orjson.dumps(answer | {"items": items, "next": text})

    cost = kind, spec.count.bit_length(), spec.explain, bool(spec.rules.diversity)
    return JSON, await view.loaded.scheduler.run(cost, 1, respond)


async def _open_personal(
    request: FastRequest, query: shapes.UserQuery
) -> tuple[RecommenderView, ListSpec, Visitor]:
    kind: ListKind = "buy_again" if query.seen == "only" else "recommendations"
    if isinstance(query, shapes.ListRequest) and query.candidates is not None:
        kind = "candidates"
    view, spec = await _open_view(request, query, kind)
    spec.by_rating, spec.seen = query.order == "rating", query.seen
    if (user := view.user(query.user)) is None:
        return view, spec, Visitor()
    return view, spec, Visitor(user, await view.activity.user_events(user))


async def _for_user(request: FastRequest) -> tuple[bytes, bytes]:
    query = parse_query(shapes.UserQuery, request.query, _REPEATABLE)
    view, spec, visitor = await _open_personal(request, query)
    return await _answer(view, spec, query.order, lists.recommend, visitor)


async def _for_history(request: FastRequest) -> tuple[bytes, bytes]:
    body = parse_body(shapes.ListRequest, request.body)
    if request.query:
        raise Invalid("invalid_request", "This route takes its options in the body, not the URL.")
    view, spec, visitor = await _open_personal(request, body)
    if body.candidates is not None:
        spec.candidates = list(map(str, body.candidates))
        spec.count = body.n if "n" in body.model_fields_set else 1_000
        spec.seen = body.seen if "seen" in body.model_fields_set else "include"
    if body.attributes:
        attributes = plain_attributes(body.attributes)
        view.recommender.engine.check_attributes("user", attributes)
        visitor = visitor._replace(first=[Event("attributes", attributes=attributes)])
    visitor = visitor._replace(last=list(_history_events(view, body.history)))
    kind = (body.order, len(request.body).bit_length())
    return await _answer(view, spec, kind, lists.recommend, visitor)


def _history_events(
    view: RecommenderView, entries: Sequence[shapes.HistoryEntry]
) -> Iterator[Event]:
    for number, entry in enumerate(entries, 1):
        place, name = f"Entry {number} of `history`", entry.event
        try:
            time = None if entry.time is None else read_time(entry.time)
        except ValueError as error:
            raise Invalid("invalid_value", f"{place}, 'time': {error}") from None
        kind = None if name is None else str(name).casefold()
        event = Event(
            "rating", str(entry.item), entry.rating, type=kind, quantity=entry.quantity, time=time
        )
        if entry.rating is not None or kind is not None:
            view.recommender.scale.check_event(event, place)
        yield event


async def _popular(request: FastRequest) -> tuple[bytes, bytes]:
    query = parse_query(shapes.PopularQuery, request.query, _REPEATABLE)
    view, spec = await _open_view(request, query, "trending" if query.days else "popular")
    return await _answer(view, spec, ("popular", query.days is None), lists.popular, query.days)


async def _related(
    kind: ListKind, rank: Callable[..., Scores], request: FastRequest
) -> tuple[bytes, bytes]:
    query = parse_query(shapes.ItemsQuery, request.query, _REPEATABLE)
    view, spec = await _open_view(request, query, kind)
    names, known = list(dict.fromkeys(map(str, query.item))), []
    for name in names:
        with suppress(NotFound):
            known.append(view.item(name))
    # With none known, the first gives the error.
    items = known or [view.item(names[0])]
    return await _answer(view, spec, (rank, len(items).bit_length()), lists.related, rank, items)


async def _history(request: FastRequest) -> tuple[bytes, bytes]:
    query = parse_query(shapes.HistoryQuery, request.query, _REPEATABLE)
    view, spec = await _open_view(request, query, "history")
    user = str(query.user)
    user_events = await view.activity.user_events(user)
    return await _answer(view, spec, "history", lists.history, user, user_events)


# These functions only describe the routes in OpenAPI. The handlers above serve them.
def history(model: Name, query: Annotated[shapes.HistoryQuery, Query()]) -> Any:
    """What a user has rated or chosen, the highest first. `rating` is their own."""


def recommend(model: Name, query: Annotated[shapes.UserQuery, Query()]) -> Any:
    """What a user is likeliest to choose. An unknown user gets `popular`."""


def recommend_for_history(model: Name, body: shapes.ListRequest) -> Any:
    """A list for an anonymous visitor's history, or the order of given candidates."""


def popular(model: Name, query: Annotated[shapes.PopularQuery, Query()]) -> Any:
    """The items that most users liked, or with `days` those that are trending."""


def similar(model: Name, query: Annotated[shapes.ItemsQuery, Query()]) -> Any:
    """Items like the given ones."""


def together(model: Name, query: Annotated[shapes.ItemsQuery, Query()]) -> Any:
    """What is bought together with the given items, such as those of a cart."""


def _route(method: str, path: str, handler: Handler, signature: Any, role: Role) -> FastRoute:
    """Tokens reach the routes of the role `predict`."""
    route = FastRoute(method, f"/v1/models/{{model}}/{path}", role, handler, role == "predict")
    return route.declared(router, signature, response_model=shapes.ItemList)


fast_routes = [
    _route("GET", "recommendations", _for_user, recommend, "predict"),
    _route("POST", "recommendations", _for_history, recommend_for_history, "predict"),
    _route("GET", "popular", _popular, popular, "predict"),
    _route("GET", "similar", partial(_related, "similar", ranking.similar), similar, "predict"),
    _route("GET", "together", partial(_related, "together", ranking.together), together, "predict"),
    _route("GET", "history", _history, history, "engage"),
]
