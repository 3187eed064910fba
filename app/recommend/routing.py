"""What a list's id records of its request."""

from app.names import NO_VERSION
from app.recommend import shapes
from app.recommend.list_counts import Routing
from app.serving.directory import ModelEntry
from models.tasks.recommend.kinds import ListKind


def routing_of(
    model: ModelEntry,
    version: int | None,
    kind: ListKind,
    options: shapes.ListOptions,
    user: str | None,
    key: bytes | None,
) -> Routing:
    move, alias = 0, str(options.version)
    # No version chooses a history, so it says nothing about a canary.
    if alias in model.canaries and kind != "history":
        # A cursor keeps its version, which may be from before the split.
        is_routed = not (options.cursor and key) or model.route(alias, key).number == version
        move = model.canaries[alias][2] if is_routed else 0
    topic = (
        options.filter,
        options.rules,
        options.item if isinstance(options, shapes.ItemsQuery) else None,
    )
    return Routing(version or NO_VERSION, kind, move, key, user, not options.cursor, topic)
