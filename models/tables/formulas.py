"""Which text a spreadsheet would run as a formula. Polars and `re` read these patterns alike."""

import re

FORMULA = r"^\s*[=+\-@＝＋－＠]|^[\t\r]"
#: It begins like a formula, and is harmless.
SIGNED_NUMBER = r"^[+-]\d+(\.\d+)?$"
_is_formula, _is_number = re.compile(FORMULA).match, re.compile(SIGNED_NUMBER).match


def escape_formula(text: str) -> str:
    return f"'{text}" if _is_formula(text) and not _is_number(text) else text
