"""The jobs that train versions, judge them, and score whole tables."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import IO, Any

from fitserve.connection import FilePath
from fitserve.operations.datasets import Data, DatasetId
from fitserve.operations.jobs import Jobs
from fitserve.operations.models import Models, VersionName
from fitserve.results import Dataset, Job, Record, Version, id_of
from fitserve.tables import with_plain_labels

_TRAIN = "POST {family}/{model}/train"


class Learning(Models, Jobs):
    async def train(
        self, /, model: str, data: Data = None, *, family: str = "xgboost", **fields: Any
    ) -> Version:
        """Train a new version, and return it. The first one goes live.

        `fields` are those of a train request, such as `target`, `params` and `promote`. `items` and
        `users` take a table as `data` does, and `read` the options of the upload.
        """
        async with self._train_request(model, data, family, fields) as body:
            job = await self._run(_TRAIN, body, family=family, model=model)
        return await self.version(model, job.version)

    async def start_training(
        self, /, model: str, data: Data = None, *, family: str = "xgboost", **fields: Any
    ) -> Job:
        """As `train`, but return the job at once."""
        async with self._train_request(model, data, family, fields) as body:
            return Job(await self._call_idempotent(_TRAIN, body, family=family, model=model))

    async def diagnose(self, /, model: str, **fields: Any) -> Record:
        """Tell bias from variance, and what to try next. Fields: `version` and `baseline`."""
        return Record((await self._run("POST models/{model}/diagnose", fields, model=model)).result)

    async def evaluate(self, /, model: str, data: Data, **fields: Any) -> Record:
        """The metrics on a table that has the target. Fields: `version`, `weight` and `read`."""
        return Record((await self._run_on("evaluate", model, data, fields)).result)

    async def compare(
        self, /, model: str, data: Data, versions: Sequence[VersionName], **fields: Any
    ) -> Record:
        """Which of two versions is better, on the rows that neither learned from."""
        fields["versions"] = versions
        return Record((await self._run_on("compare", model, data, fields)).result)

    async def score(
        self, /, model: str, data: Data, to: FilePath | IO[bytes], **fields: Any
    ) -> Record:
        """Predict for a table of any size in a job, into a CSV file or a `.parquet` one.

        Fields: `version`, `keep`, `threshold`, `interval` and `read`.
        """
        return await self._save(await self._run_on("score", model, data, _format(to) | fields), to)

    async def write_lists(self, /, model: str, to: FilePath | IO[bytes], **fields: Any) -> Record:
        """Every user's recommendations, into a CSV file or a `.parquet` one."""
        job = await self._run("POST models/{model}/lists", _format(to) | fields, model=model)
        return await self._save(job, to)

    async def log_dataset(self, /, model: str, **fields: Any) -> Dataset:
        """The prediction log with its outcomes, as a dataset."""
        job = await self._run("POST models/{model}/log/dataset", fields, model=model)
        return await self.dataset(job.result["dataset"])

    async def synthesize(self, /, model: str, fonts: DatasetId, **fields: Any) -> Dataset:
        """Draw labelled images of text from a dataset of fonts."""
        body = {"fonts": id_of(fonts)} | fields
        job = await self._run("POST models/{model}/synthesize", body, model=model)
        return await self.dataset(job.result["dataset"])

    @asynccontextmanager
    async def _train_request(
        self, model: str, data: Data, family: str, fields: dict[str, Any]
    ) -> AsyncIterator[dict[str, Any]]:
        body = dict(fields)
        read = body.pop("read", None)
        if (plain := with_plain_labels(data, body.get("target"))) is not None:
            data, body = plain, body if family == "anomaly" else {"task": "classification"} | body
        async with AsyncExitStack() as stack:
            if data is not None:
                stored = self._uploaded(data, model, read, trains=True)
                body["dataset"] = await stack.enter_async_context(stored)
            for name in ("items", "users"):
                # A text is a dataset's id here, as in the request, unless there is such a file.
                table = body.get(name)
                if table is not None and (not isinstance(table, str) or Path(table).is_file()):
                    stored = self._uploaded(table, f"{model}-{name}", None, trains=True)
                    body[name] = await stack.enter_async_context(stored)
            yield body

    async def _run_on(self, kind: str, model: str, data: Data, fields: dict[str, Any]) -> Job:
        async with self._uploaded(data, model, fields.pop("read", None)) as dataset:
            body = fields | {"dataset": dataset}
            return await self._run("POST models/{model}/" + kind, body, model=model)

    async def _save(self, job: Job, to: FilePath | IO[bytes]) -> Record:
        await self.download(job, to)
        await self._discard("DELETE jobs/{id}", job.id)
        return Record({name: x for name, x in job.result.items() if name != "url"})


def _format(to: FilePath | IO[bytes]) -> dict[str, str]:
    is_parquet = isinstance(to, str | Path) and Path(to).suffix == ".parquet"
    return {"format": "parquet" if is_parquet else "csv"}
