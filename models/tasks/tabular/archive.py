"""What a table version keeps for later jobs, and which rows it has seen."""

from typing import NotRequired, TypedDict, cast

import numpy as np

from models.arrays import Array, State
from models.artifact import Artifact
from models.errors import InputError, quote_all
from models.features.inputs import Inputs
from models.tables.columns import Names
from models.tables.table import Table
from models.tasks.fingerprints import fingerprint_rows
from models.tasks.tabular.duplicates import find_seen
from models.tasks.tabular.predictor import HEADS
from models.tasks.tabular.spelling import with_remedy


class TableArchive(TypedDict):
    #: Of the rows that were learned from, sorted.
    fingerprints: Array
    naive: Array | None
    weights: State
    #: The rest are new in format 2. These are of the rows that settings were only chosen on.
    tuned_on: NotRequired[Array]
    repeats_are_common: NotRequired[bool]
    #: The column of the split's groups or times.
    group: NotRequired[str | None]
    time: NotRequired[str | None]
    #: The column of the rows' weights.
    weight: NotRequired[str | None]


def seen_rows(archive: TableArchive, fingerprints: Array, or_tuned_on: bool) -> Array:
    known = archive["fingerprints"]
    if or_tuned_on and "tuned_on" in archive:
        known = np.sort(np.append(known, archive["tuned_on"]))
    return find_seen(fingerprints, known, archive.get("repeats_are_common", False))


def seen_by_live(version: Artifact, task: str, table: Table) -> Array:
    """Which rows the live version was fitted or tuned on. Refuses one that cannot be compared."""
    if version.state["task"] != task:
        detail = 'The live version has another task. Set `"promote": true` and `"force": true`.'
        raise InputError("nothing_to_compare", detail)
    head = HEADS[task](version.state["head"])
    columns = Inputs.load(version.state["inputs"]).specs
    names = Names(table.frame.columns)
    if absent := [spec.name for spec in columns if names.find(spec.name) is None]:
        detail = f"The live version needs {quote_all(absent)}, so the two cannot be compared."
        raise InputError("missing_feature", detail)
    try:
        head.check_labels(table)
    except InputError as error:
        remedy = (
            "Train on labels as the live version writes them, or replace it with "
            '`"promote": true` and `"force": true`.'
        )
        raise with_remedy(error, remedy) from None
    fingerprints = fingerprint_rows(table, columns, head.targets(table))
    return seen_rows(cast(TableArchive, version.archive), fingerprints, or_tuned_on=True)
