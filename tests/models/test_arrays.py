"""The product that serving uses."""

import numpy as np
import pytest

from models.arrays import row_by_row


@pytest.mark.parametrize("shape", [(3, 5), (1_501, 1_403), (109, 20_000)])
def test_a_row_gets_the_same_product_alone_as_in_a_batch(shape):
    random = np.random.default_rng(0)
    matrix, rows = random.normal(size=shape), random.normal(size=(11, shape[1]))
    together = row_by_row(matrix, rows)
    np.testing.assert_allclose(together, rows @ matrix.T, atol=1e-9)
    assert (together == np.vstack([row_by_row(matrix, row[None]) for row in rows])).all()
