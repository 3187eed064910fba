"""The kinds of list whose clicks are counted apart."""

from typing import Literal, get_args

#: Ids and stored counts hold a kind's position, so a new one goes last.
ListKind = Literal[
    "recommendations",
    "buy_again",
    "candidates",
    "popular",
    "trending",
    "similar",
    "together",
    "history",
]
KINDS: tuple[ListKind, ...] = get_args(ListKind)
