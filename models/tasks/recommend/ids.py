"""The spellings of one user's id. A file that has been through floats writes 17001 as 17001.0."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

_MOST_ZEROS = 18
#: Its group is the plain spelling. Leading zeros stay, as 007 may be another code than 7.
WITH_ZERO_DECIMALS = rf"^(-?[0-9]+)\.0{{1,{_MOST_ZEROS}}}$"
_match = re.compile(WITH_ZERO_DECIMALS).match


def plain_id(user: str) -> str:
    return found[1] if (found := _match(user)) else user


def spellings(user: str) -> list[str]:
    plain = plain_id(user)
    padded = (f"{plain}.{'0' * zeros}" for zeros in range(1, _MOST_ZEROS + 1))
    return [plain, *filter(_match, padded)]


def erasures_among(users: Iterable[str], erasures: Mapping[str, str]) -> set[str]:
    """The erasures of these users, from a mapping by plain id."""
    return {erasures[x] for x in map(plain_id, users) if x in erasures} if erasures else set()


def outdated_users(state: Mapping[str, Any], erasures: Mapping[str, str]) -> set[str]:
    """Those of whom a version has rows from before their last erasure."""
    applied = {None, *state.get("after_erasures", ())}
    return {x for x in state.get("users", ()) if erasures.get(plain_id(x)) not in applied}
