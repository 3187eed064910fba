"""Train in this process, with no service."""

import numpy as np
import orjson
import polars as pl

from models import artifact
from models.catalog import FAMILIES, load_predictor
from models.parsing import to_json
from models.run import Run
from models.tables.table import Table, frame_of
from models.tasks.base import PredictOptions
from models.training import driver
from models.training.data import TrainingSpec
from models.training.split import Holdout


def table_of(rows):
    return Table.infer(frame_of(rows, list(rows[0]), list(rows[0])))


def columns(**values):
    """A table from arrays."""
    return Table.infer(pl.DataFrame({name: np.asarray(x) for name, x in values.items()}))


def days(offsets, start="2024-01-01"):
    return (np.datetime64(start) + np.asarray(offsets)).astype(str)


def evaluate(trained, table):
    state = trained.artifact.state
    evaluator = FAMILIES[state["family"]].task(state["task"]).evaluator()
    return evaluator.evaluate(load_predictor(state), trained.artifact.archive, table)


def outputs(trained, table):
    predictor = load_predictor(trained.artifact.state)
    return predictor.outputs(predictor.inputs.read_columns(table.frame))


def spec_of(family, table, **fields):
    request = FAMILIES[family].request(dataset="-", **fields)
    task = request.resolve({"dataset": table.profile}, None)
    return TrainingSpec(FAMILIES[family], task, request, {"dataset": table})


def train(family, table, splitter=Holdout, executor=driver.local, **fields):
    spec = spec_of(family, table, **fields)
    return driver.train(spec, splitter(spec.request.split, spec.request.seed), executor, Run())


class InProcess:
    """`upload`, `train` and `predict` as a `Client` has them, with no job to pay for."""

    def __init__(self):
        self._tables, self._predictors = [], {}

    def upload(self, rows):
        self._tables.append(table_of(rows))
        return {"id": len(self._tables) - 1}

    def train(self, family, model, rows=None, dataset=None, **fields):
        trained = train(family, table_of(rows) if rows else self._tables[dataset], **fields)
        stored = artifact.pack(trained.artifact.state)
        self._predictors[model] = load_predictor(artifact.unpack(stored))
        return trained.report.model_dump(mode="json") | {"model": model}

    def predict(self, model, rows):
        predictor = self._predictors[model]
        read = predictor.inputs.read_json(orjson.dumps({"rows": rows}), len(rows))
        answer = predictor.predict(read, PredictOptions()) | {"warnings": read.warnings}
        return orjson.loads(to_json(answer))
