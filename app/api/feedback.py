"""Feedback, the catalog, tokens and erasure."""

import time
from asyncio import to_thread
from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Annotated, Any

from fastapi import Depends, Header, Query, Response
from fastapi.responses import StreamingResponse

from app.access import tokens
from app.access.principal import Token
from app.access.tokens import NewToken
from app.api.files import attachment_headers
from app.db.paging import Page
from app.errors import NotFound
from app.http.fast import JSON, FastRequest, FastRoute, parse_body
from app.http.guard import Caller, CurrentService, needs, new_router
from app.isolation.caps import STORED_BYTES
from app.isolation.parser import call_with_database
from app.names import LIVE, Name
from app.recommend import export, log, rows, shapes
from app.recommend.credits import find_credits
from app.recommend.duplicates import Batch, RequestKey, SentEvent
from app.recommend.rules import with_rules
from app.recommend.view import RecommenderView
from app.service import Service
from models.features.row_reader import check_row_count
from models.parsing import to_json
from models.tasks.recommend.events import Event
from models.tasks.recommend.visibility import HIDDEN

router = new_router("recommendations", "/v1/models/{model}")
_CSV = "text/csv"


async def _live_view(service: CurrentService, caller: Caller, model: Name) -> RecommenderView:
    # By its number, so that no canary decides what is valid.
    live = (await service.recommenders.find(model)).versions[LIVE]
    return await RecommenderView.begin(
        service.recommenders, caller, model, str(live.number), with_trends=False
    )


LiveView = Annotated[RecommenderView, Depends(_live_view)]


async def _store(
    service: Service,
    view: RecommenderView,
    events: Sequence[SentEvent],
    key: RequestKey | None = None,
) -> list[SentEvent]:
    """Returns the events that were not duplicates."""
    if token := view.principal.token:
        limit = service.settings.token_feedback_per_minute
        service.rates.spend(limit, f"{token.model_id}/{token.user}", len(events))
    return await view.activity.record(Batch(events, key))


async def _add_feedback(request: FastRequest) -> tuple[bytes, bytes]:
    view = await _live_view(request.service, request.principal, request.model)
    given = parse_body(shapes.FeedbackRequest, request.body).rows
    check_row_count(len(given), request.service.settings.max_predict_rows)

    def read() -> tuple[list[SentEvent], list[str]]:
        ids, scale = request.service.lists.ids, view.recommender.scale
        return find_credits(ids, view.model.id, scale, rows.read_feedback(view, given))

    try:
        events, warnings = await view.loaded.scheduler.run("feedback", len(given), read)
    except NotFound:
        # A token's list may have had an item that only events have named.
        await view.add_trends()
        events, warnings = await view.loaded.scheduler.run("feedback", len(given), read)
    header = request.headers.get(b"idempotency-key")
    key = RequestKey.of(header, request.principal, given) if header else None
    stored = await _store(request.service, view, events, key)
    duplicates = len(given) - len({sent.row for sent in stored})
    return JSON, to_json({"accepted": len(given), "duplicates": duplicates, "warnings": warnings})


# Only describes the route in OpenAPI. `_add_feedback` serves it.
def add_feedback(
    model: Name,
    body: shapes.FeedbackRequest,
    idempotency_key: Annotated[str | None, Header(description="A repeat counts once.")] = None,
) -> Any:
    """Stored before the answer. It changes the next list, and joins the next training."""


_route = FastRoute("POST", f"{router.prefix}/feedback", "engage", _add_feedback, takes_tokens=True)
fast_routes = [_route.declared(router, add_feedback, response_model=shapes.AcceptedFeedback)]


@router.get(
    "/feedback",
    response_model=Page[shapes.ExportedEvent],
    responses={200: {"content": {_CSV: {"schema": {"type": "string"}}}}},
    openapi_extra=needs("train"),
)
async def export_feedback(
    service: CurrentService, model: Name, query: Annotated[shapes.ExportQuery, Query()]
) -> Response:
    """The stored events, oldest first, but for those that were taken back."""
    source = service.database, (await service.recommenders.find(model)).id, query
    if query.format == "json":
        items, last = await to_thread(export.read_page, *source, query.position, query.limit)
        return Response(
            to_json({"items": items, "next": last and str(last)}), media_type=JSON.decode()
        )
    parts = export.csv_parts(*source)
    # Read before the answer begins, so that a failure still has a status.
    first = await to_thread(lambda: next(parts))
    headers = attachment_headers(f"{model}-feedback.csv")
    return StreamingResponse(chain([first], parts), 200, headers, _CSV)


@router.delete("/feedback", status_code=204, openapi_extra=needs("engage", tokens=True))
async def undo_feedback(
    service: CurrentService, view: LiveView, query: Annotated[shapes.UndoQuery, Query()]
) -> None:
    """Take back all that a user has done with an item so far, uploaded rows too."""
    user = rows.acting_user(view, query.user, "The URL")
    await _store(service, view, [SentEvent(user, Event("retract", str(query.item)))])


@router.patch("/items", openapi_extra=needs("engage"))
async def update_items(
    service: CurrentService, view: LiveView, body: shapes.PatchRequest
) -> shapes.Accepted:
    """Add items, set attributes, or hide an item with `"hidden": true`."""
    check_row_count(len(body.rows), service.settings.max_predict_rows)
    patches = await to_thread(rows.read_patches, view, body.rows, "item")
    await to_thread(log.patch_items, service.database, view.model.id, patches)
    await view.activity.catch_up_catalog()
    return shapes.Accepted(accepted=len(body.rows))


@router.get("/items/{item:path}", openapi_extra=needs("engage"))
async def get_item(view: LiveView, item: shapes.Id) -> shapes.Item:
    await view.add_trends()
    number = view.item(str(item))
    attributes = view.recommender.attributes.record(number)
    attributes.pop(HIDDEN, None)
    hidden = not view.recommender.visible()[number]
    return shapes.Item(item=str(item), hidden=hidden, attributes=attributes)


@router.patch("/users", openapi_extra=needs("engage"))
async def update_users(
    service: CurrentService, view: LiveView, body: shapes.PatchRequest
) -> shapes.Accepted:
    """Add users or set their attributes, for `content` versions trained with a table of users."""
    check_row_count(len(body.rows), service.settings.max_predict_rows)
    patches = await to_thread(rows.read_patches, view, body.rows, "user")
    events = [SentEvent(user, Event("attributes", attributes=x)) for user, x in patches.items()]
    await _store(service, view, events)
    return shapes.Accepted(accepted=len(body.rows))


@router.delete("/users/{user:path}", openapi_extra=needs("admin"))
async def erase_user(
    service: CurrentService, caller: Caller, model: Name, user: shapes.Id
) -> shapes.Erasure:
    """Delete a user's feedback and hide their rows, in every model that the key reaches."""
    await service.recommenders.find(model)
    # It reads every dataset and version that may hold the user. It queues under a name of its own,
    # so that the key's uploads do not delay it.
    work = partial(call_with_database, "app.recommend.erasure:erase", caller, model, str(user))
    answer: shapes.Erasure = await service.uploads.run(
        work, STORED_BYTES, f"{caller.key_id} erasing"
    )
    await service.recommenders.refresh()
    return answer


@router.post("/tokens", openapi_extra=needs("engage"))
async def mint_token(
    service: CurrentService, caller: Caller, model: Name, body: shapes.TokenRequest
) -> NewToken:
    """A token for a browser: one user's lists and feedback, or with no user only shared lists."""
    entry = await service.recommenders.find(model)
    activity = await service.recommenders.activity(entry)
    await activity.catch_up()
    user = None if body.user is None else str(body.user)
    await with_rules(service.directory, entry, body.rules)
    token = Token(entry.id, user, activity.number, time.time() + body.ttl_seconds, body.rules)
    return tokens.mint(service.directory.token_secret, caller, model, token)
