"""Reading JSON."""

import pytest

from models.errors import InputError
from models.parsing import decode_json


def test_json_is_read_up_to_its_limit_of_nesting():
    def nested(levels):
        return b'{"a": "[[\\"[", "b": ' + b"[" * (levels - 1) + b"]" * (levels - 1) + b"}"

    assert decode_json(nested(128))["a"] == '[["['
    assert decode_json(b'["' + b"[" * 500 + b'"]') == ["[" * 500]
    with pytest.raises(InputError, match="128 levels"):
        decode_json(nested(129))


def test_nan_is_read_only_where_it_is_allowed():
    text = b'["NaN", NaN, -Infinity]'
    assert str(decode_json(text, allow_nan=True)) == "['NaN', nan, -inf]"
    with pytest.raises(InputError, match="null, not NaN"):
        decode_json(text)
    for faulty in (b'[NaN, "\\ud800"]', b'[NaN, "\xff"]', b"[NaN] 1", b"[NaN," + b"[" * 999):
        with pytest.raises(InputError, match="JSON"):
            decode_json(faulty, allow_nan=True)
