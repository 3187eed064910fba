"""What a column type provides: a rule for reading a cell, and an encoder from cells to features."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from models.arrays import Array, SparseCells, State

if TYPE_CHECKING:
    from models.features.params import FeatureParams
    from models.tables.columns import Column, Input


@dataclass(frozen=True)
class Feature:
    name: str
    #: The user's columns that it comes from.
    sources: tuple[str, ...]
    #: For a feature whose values are codes: what each stands for.
    levels: list[str] | None = None
    #: Whether trees may split its codes by size.
    ordered: bool = False
    #: Whether it is 0 or 1, and so has no powers.
    binary: bool = False
    #: Whether it is part of a vector, which has its scale as a whole and no powers either.
    is_scaled: bool = False
    #: For a part of a date: the seconds that it takes to meet all of its levels.
    cycle: float | None = None


class ColumnEncoder(Protocol):
    """Turns one input's cells into features. Subclass it, and override what the type needs."""

    #: Whether `fit` learns something. Versions store that, so it must never change for a type.
    learns: ClassVar[bool] = False
    #: Whether `transform` gives `SparseCells`.
    sparse: ClassVar[bool] = False
    #: Set where a numeric cell is a feature as it is, which costs a prediction no call.
    cell_feature: Feature | None = None
    #: One per column of `transform`.
    features: Sequence[Feature] = ()

    def __init__(self, spec: Input, state: State) -> None:
        """Sets `cell_feature`, `features` or both. `state` is what `fit` returned, or empty."""

    @staticmethod
    def prepare(spec: Input, cells: Any) -> Any:
        """The costly work that a cell needs whatever the training rows are, such as tokenizing.

        Gives one entry per cell. A job does it once for each distinct cell that is not numeric.
        """
        return cells

    @staticmethod
    def fit(spec: Input, prepared: Any, params: FeatureParams) -> State:
        """Learn from the training rows. The state holds JSON values and arrays."""
        return {}

    def transform(self, prepared: Any) -> Array | SparseCells:
        """Floats shaped (rows, features), with NaN for missing.

        Unless `prepare` changes that, it gets an array of `float` cells, or a sequence of others.
        """
        raise NotImplementedError


@dataclass(frozen=True)
class ColumnType:
    #: What a cell is once read: `float`, `str`, or the `bytes` of a file. Profiles, drift and
    #: cluster centres take a `float`'s order and mean as meaningful. The others get no drift.
    cell: type
    #: From a value in any format to a cell. Missing is NaN or None, and a fault is a ValueError.
    read: Callable[[object, Column], Any]
    #: None where only a pretrained network, or a family such as `conv`, can read the cells.
    encoder: type[ColumnEncoder] | None
    #: Given the counts of a column's spellings, without the missing ones, of which there are some.
    recognizes: Callable[[Counter[str]], bool] = lambda _: False
    #: How answers show a cell that is not a `str`.
    to_json: Callable[[Any], Any] = lambda cell: cell
    #: Makes a `read` for one request, where its cells share a limit on the work that they cause.
    request_reader: Callable[[], Callable[[object], Any]] | None = None

    @property
    def is_numeric(self) -> bool:
        return self.cell is float


def mostly(values: Counter[str], fits: Callable[[str], object]) -> bool:
    """Whether the values that do not fit are typing errors, which reading will then name.

    They are not when they are a level of their own (0, 1, 2, 3+) or many (ticket codes).
    """
    misfits = misfit_cells = 0
    most = 0.2 * values.total()
    for text, count in values.items():
        if not fits(text):
            misfits, misfit_cells = misfits + 1, misfit_cells + count
            if misfit_cells > most:
                return False
    fitting = len(values) - misfits
    return fitting > 3 * misfit_cells or (fitting > 20 and misfits <= 5)
