"""The two clients. They differ only in how they wait."""

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate, Self

from fitserve.connection import Connection
from fitserve.operations.datasets import Datasets
from fitserve.operations.jobs import Jobs
from fitserve.operations.keys import Keys
from fitserve.operations.learning import Learning
from fitserve.operations.models import Models
from fitserve.operations.monitoring import Monitoring
from fitserve.operations.predicting import Predicting
from fitserve.operations.recommending import Recommending
from fitserve.transport import AsyncioTransport, BlockingTransport, Transport


class AsyncClient(Learning, Predicting, Monitoring, Recommending, Keys):
    """For asyncio. It has the methods of `Client`, to be awaited."""

    _transport_type: Callable[..., Transport] = AsyncioTransport

    async def close(self) -> None:
        await self._transport.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class _NeverSuspending(AsyncClient):
    _transport_type = BlockingTransport


def _blocking[**Arguments, Result](
    operation: Callable[Concatenate[Any, Arguments], Coroutine[Any, Any, Result]],
) -> Callable[Concatenate[Client, Arguments], Result]:
    """Make a coroutine a plain method. `BlockingTransport` never suspends, so one step ends it."""

    @wraps(operation)
    def run(client: Client, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            operation(client._operations, *args, **kwargs).send(None)
        except StopIteration as end:
            result: Result = end.value
            return result
        raise RuntimeError(f"{operation.__name__} waits for an event loop.")

    return run


class Client:
    """A client of a running service. Threads may share it."""

    def __init__(self, url: str | None = None, key: str | None = None, **options: Any) -> None:
        self._operations = _NeverSuspending(url, key, **options)
        self.url = self._operations.url

    __init__.__doc__ = Connection.__init__.__doc__

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    close = _blocking(AsyncClient.close)

    upload = _blocking(Datasets.upload)
    preview = _blocking(Datasets.preview)
    register = _blocking(Datasets.register)
    datasets = _blocking(Datasets.datasets)
    dataset = _blocking(Datasets.dataset)
    rows = _blocking(Datasets.rows)
    preview_augmentation = _blocking(Datasets.preview_augmentation)
    delete_dataset = _blocking(Datasets.delete_dataset)

    jobs = _blocking(Jobs.jobs)
    job = _blocking(Jobs.job)
    wait = _blocking(Jobs.wait)
    cancel = _blocking(Jobs.cancel)
    download = _blocking(Jobs.download)
    delete_job = _blocking(Jobs.delete_job)

    train = _blocking(Learning.train)
    start_training = _blocking(Learning.start_training)
    diagnose = _blocking(Learning.diagnose)
    evaluate = _blocking(Learning.evaluate)
    compare = _blocking(Learning.compare)
    score = _blocking(Learning.score)
    write_lists = _blocking(Learning.write_lists)
    log_dataset = _blocking(Learning.log_dataset)
    synthesize = _blocking(Learning.synthesize)

    predict = _blocking(Predicting.predict)

    models = _blocking(Models.models)
    model = _blocking(Models.model)
    update_model = _blocking(Models.update_model)
    delete_model = _blocking(Models.delete_model)
    schema = _blocking(Models.schema)
    versions = _blocking(Models.versions)
    version = _blocking(Models.version)
    delete_version = _blocking(Models.delete_version)
    export_version = _blocking(Models.export_version)
    export_onnx = _blocking(Models.export_onnx)
    import_version = _blocking(Models.import_version)
    promote = _blocking(Models.promote)
    rollback = _blocking(Models.rollback)
    rollback_target = _blocking(Models.rollback_target)
    alias_history = _blocking(Models.alias_history)
    delete_alias = _blocking(Models.delete_alias)

    add_outcomes = _blocking(Monitoring.add_outcomes)
    performance = _blocking(Monitoring.performance)
    drift = _blocking(Monitoring.drift)
    log = _blocking(Monitoring.log)
    delete_log = _blocking(Monitoring.delete_log)
    alerts = _blocking(Monitoring.alerts)
    set_schedule = _blocking(Monitoring.set_schedule)
    schedule = _blocking(Monitoring.schedule)
    accept_upload = _blocking(Monitoring.accept_upload)
    delete_schedule = _blocking(Monitoring.delete_schedule)

    create_recommender = _blocking(Recommending.create_recommender)
    recommend = _blocking(Recommending.recommend)
    popular = _blocking(Recommending.popular)
    similar = _blocking(Recommending.similar)
    together = _blocking(Recommending.together)
    history = _blocking(Recommending.history)
    add_feedback = _blocking(Recommending.add_feedback)
    feedback = _blocking(Recommending.feedback)
    undo_feedback = _blocking(Recommending.undo_feedback)
    update_items = _blocking(Recommending.update_items)
    update_users = _blocking(Recommending.update_users)
    item = _blocking(Recommending.item)
    erase_user = _blocking(Recommending.erase_user)
    create_token = _blocking(Recommending.create_token)
    rules = _blocking(Recommending.rules)
    rule = _blocking(Recommending.rule)
    set_rule = _blocking(Recommending.set_rule)
    delete_rule = _blocking(Recommending.delete_rule)

    session = _blocking(Keys.session)
    keys = _blocking(Keys.keys)
    create_key = _blocking(Keys.create_key)
    set_quota = _blocking(Keys.set_quota)
    revoke_key = _blocking(Keys.revoke_key)
