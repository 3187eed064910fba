"""Items' ids and numbers, with room for more.

Copying a large dict holds the GIL, so later items are kept beside the earlier ones.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

#: So many are copied in under a millisecond.
_FEW = 20_000


class _Ids(Sequence[str]):
    def __init__(self, shared: Sequence[str], added: list[str]) -> None:
        self.shared, self.added = shared, added

    def __getitem__(self, number: Any) -> Any:
        if isinstance(number, slice) or number < 0:
            return list(self)[number]
        size = len(self.shared)
        return self.shared[number] if number < size else self.added[number - size]

    def __iter__(self) -> Iterator[str]:
        return chain(self.shared, self.added)

    def __len__(self) -> int:
        return len(self.shared) + len(self.added)


class _Numbers(Mapping[str, int]):
    def __init__(self, shared: dict[str, int], added: dict[str, int]) -> None:
        self.shared, self.added = shared, added

    def __getitem__(self, name: str) -> int:
        return self.added[name] if name in self.added else self.shared[name]

    def __iter__(self) -> Iterator[str]:
        return chain(self.shared, self.added)

    def __len__(self) -> int:
        return len(self.shared) + len(self.added)


def extended(
    ids: Sequence[str], numbers: Mapping[str, int], new: list[str]
) -> tuple[Sequence[str], Mapping[str, int]]:
    """The ids by number and the numbers by id, with these added. The given ones stay unchanged."""
    added = {name: number for number, name in enumerate(new, len(ids))}
    if isinstance(ids, _Ids) and isinstance(numbers, _Numbers):
        new, added = ids.added + new, numbers.added | added
        ids, numbers = ids.shared, numbers.shared
    assert isinstance(numbers, dict)
    if len(new) <= _FEW < len(ids):
        return _Ids(ids, new), _Numbers(numbers, added)
    return [*ids, *new], numbers | added
