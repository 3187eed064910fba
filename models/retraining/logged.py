"""The prediction log's labelled rows as an upload."""

import polars as pl

from models.retraining.columns import PREDICTED_AT, Roles
from models.retraining.names import match_names
from models.tables.columns import Column, TypeOptions
from models.tables.table import Table


def logged_table(frame: pl.DataFrame, history: Table, roles: Roles) -> Table:
    """`frame` begins with the log's key, as the result does. Fields that are no column are left."""
    known = {x.name: Column(**x.description()) for x in history.profile.columns}
    names = match_names(frame.columns, list(known))
    key = names.setdefault(frame.columns[0], frame.columns[0])
    names[PREDICTED_AT] = PREDICTED_AT
    frame = frame.select(pl.col(x).alias(names[x]) for x in frame.columns if x in names)
    if roles.time and roles.time not in frame and known[roles.time].type == "datetime":
        frame = frame.with_columns(pl.col(PREDICTED_AT).alias(roles.time))
    needed = {x: known[x] for x in roles.needed if x in frame and x in known}
    types = {name: x.type for name, x in needed.items()} | {key: "category"}
    return Table.infer(frame, TypeOptions(types=types, earlier=needed))
