"""The work of the two fastest peers: msgspec reads the rows, and daal4py runs the trees."""

from itertools import chain

import msgspec
import numpy as np
import xgboost
from daal4py.mb import convert_model

booster = xgboost.Booster(model_file="model.json")
model, width = convert_model(booster), booster.num_features()
Row = msgspec.defstruct("Row", [(f"f{i}", float) for i in range(width)], gc=False)
decode = msgspec.json.Decoder(msgspec.defstruct("Body", [("rows", list[Row])])).decode


def read(body):
    rows = decode(body).rows
    cells = chain.from_iterable(map(msgspec.structs.astuple, rows))
    return np.fromiter(cells, np.float32, len(rows) * width).reshape(-1, width)


def write(probabilities):
    return msgspec.json.encode({"probabilities": probabilities.tolist()})
