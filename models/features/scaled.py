"""Features for models that add up weighted inputs: scaled numbers, one-hot codes, no gaps."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import combinations_with_replacement
from typing import NotRequired, TypedDict

import numpy as np

from models.arrays import Array, Matrix, SparseCells, join_cells
from models.column_types.base import Feature
from models.features.extract import ExtractorState, FeatureExtractor
from models.features.inputs import Inputs
from models.features.rows import Rows
from models.tables.cells import LARGEST_NUMBER
from models.tables.times import usual_span


class ScaledState(TypedDict):
    #: The extractor's state. Versions store these keys, so they keep their names.
    derived: ExtractorState
    #: For each number, what takes the place of a gap.
    fill: Array
    #: The numbers that had gaps in training, and so get a flag.
    flagged: Array
    degree: int
    #: A number or a product is encoded as (x - center) * factor.
    center: Array
    factor: Array
    #: New in format 2: the numbers that are times, and the lowest and highest value of each.
    times: NotRequired[Array]
    time_bounds: NotRequired[Array]


class ScaledEncoder:
    """Columns, in order: numbers and their products, gap flags, one-hot codes, text terms."""

    def __init__(self, extractor: FeatureExtractor, state: ScaledState) -> None:
        self._extractor, self.state = extractor, state
        source = extractor.features
        self._numbers = np.array([i for i, x in enumerate(source) if x.levels is None], int)
        self._codes = np.array([i for i, x in enumerate(source) if x.levels is not None], int)
        numbers = [source[i] for i in self._numbers]
        self._fill, self._flagged = state["fill"], state["flagged"]
        self._products = _products(numbers, state["degree"])
        self.center, self.factor = state["center"], state["factor"]
        terms = (term for degree in self._products for term in degree)
        self.features = numbers + [_product_feature([numbers[i] for i in x]) for x in terms]
        flagged = (numbers[i] for i in self._flagged)
        self.features += [Feature(f"{x.name} is missing", x.sources) for x in flagged]
        starts = []
        for coded in (source[i] for i in self._codes):
            starts.append(len(self.features) + 1)
            levels = coded.levels or ()
            self.features.append(Feature(f"{coded.name} is missing", coded.sources))
            self.features += [Feature(f"{coded.name}={x}", coded.sources) for x in levels]
        self._starts = np.array(starts, int)
        #: The number of features before the terms of text.
        self.dense_width = len(self.features)
        self.features += extractor.sparse_features

    @classmethod
    def load(cls, inputs: Inputs, state: ScaledState) -> ScaledEncoder:
        return cls(FeatureExtractor(inputs, state["derived"]), state)

    @classmethod
    def fit(
        cls,
        extractor: FeatureExtractor,
        rows: Rows,
        scaling: str,
        degree: int = 1,
        trend: bool = False,
    ) -> ScaledEncoder:
        """A time is held to the training rows' span, or with `trend` to half a span beyond it."""
        values = extractor.values(rows)
        columns = [values[:, i] for i, x in enumerate(extractor.features) if x.levels is None]
        gaps = np.array([np.isnan(column).sum() for column in columns], int)
        fill = [
            0.0 if count == len(rows) else _mean_of_present(column) if count else column.mean()
            for column, count in zip(columns, gaps, strict=True)
        ]
        state = ScaledState(
            derived=extractor.state,
            fill=np.array(fill),
            flagged=np.flatnonzero(gaps),
            degree=degree,
            center=np.zeros(0),
            factor=np.zeros(0),
        )
        places = [i for i, x in enumerate(extractor.features) if x.levels is None]
        times = [places.index(i) for i in extractor.find_times(values)]
        if times:
            low, high = np.array([usual_span(columns[i]) for i in times]).T
            bounds = np.array([low, high]) + trend * (high - low) * [[-0.5], [0.5]]
            state |= {"times": np.array(times), "time_bounds": bounds}
        unscaled = cls(extractor, state)

        def numbers() -> Iterator[Array]:
            width = len(unscaled.features) - len(extractor.sparse_features)
            blocks = Rows(values).blocks(width + 1)
            return (unscaled._filled(block.values)[0] for block in blocks)

        center, factor = _fit_scaling(numbers, len(rows), scaling)
        keeps = np.flatnonzero([extractor.features[i].is_scaled for i in places])
        center[keeps], factor[keeps] = 0, 1
        # A product with a feature that never varied tells nothing new either.
        varies = factor[: len(columns)] != 0
        useful = [np.ones_like(varies), *(varies[x].all(axis=1) for x in unscaled._products)]
        return cls(extractor, state | {"center": center, "factor": np.concatenate(useful) * factor})

    def _filled(self, values: Array) -> tuple[Array, Array]:
        numbers = values[:, self._numbers] if len(self._codes) else values
        gaps = np.isnan(numbers)
        numbers = np.where(gaps, self._fill, numbers)
        if (times := self.state.get("times")) is not None:
            numbers[:, times] = numbers[:, times].clip(*self.state["time_bounds"])
        if self._products:
            with np.errstate(over="ignore", invalid="ignore"):
                products = np.hstack([_multiply(numbers, terms) for terms in self._products])
            products = np.nan_to_num(products).clip(-LARGEST_NUMBER, LARGEST_NUMBER)
            numbers = np.hstack([numbers, products])
        return numbers, gaps

    def numbers_and_codes(self, rows: Rows) -> tuple[Array, Array]:
        """The dense columns, and for each category the column that is 1."""
        values = self._extractor.values(rows)
        numbers, gaps = self._filled(values)
        numbers -= self.center
        numbers *= self.factor
        if len(self._flagged):
            numbers = np.hstack([numbers, gaps[:, self._flagged]])
        if not len(self._codes):
            return numbers, np.empty((len(values), 0), int)
        # fmax turns a missing code into -1, the slot before a category's first level.
        return numbers, np.fmax(values[:, self._codes], -1).astype(int) + self._starts

    def encode(self, rows: Rows, sparse: bool = False, dtype: type = float) -> Matrix:
        """Shaped (rows, features), and with `sparse` a CSR array unless every cell is set."""
        if not sparse or len(self.features) == len(self.center) + len(self._flagged):
            return rows.apply(
                lambda x: self._dense(x).astype(dtype, copy=False), len(self.features)
            )
        from scipy.sparse import csr_array  # Serving seldom needs SciPy.

        at, columns, weights = self.cells(rows)
        return csr_array(
            (weights, (at, columns)), shape=(len(rows), len(self.features)), dtype=dtype
        )

    def _dense(self, rows: Rows) -> Array:
        numbers, hot = self.numbers_and_codes(rows)
        count, width = numbers.shape
        if width == len(self.features):
            return np.ascontiguousarray(numbers)
        matrix = np.zeros((count, len(self.features)))
        matrix[:, :width] = numbers
        matrix[np.arange(count)[:, None], hot] = 1.0
        if self._extractor.sparse_features:
            at, terms, weights = self._extractor.sparse_cells(rows)
            matrix[at, terms + self.dense_width] = weights
        return matrix

    def cells(self, rows: Rows) -> SparseCells:
        parts = []
        if self.dense_width:
            numbers, hot = self.numbers_and_codes(rows)
            count, width = numbers.shape
            columns = np.hstack([np.broadcast_to(np.arange(width), numbers.shape), hot]).ravel()
            values = np.hstack([numbers, np.ones(hot.shape)]).ravel()
            parts.append((np.arange(count).repeat(width + hot.shape[1]), columns, values))
        if self._extractor.sparse_features:
            at, terms, weights = self._extractor.sparse_cells(rows)
            parts.append((at, terms + self.dense_width, weights))
        return join_cells(parts)

    def is_sparse(self) -> bool:
        """Whether so many cells are zero that training is quicker without them."""
        filled = len(self.center) + len(self._flagged) + len(self._codes)
        return len(self.features) > max(300, 10 * filled)

    def in_original_units(self, weights: Array, intercept: float) -> tuple[Array, float]:
        """The same linear function, of the columns as the user wrote them."""
        unscaled = weights.copy()
        unscaled[: len(self.factor)] *= self.factor
        return unscaled, float(intercept - unscaled[: len(self.center)] @ self.center)


def _mean_of_present(column: Array) -> float:
    """Within the values' range, which rounding could leave, so that a constant stays one."""
    return float(np.clip(np.nanmean(column), np.nanmin(column), np.nanmax(column)))


def _fit_scaling(blocks: Callable[[], Iterator[Array]], count: int, scaling: str) -> Array:
    """The centers and the factors, as two rows."""
    each = np.array([(x.min(axis=0), x.max(axis=0), x.sum(axis=0)) for x in blocks()])
    low, high, mean = each[:, 0].min(axis=0), each[:, 1].max(axis=0), each[:, 2].sum(axis=0) / count
    largest = np.maximum(np.abs(low), np.abs(high))
    # A feature that never varied tells nothing, whatever it is later. A whole step is no rounding.
    varies = high - low > np.minimum(1e-14 * largest, 0.5)
    if (narrow := varies & (high - low < 1e-9 * largest)).any():
        # The sum of such values loses the digits in which they differ.
        mean += narrow * sum((x - mean).sum(axis=0) for x in blocks()) / count
    if scaling == "zscore":
        spread = np.sqrt(sum(((x - mean) ** 2).sum(axis=0) for x in blocks()) / count)
    else:
        spread = {"mean": high - low, "max": largest, "none": np.ones_like(mean)}[scaling]
    factor = np.divide(1.0, spread, out=np.zeros_like(mean), where=varies & (spread > 0))
    return np.array([mean if scaling in ("zscore", "mean") else np.zeros_like(mean), factor])


def _products(numbers: list[Feature], degree: int) -> list[Array]:
    """For each degree from 2, the columns that each term multiplies."""
    factors = [i for i, feature in enumerate(numbers) if not (feature.binary or feature.is_scaled)]
    if degree == 1 or not factors:
        return []
    return [np.array(list(combinations_with_replacement(factors, n))) for n in range(2, degree + 1)]


def _multiply(numbers: Array, terms: Array) -> Array:
    product: Array = numbers[:, terms[:, 0]]
    for factors in terms.T[1:]:
        product *= numbers[:, factors]
    return product


def _product_feature(factors: list[Feature]) -> Feature:
    powers = Counter(factor.name for factor in factors)
    name = "*".join(name if power == 1 else f"{name}^{power}" for name, power in powers.items())
    return Feature(name, tuple(dict.fromkeys(x for factor in factors for x in factor.sources)))
