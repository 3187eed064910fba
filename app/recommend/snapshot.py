"""A recommender as an API process would serve it now, for a job."""

import asyncio
from typing import cast

from app.db.database import Database
from app.names import LIVE
from app.recommend.log import read_updates
from app.recommend.trends import LogPosition, Trends
from app.recommend.window import Window
from app.registry.records import find_launch, find_model, find_version, read_state
from models.catalog import load_predictor
from models.tasks.recommend.empty import empty_recommender
from models.tasks.recommend.events import FeedbackUpdates
from models.tasks.recommend.recommender import Recommender


def read_snapshot(
    database: Database, name: str, version: int | None
) -> tuple[Recommender, FeedbackUpdates]:
    """None is for a model that had no version when the job was submitted."""
    with database.read() as connection:
        model = find_model(connection, name)
        launch = find_launch(connection, model.id)
        blob_id = (launch or find_version(connection, model, version or LIVE)).blob_id
    state = read_state(database, blob_id)
    updates = read_updates(database, name)
    loaded = empty_recommender(state) if launch else cast(Recommender, load_predictor(state))
    recommender = loaded.with_catalog(updates.items)
    if (after := recommender.feedback_number) is not None and updates.number > after:
        trends = Trends(database, Window(model.id, name, recommender.scale, after), recommender)
        # A new window holds nothing that an erasure could outdate.
        live = trends.as_of(LogPosition(updates.number, 0), updates.number)
        recommender = asyncio.run(live).recommender
    return recommender, updates
