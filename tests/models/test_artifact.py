"""What versions store."""

import numpy as np
import polars as pl
import pytest

from models import artifact
from models.errors import ArtifactError
from models.tables.table import Table
from models.tasks.fingerprints import fingerprint_rows


def test_fingerprints_never_change():
    table = Table.infer(pl.DataFrame({"b": ["x", None], "a": [-0.0, None]}))
    assert fingerprint_rows(table, table.profile.columns, np.array([1.0, 2.0])).tolist() == [
        12241283097146236743,
        15009900786002317814,
    ]


def test_artifacts_keep_any_array_and_refuse_a_newer_format(monkeypatch):
    state = {"m": np.arange(6.0).reshape(2, 3).T, "list": [{"empty": np.zeros((0, 2), bool)}, "é"]}
    np.testing.assert_equal(artifact.unpack(artifact.pack(state)), state)
    with monkeypatch.context() as patched:
        patched.setattr(artifact, "FORMAT_VERSION", artifact.FORMAT_VERSION + 1)
        newer = artifact.pack(state)
    with pytest.raises(ArtifactError, match="Upgrade"):
        artifact.unpack(newer)
