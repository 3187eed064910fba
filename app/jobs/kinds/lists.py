"""Write every user's personal list into a file, with a row for each user and rank."""

from collections.abc import Sequence
from functools import partial
from itertools import batched
from typing import NamedTuple

import numpy as np
import polars as pl

from app.db import blobs
from app.jobs.kinds.context import JobContext
from app.jobs.kinds.forked import forked_map
from app.jobs.kinds.score_file import ScoreFile, finish_with_file
from app.jobs.kinds.shapes import ListsRequest
from app.recommend.options import read_attributes
from app.recommend.rules import choose_rules, compiled
from app.recommend.snapshot import read_snapshot
from app.registry.records import find_model
from app.registry.rules import read_rules
from models.arrays import Array
from models.tasks.recommend.events import FeedbackUpdates, UserEvents
from models.tasks.recommend.ids import outdated_users, plain_id
from models.tasks.recommend.lists import ListSpec, Visitor, personal_page
from models.tasks.recommend.recommender import Recommender
from models.tasks.recommend.scores import NO_ITEMS

_BLOCK_USERS, _BLOCK_CELLS = 2_000, 2_000_000
_COLUMNS = ("user", "rank", "item", "score", "source")


class _Lists(NamedTuple):
    #: Per user.
    sizes: Array
    sources: list[str]
    #: Of all the lists, one after another.
    items: Array
    scores: Array


def write_lists(context: JobContext) -> None:
    job, request = context.job, ListsRequest(**context.job.request)
    recommender, updates = read_snapshot(context.database, job.model, job.version)
    spec = _spec(context, request, recommender)
    users = _users(context, request, recommender, updates)
    catalog, run = _catalog(recommender, spec.fields), context.run(0, 0)
    step = min(_BLOCK_USERS, max(_BLOCK_CELLS // (spec.count * catalog.width), 1))
    blocks, rank = (
        list(batched(users, step, strict=False)),
        partial(_rank, recommender, updates, spec),
    )
    with blobs.writing(context.database) as blob:
        file = ScoreFile(blob, request.format)
        for number, lists in enumerate(forked_map(rank, blocks, run.threads)):
            run.report((number + 1) / len(blocks))
            if len(lists.items):
                file.add(_rows(blocks[number], lists, catalog))
        if not file.rows:
            file.add(_rows((), rank(()), catalog))
        finish_with_file(context, file)


def _spec(context: JobContext, request: ListsRequest, recommender: Recommender) -> ListSpec:
    require = partial(recommender.attributes.require, allowed=None)
    filters, fields = read_attributes(recommender, request.filter, request.fields, require)
    spec = ListSpec(request.n, filters, fields=list(dict.fromkeys(fields)), seen=request.seen)
    with context.database.read() as connection:
        stored = read_rules(connection, find_model(connection, context.job.model).id)
    if rules := choose_rules(stored, request.rules):
        spec.rules = compiled(recommender, rules)
    return spec


def _users(
    context: JobContext, request: ListsRequest, recommender: Recommender, updates: FeedbackUpdates
) -> list[str]:
    """An erased user is left out until they have returned."""
    outdated = outdated_users(recommender.state, updates.erasures) if updates.erasures else set()
    known = dict.fromkeys([*(x for x in recommender.users if x not in outdated), *updates.events])
    if request.users is None:
        return list(known)
    asked = dict.fromkeys(map(str, request.users))
    users = [x for x in asked if x in known or plain_id(x) not in updates.erasures]
    if erased := len(asked) - len(users):
        context.warnings.append(f"{erased} erased user(s) were left out.")
    return users


def _catalog(recommender: Recommender, fields: Sequence[str]) -> pl.DataFrame:
    """Whole, so that a column has one type in every block."""
    columns = {"item": pl.Series(recommender.item_ids, dtype=pl.String)}
    for name in fields:
        distinct, codes = recommender.attributes.column(name)
        column, title = pl.Series([distinct[x] for x in codes.tolist()], strict=False), name
        while title in _COLUMNS or title in columns:
            title += "_attribute"
        columns[title] = column.cast(pl.String) if column.dtype == pl.Null else column
    return pl.DataFrame(columns)


def _rank(
    recommender: Recommender, updates: FeedbackUpdates, spec: ListSpec, users: Sequence[str]
) -> _Lists:
    items, scores, sources = [NO_ITEMS], [np.zeros(0, np.float32)], []
    events, erasures = updates.events, updates.erasures
    for user in users:
        stored = UserEvents(events.get(user, ()), erasures.get(plain_id(user)))
        found = personal_page(recommender, Visitor(user, stored), spec)
        items.append(found.page.items)
        scores.append(found.page.scores)
        sources.append(found.scores.source)
    sizes = np.fromiter(map(len, items[1:]), np.int64)
    return _Lists(sizes, sources, np.concatenate(items), np.concatenate(scores))


def _rows(users: Sequence[str], lists: _Lists, catalog: pl.DataFrame) -> pl.DataFrame:
    sizes, sources, items, scores = lists
    owners = np.repeat(np.arange(len(users)), sizes)
    rows = catalog[items].with_columns(
        user=pl.Series(users, dtype=pl.String).gather(owners),
        rank=pl.Series(np.arange(len(owners)) - (sizes.cumsum() - sizes)[owners] + 1),
        score=pl.Series(scores, dtype=pl.Float32),
        source=pl.Series(sources, dtype=pl.String).gather(owners),
    )
    return rows.select(pl.nth([*map(rows.columns.index, _COLUMNS), *range(1, catalog.width)]))
