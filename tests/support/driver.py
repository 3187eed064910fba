"""Train in this process, with no service."""

import numpy as np
import polars as pl

from models.catalog import FAMILIES, load_predictor
from models.run import Run
from models.tables.table import Table, frame_of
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
