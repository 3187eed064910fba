"""Train in this process, with no service."""

from models.catalog import FAMILIES
from models.run import Run
from models.tables.table import Table, frame_of
from models.training import driver
from models.training.data import TrainingSpec
from models.training.split import Holdout


def table_of(rows):
    return Table.infer(frame_of(rows, list(rows[0]), list(rows[0])))


def spec_of(family, table, **fields):
    request = FAMILIES[family].request(dataset="-", **fields)
    task = request.resolve({"dataset": table.profile}, None)
    return TrainingSpec(FAMILIES[family], task, request, {"dataset": table})


def train(family, table, splitter=Holdout, executor=driver.local, **fields):
    spec = spec_of(family, table, **fields)
    return driver.train(spec, splitter(spec.request.split, spec.request.seed), executor, Run())
