"""The readers' shortcuts agree with their general way."""

import numpy as np
import orjson
from hypothesis import given
from hypothesis import strategies as st

from models.features.inputs import Inputs
from models.features.rows import Rows
from models.tables.columns import Input


@given(st.integers(0, 5_000), st.integers(1, 2**23))
def test_work_in_blocks_is_bounded_and_keeps_the_order(count, width):
    def work(block):
        assert len(block) <= max(1, 2**21 // width)
        return -block.values

    values = np.arange(count)[:, None]
    np.testing.assert_array_equal(Rows(values).apply(work, width), -values)


@given(
    st.lists(
        st.fixed_dictionaries(
            {
                "n": st.none() | st.floats(-1e9, 1e9) | st.integers(-9, 9) | st.just("2.5"),
                "c": st.sampled_from([None, "a", " A", "b", "NA", "new", 1, 1.0, True]),
                "b": st.sampled_from([None, True, False, "YES", "n", 0, 1]),
                "t": st.none() | st.text("ab ", max_size=5),
            }
        ),
        max_size=4,
    )
)
def test_the_quick_json_path_agrees_with_the_general_one(rows):
    kinds = {"t": "text", "b": "boolean", "n": "number"}
    specs = [Input(name=name, type=kind) for name, kind in kinds.items()]
    inputs = Inputs([*specs, Input(name="c", type="category", categories=["1", "a", "b"])])
    quick, general = inputs.read_json(orjson.dumps({"rows": rows}), 9), inputs.read_rows(rows)
    np.testing.assert_equal(quick.values, general.values)
    assert (quick.objects, quick.warnings) == (general.objects, general.warnings)
