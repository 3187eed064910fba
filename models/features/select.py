"""Choose the columns that a model learns from, and fit their vocabularies."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

import polars as pl

from models.arrays import Array
from models.errors import InputError, quote
from models.features.ids import FEWEST_IDS
from models.features.params import FeatureParams
from models.tables.cells import TAG_SEPARATOR
from models.tables.columns import Column, ColumnProfile, Input, as_seen, is_named_as_id
from models.tables.dates import zones_among
from models.tables.series import count_values, read_texts
from models.tables.table import Table
from models.tables.times import holds_times

_ROW_COUNTER = re.compile(
    r"(?i)index|idx|row|row[ _]?(?:number|num|no|names?)|unnamed(?:: ?\d+|_\d+)|#|__index_level_0__"
)
#: Things that are numbered, so that the number is a label and no quantity.
_NUMBERED = re.compile(r"(?i)store|shop|branch|site|school|sku")


@dataclass
class Selection:
    #: Every column that rows must bring.
    columns: list[Column] = field(default_factory=list)
    #: Those among them that only feed a transform.
    only_transformed: list[str] = field(default_factory=list)
    #: Column name to reason.
    left_out: dict[str, str] = field(default_factory=dict)


def select_features(
    table: Table,
    features: list[str] | None,
    reserved: Collection[object],
    params: FeatureParams,
    shared_ids: Collection[str] = (),
) -> Selection:
    """Named `features` are all taken. Otherwise every useful column that is not `reserved` is.

    `shared_ids` are the id columns whose values new rows will share.
    """
    selection = Selection()
    if features is not None:
        selection.columns += {x.name: x for x in table.profile.select(features)}.values()
    else:
        offered = [x for x in table.profile.columns if x.name not in reserved]
        for column in offered:
            _consider(column, table, selection, column.name in shared_ids)
        # Callers would have to send them, and each takes a hundred times longer than a row.
        if params.image_base or not selection.columns:
            images = [x for x in offered if x.type == "image" and x.missing < table.profile.rows]
            selection.columns += images
            for column in images:
                del selection.left_out[column.name]
    taken = {column.name for column in selection.columns}
    for column in table.profile.select(x for step in params.transforms for x in step.columns):
        if column.name not in taken:
            taken.add(column.name)
            selection.columns.append(column)
            selection.only_transformed.append(column.name)
    if not selection.columns:
        reasons = "".join(f" {quote(x)}: {why}." for x, why in selection.left_out.items())
        raise InputError(
            "no_features",
            f"No column is left to learn from.{reasons} Name the columns to use in `features`.",
        )
    return selection


def _consider(column: ColumnProfile, table: Table, selection: Selection, is_shared: bool) -> None:
    present = table.profile.rows - column.missing
    if not present:
        selection.left_out[column.name] = "it is empty"
        return
    if column.kind.encoder is None:
        selection.left_out[column.name] = f"it holds {column.type}s"
        return
    if _loses_digits(column, table):
        column = column.model_copy(update={"type": "category"})
    if column.type == "category" or (column.type == "number" and column.whole):
        named_id = is_named_as_id(column)
        counter = _ROW_COUNTER.fullmatch(column.name) is not None
        if named_id or counter or column.type == "category":
            cell_values = table.frame[column.name].drop_nulls()
            distinct = cell_values.n_unique()
            unique = distinct > 0.9 * len(cell_values)
            many = distinct >= FEWEST_IDS
            id_like = (unique and (named_id or counter or many)) or (named_id and many)
            if id_like and not is_shared and not _is_tag_list(cell_values):
                selection.left_out[column.name] = "it looks like an id"
                return
            if named_id:
                column = column.model_copy(update={"type": "category"})
        elif _NUMBERED.fullmatch(column.name) and column.distinct > 2:
            column = column.model_copy(update={"type": "category"})
    selection.columns.append(column)


def _loses_digits(column: ColumnProfile, table: Table) -> bool:
    """Whether these are codes so long that a float would merge some."""
    series = table.frame[column.name]
    if column.type != "number" or not series.dtype.is_integer() or float(column.max or 0) < 2**53:
        return False
    merges = series.cast(pl.Float64).n_unique() < series.n_unique()
    return merges and not holds_times(column, table.numeric(column.name))


def _has_separators(series: pl.Series) -> bool:
    return series.dtype == pl.String and series.str.contains(TAG_SEPARATOR, literal=True).any()


def _is_tag_list(series: pl.Series) -> bool:
    if series.dtype != pl.String:
        return False
    sample = series.drop_nulls().head(5_000)
    listed = sample.str.contains(TAG_SEPARATOR, literal=True)
    if listed.sum() <= 0.05 * len(sample):
        return False
    tags = sample.str.split(TAG_SEPARATOR).explode()
    return tags.n_unique() < 0.7 * len(tags)


def fit_inputs(
    columns: list[Column], table: Table, train: Array, params: FeatureParams
) -> list[Input]:
    """Vocabularies come from the rows at the positions `train` alone."""
    specs = []
    for column in columns:
        spec = Input(**column.description(), tokenizer=2 if column.type == "text" else 1)
        spec.may_be_missing = column.kind.cell is bytes and isinstance(params, FeatureParams)
        if column.type == "datetime":
            spec.local_clock, spec.zones = True, zones_among(table.frame[column.name], column)
        if column.type in ("category", "text"):
            series = table.frame[column.name].gather(train)
            if _has_separators(series) and _is_tag_list(read_texts(series, column)):
                spec.type, spec.separator = "text", TAG_SEPARATOR
            elif column.type == "category":
                commonest = count_values(series, column)[: params.max_categories]
                # Of spellings that look the same the commonest stays, and the others find it.
                spec.categories = sorted({as_seen(x): x for x in commonest["value"][::-1]}.values())
        specs.append(spec)
    return specs
