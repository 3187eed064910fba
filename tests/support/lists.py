"""A recommender with its feedback, trained and served in this process."""

import time

import numpy as np

from models import artifact
from models.catalog import FAMILIES, load_predictor
from models.run import Run
from models.tables.table import Table
from models.tasks.recommend import lists, ranking
from models.tasks.recommend.events import (
    Event,
    FeedbackUpdates,
    LiveChoices,
    NetFeedback,
    UserEvents,
)
from models.tasks.recommend.lists import ListSpec, Visitor
from models.training import driver
from models.training.data import TrainingSpec
from models.training.split import Holdout
from tests.support.driver import table_of


def spec_of(log, family="collaborative", items=None, updates=None, **fields):
    """`log` and `items` are tables or lists of rows."""
    given = {name: x for name, x in (("dataset", log), ("items", items)) if x is not None}
    tables = {name: x if isinstance(x, Table) else table_of(x) for name, x in given.items()}
    request = FAMILIES[family].request(**dict.fromkeys(tables, "-"), **fields)
    task = request.resolve({name: x.profile for name, x in tables.items()}, None)
    updates = updates or FeedbackUpdates(uploaded_at=time.time())
    return TrainingSpec(FAMILIES[family], task, request, tables, updates)


def ids(listing):
    return [entry["item"] for entry in listing.items]


class Lists:
    def __init__(self):
        self.events = {}

    def train(self, log, uploaded_at=None, **fields):
        """Without cross-validation, which takes the most time on a small log."""
        updates = FeedbackUpdates(self.events, uploaded_at=uploaded_at or time.time())
        spec = spec_of(log, updates=updates, **{"split": {"folds": 0}} | fields)
        splitter = Holdout(spec.request.split, spec.request.seed)
        self.trained = driver.train(spec, splitter, driver.local, Run())
        self.report = self.trained.report.model_dump(mode="json")
        stored = artifact.unpack(artifact.pack(self.trained.artifact.state))
        self.recommender = self._version = load_predictor(stored)
        return self

    def copy(self):
        """The same version without feedback."""
        fresh = Lists()
        fresh.__dict__ |= self.__dict__ | {"events": {}, "recommender": self._version}
        return fresh

    def tell(self, user, item, value=None, kind="rating", **fields):
        event = Event(kind, item, value, **{"received": time.time()} | fields)
        self.events.setdefault(str(user), []).append(event)

    def patch(self, **attributes):
        self.recommender = self.recommender.with_catalog(attributes)

    def follow(self):
        """Let trends count the feedback."""
        sent = [x for events in self.events.values() for x in NetFeedback.of(events).events]
        known = self.recommender.items
        self.patch(**{x.item: {} for x in sent if x.item not in known})
        choices = LiveChoices(
            self.recommender.numbers([x.item for x in sent]),
            np.array([self.recommender.scale.interest(x) for x in sent], np.float32),
            np.array([x.time or x.received for x in sent]),
        )
        self.recommender = self.recommender.with_live(choices)

    def _stored(self, user):
        return UserEvents(self.events.get(str(user), ()))

    def amounts(self, user):
        """The user's rating or net amount of each item."""
        profile, _ = self.recommender.user_profile(str(user), self._stored(user))
        names = [self.recommender.item_ids[x] for x in profile.items]
        return dict(zip(names, profile.values.tolist(), strict=True))

    def personal(self, user, n=10, **options):
        visitor = Visitor(str(user), self._stored(user))
        return lists.recommend(self.recommender, visitor, ListSpec(n, **options))

    def popular(self, days=None, n=10, **options):
        return lists.popular(self.recommender, days, ListSpec(n, **options))

    def similar(self, *items, n=10, **options):
        return self._related(ranking.similar, items, ListSpec(n, **options))

    def together(self, *items, n=10, **options):
        return self._related(ranking.together, items, ListSpec(n, **options))

    def _related(self, rank, items, spec):
        return lists.related(self.recommender, rank, self.recommender.numbers(items).tolist(), spec)
