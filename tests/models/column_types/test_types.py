"""What every column type promises. A new type adds its spellings to `SAMPLES`."""

import numpy as np
import polars as pl
import pytest
from PIL import ImageFont

from models.artifact import pack, unpack
from models.column_types import NAMES, column_type
from models.features.extract import FeatureExtractor
from models.features.inputs import Inputs
from models.features.native import NativeEncoder
from models.features.params import FeatureParams
from models.features.select import fit_inputs
from models.tables.table import Table
from tests.support.pictures import cell, image_rows
from tests.support.sounds import sound_rows

SAMPLES = {
    "audio": [row["audio"] for row in sound_rows(3)],
    "font": [cell(ImageFont.load_default(20).font_bytes)],
    "image": [row["image"] for row in image_rows(3)],
    "boolean": ["yes", "No", "Y"],
    "number": ["1.5", "-2", "$1,200.50"],
    "datetime": ["2024-03-05", "2024-12-31 23:59", "Jan 7, 2025"],
    "text": ["a fine day out", "what a bad day", "out of the way"],
    "category": ["red", "green", "blue"],
}


@pytest.mark.parametrize("name", NAMES)
def test_a_type_is_recognized_and_reads_what_it_writes(name):
    table = Table.infer(pl.DataFrame({"c": SAMPLES[name]}))
    (column,) = table.profile.columns
    assert column.type == name
    cells = [column.kind.read(text, column) for text in SAMPLES[name]]
    assert set(map(type, cells)) == {column.kind.cell}
    assert [column.kind.read(row["c"], column) for row in table.records()] == cells


@pytest.mark.parametrize("name", [name for name in NAMES if column_type(name).encoder])
def test_a_stored_encoder_gives_a_row_the_features_that_it_had_in_training(name):
    table = Table.infer(pl.DataFrame({"c": [*SAMPLES[name], None]}))
    params = FeatureParams()
    inputs = Inputs(fit_inputs(table.profile.columns, table, np.arange(len(table)), params))
    rows = inputs.read_columns(table.frame)
    encoder = NativeEncoder(FeatureExtractor.fit(inputs, rows, params, []))
    trained = encoder.encode(rows)
    assert trained.shape == (len(table), len(encoder.features))
    assert len(np.unique(trained[:-1], axis=0)) > 1
    served = NativeEncoder.load(inputs, unpack(pack(encoder.state)))
    for record, expected in zip(table.records(), trained, strict=True):
        np.testing.assert_array_equal(served.encode(inputs.read_rows([record])), [expected])
