"""The window of live events against a plain loop over the stored ones, and the trends on it."""

import asyncio
import random
import threading
import time
from collections import defaultdict
from types import SimpleNamespace

import pytest
import sqlalchemy as sa

from app.db import schema
from app.db.database import Database, new_id
from app.recommend import log, trends
from app.recommend.activity import Activity
from app.recommend.duplicates import Batch, SentEvent
from app.recommend.trends import LogPosition, Trends
from app.recommend.window import Window
from app.serving.cache import LoadedVersion
from app.settings import Settings
from models.tasks.recommend import numbering
from models.tasks.recommend.events import Event
from models.tasks.recommend.scale import Scale

SCALE = Scale(kind="ratings", low=1, high=5, relevant_from=4)


class Log:
    def __init__(self, folder):
        self.database, self.position = Database(Settings(data_dir=folder)), LogPosition(0, 0)
        sa.event.listen(
            self.database.engine, "connect", lambda x, _: x.execute("PRAGMA synchronous=OFF")
        )
        schema.metadata.create_all(self.database.engine)
        self.database.execute(schema.models.insert().values(id="m", name="m", task="any"))

    def add(self, *events):
        batch = Batch([SentEvent(*x) for x in events])
        numbers, _ = log.add_events(self.database, "m", [batch])
        self.position = self.position._replace(number=numbers[-1])

    def erase(self, user):
        fields = {"model": "m", "user": user, "reach": None, "row_hashes": None}
        with self.database.write() as connection:
            erasure = log.ErasureRecord(id=new_id(), created_at=schema.now(), **fields)
            log.add_erasure(connection, erasure)
        self.position = LogPosition(*[self.position.number + 1] * 2)

    def window(self, after=0, **size):
        return Window("m", "m", SCALE, after, **size)


@pytest.fixture
def stored(tmp_path):
    yield (stored := Log(tmp_path))
    stored.database.engine.dispose()


def any_event(draw):
    user, item = draw.choice(["1", "1.0", "2", "3", "4"]), draw.choice("abc")
    when = draw.choice([None, 1e9, 1e9 + 1, time.time() + 999])
    kinds = [
        Event("rating", item, draw.choice([1.0, 4.0, 5.0]), time=when),
        Event("rating", item, type="view", time=when),
        Event("rating", item, type="purchase", quantity=draw.choice([None, 2, 3]), time=when),
        Event("rating", item, type="purchase", quantity=draw.choice([-1, -2])),
        Event("rating", item, type="refund"),
        Event(draw.choice(["undo", "retract", "dismiss"]), item),
        Event("attributes", attributes={"age": 1}),
    ]
    return user, draw.choices(kinds, [2, 2, 4, 2, 1, 1, 1])[0]


def expected(stored, after, number, size):
    numbers = schema.feedback.c.number
    with stored.database.read() as connection:
        events = log.numbered_events(connection, numbers > after, numbers <= number)
        events = [x for x in events if x[2].kind != "attributes"][-size:]
    choices, owned = defaultdict(list), defaultdict(int)
    for at, user, x in events:
        pair, is_return = (user, x.item), (x.quantity or 0) < 0 or x.type == "refund"
        owned[pair] += x.quantity or {"purchase": 1, "refund": -1}.get(x.type, 0)
        if x.kind in ("undo", "retract") or (is_return and owned[pair] <= 0):
            choices[pair], owned[pair] = [], 0
        elif weight := SCALE.interest(x):
            choices[pair].append((min(x.time or x.received, x.received), at, weight))
    left = sorted(
        (max(x[0] for x in chosen), chosen[0][1], item, max(x[2] for x in chosen))
        for (_, item), chosen in choices.items()
        if chosen
    )
    return [(item, pytest.approx(weight), when) for when, _, item, weight in left]


def found(stored, window, number):
    window.catch_up(stored.database, *stored.position)
    (codes, weights, times), _ = window.choices(number)
    names = list(window.items)
    return [(names[x], y, z) for x, y, z in zip(codes, weights, times, strict=True)]


@pytest.mark.parametrize("seed", range(3))
def test_a_running_window_and_a_new_one_agree_with_the_stored_events(stored, seed):
    draw, after, size = random.Random(seed), 3 * seed, 40
    running = stored.window(after, size=size)
    for _ in range(50):
        earlier, count = stored.position.number, draw.choice([1, 2, 5, 9, 70])
        stored.add(*(any_event(draw) for _ in range(count)))
        if is_erased := draw.random() < 0.2:
            stored.erase(draw.choice("123"))
            stored.add(any_event(draw))
        number = stored.position.number
        wanted = expected(stored, after, number, size)
        assert found(stored, running, number) == wanted
        assert found(stored, new := stored.window(after, size=size), number) == wanted
        if count <= size // 4 and not is_erased:
            assert found(stored, new, earlier) == expected(stored, after, earlier, size)


class Shelf:
    """As much of a recommender as trends need."""

    scale, feedback_number = SCALE, 0

    def __init__(self, item_ids, chosen=()):
        self.item_ids, self.chosen = item_ids, chosen
        self.items = {x: i for i, x in enumerate(item_ids)}

    def with_catalog(self, patches):
        return Shelf([*self.item_ids, *patches])

    def with_live(self, choices):
        return Shelf(self.item_ids, [self.item_ids[x] for x in choices.items])


def test_new_items_have_the_same_numbers_however_the_events_were_read(stored):
    async def check():
        draw, base = random.Random(0), Shelf(["a"])
        running, given = Trends(stored.database, stored.window(), base), {}
        for _ in range(40):
            stored.add(any_event(draw), any_event(draw))
            live = await running.latest(stored.position)
            wanted = [x[0] for x in expected(stored, 0, stored.position.number, 999)]
            assert list(live.recommender.chosen) == wanted
            assert set(live.recommender.item_ids) == {"a", *wanted}
            given[live.number] = vars(live.recommender)
        restarted = Trends(stored.database, stored.window(), base)
        for number in draw.sample(sorted(given), len(given)):
            live = await restarted.as_of(stored.position, number)
            assert vars(live.recommender) == given[number]

    asyncio.run(check())


def test_slow_updates_are_spaced_out_and_no_list_waits_for_them(stored, monkeypatch):
    clock = {"now": 1000.0, "work": 0.0}
    monkeypatch.setattr(trends, "monotonic", lambda: clock["now"])
    monkeypatch.setattr(trends, "thread_time", lambda: clock["work"])

    class Slow(Shelf):
        def with_catalog(self, patches):
            return self

        def with_live(self, choices):
            clock["work"] += 0.05
            return super().with_live(choices)

    async def check():
        followed = Trends(stored.database, stored.window(), Slow(["a"]))

        async def number_served():
            return (await followed.latest(stored.position)).number

        async def after_a_poll():
            followed.keep_up(stored.position)
            await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
            return await number_served()

        for number in range(1, 5):
            stored.add(("u", Event("rating", "a", 5)))
            # Three measurements show that it is slow.
            assert await number_served() == min(number, 3)
        clock["now"] += 0.4
        assert await after_a_poll() == 3
        clock["now"] += 0.2
        assert await number_served() == 3
        assert await after_a_poll() == 4
        stored.add(("u", Event("rating", "a", 5)))
        clock["now"] += 3600
        assert await number_served() == 5

    asyncio.run(check())


@pytest.mark.parametrize("slow_step", ["with_catalog", "with_live"])
def test_no_list_waits_while_a_patch_is_applied(stored, monkeypatch, slow_step):
    begun, may_end, step = threading.Event(), threading.Event(), getattr(Shelf, slow_step)

    def slowly(shelf, given):
        if "c" in (result := step(shelf, given)).items:
            begun.set()
            assert may_end.wait(10)
        return result

    async def check():
        activity = Activity(stored.database, SimpleNamespace(id="m", name="m"))
        used, unused = (LoadedVersion(Shelf(["a"]), 0, None) for _ in range(2))

        async def listed(loaded):
            return (await activity.with_trends(loaded))[0].item_ids

        stored.add(("u", Event("rating", "chosen", 5)))
        log.patch_items(stored.database, "m", {"b": {}})
        await activity.catch_up()
        assert await listed(used) == ["a", "b", "chosen"]
        monkeypatch.setattr(Shelf, slow_step, slowly)
        log.patch_items(stored.database, "m", {"c": {}})
        patching = asyncio.create_task(activity.catch_up_catalog())
        assert await asyncio.to_thread(begun.wait, 10)
        assert await asyncio.wait_for(listed(used), 0.9) == ["a", "b", "chosen"]
        may_end.set()
        await patching
        assert await listed(used) == await listed(unused) == ["a", "b", "c", "chosen"]

    asyncio.run(check())


def test_a_large_catalog_shares_its_ids_with_one_that_has_more(monkeypatch):
    monkeypatch.setattr(numbering, "_FEW", 2)
    steps = [(first := list("abc"), {x: i for i, x in enumerate(first)})]
    for name in "defg":
        steps.append(numbering.extended(*steps[-1], [name]))
    for size, (ids, numbers) in enumerate(steps, 3):
        assert [ids[numbers[x]] for x in numbers] == list(ids) == list("abcdefg"[:size])
        assert (len(ids), len(numbers), numbers.get("h")) == (size, size, None)
    assert steps[2][1].shared is steps[0][1]
    assert steps[4][1].shared is steps[3][1]
