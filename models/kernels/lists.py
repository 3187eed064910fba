"""The inner loops of a recommendation list: sums of sparse rows, signals and the top k."""

import numpy as np
from numba import njit, uint32

from models.arrays import Array
from models.kernels.events import CONSUMED, FADED, OCCASIONS, RECENT, RETURNED, VIEWS

#: `best_items` passes over so many items at once where their highest score is too low.
BLOCK = 256


@njit(cache=True, nogil=True)
def sum_rows(
    starts: Array, columns: Array, values: Array, rows: Array, weights: Array, width: int
) -> Array:
    """A weighted sum of some rows of a CSR matrix."""
    total = np.zeros(width, np.float32)
    for i in range(len(rows)):
        weight = weights[i]
        if weight:
            for cell in range(uint32(starts[rows[i]]), uint32(starts[rows[i] + 1])):
                total[uint32(columns[cell])] += weight * values[cell]
    return total


@njit(cache=True, nogil=True, fastmath=True)
def sum_dense_rows(matrix: Array, rows: Array, weights: Array) -> Array:
    """`weights @ matrix[rows]` without a copy."""
    total = np.zeros(matrix.shape[1], np.float32)
    for i in range(len(rows)):
        row, weight = matrix[rows[i]], weights[i]
        for column in range(len(total) if weight else 0):
            total[column] += weight * row[column]
    return total


@njit(cache=True, nogil=True, fastmath=True)
def dot_rows(matrix: Array, rows: Array, vector: Array) -> Array:
    """`matrix[rows] @ vector` without a copy. A row past the end gives 0."""
    products = np.zeros(len(rows), np.float32)
    for i in range(len(rows)):
        if rows[i] < len(matrix):
            row, total = matrix[rows[i]], np.float32(0)
            for column in range(len(vector)):
                total += row[column] * vector[column]
            products[i] = total
    return products


@njit(cache=True, nogil=True)
def _place(item: int, head: int, table: Array, tail: Array) -> int:
    """For an item past the `head`: such items follow it as they come, or get -1 without room.

    `tail` has their count and then themselves, and `table` is a hash table of places in it.
    """
    slot = (item * 40_503) & (len(table) - 1)
    while table[slot] and tail[table[slot]] != item:
        slot = (slot + 1) & (len(table) - 1)
    if not table[slot]:
        if tail[0] + 1 == len(tail):
            return -1
        tail[0] += 1
        table[slot], tail[tail[0]] = tail[0], item
    return int(head + table[slot] - 1)


@njit(cache=True, nogil=True)
def place_items(items: Array, head: int, table: Array, tail: Array) -> Array:
    places = np.empty(len(items), np.int32)
    for i in range(len(items)):
        places[i] = items[i] if items[i] < head else _place(items[i], head, table, tail)
    return places


@njit(cache=True, nogil=True)
def add_rows(
    total: Array,
    starts: Array,
    columns: Array,
    values: Array,
    rows: Array,
    weights: Array,
    most_rows: int,
    most_cells: int,
    squared: bool,
    head: int,
    table: Array,
    tail: Array,
) -> None:
    """Add the first cells of the heaviest rows of a CSR matrix to `total`, each at its place."""
    order = np.arange(len(rows))
    if len(rows) > most_rows or len(tail) > 1:
        order = np.argsort(-weights)[:most_rows]
    for i in order:
        if weights[i] > 0 and rows[i] + 1 < len(starts):
            first = starts[rows[i]]
            for cell in range(first, min(starts[rows[i] + 1], first + most_cells)):
                place, value = columns[uint32(cell)], values[uint32(cell)]
                if place >= head:
                    place = _place(place, head, table, tail)
                if place >= 0:
                    total[uint32(place)] += weights[i] * (value * value if squared else value)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def compress(values: Array, scale: float, count: int) -> None:
    """Make a signal linear near 0 and nearly logarithmic beyond, in place.

    It is multiplied by `scale` first, and with a `count` divided by its root mean square over so
    many items. Roots are used as they vectorize, which logarithms do not.
    """
    squares, one = np.float32(1e-30), np.float32(1)
    for i in range(len(values) if count else 0):
        squares += values[i] * values[i]
    factor = np.float32(scale / np.sqrt(squares / count) if count else scale)
    for i in range(len(values)):
        size = np.sqrt(np.sqrt(np.sqrt(one + abs(values[i]) * factor)))
        values[i] = np.copysign(np.float32(8) * (size - one), values[i])


@njit(cache=True, nogil=True, error_model="numpy")
def own_signals(facts: Array, amounts: Array) -> Array:
    """For the items of one user's history, a row for each of `signals.OWN`."""
    signals = np.zeros((12, len(amounts)), np.float32)
    if not len(amounts):
        return signals
    kinds, most = max(facts[CONSUMED].sum(), 1), facts[OCCASIONS].max()
    repeats = np.log(max(facts[OCCASIONS].sum(), kinds) / kinds)
    for i in range(len(amounts)):
        occasions, consumed = facts[OCCASIONS, i], facts[CONSUMED, i]
        signals[0, i], signals[1, i] = consumed, 1 - consumed
        signals[2, i], signals[3, i] = np.log1p(occasions), occasions / (most + 1)
        signals[4, i], signals[5, i] = np.log1p(facts[FADED, i]), facts[RECENT, i] * consumed
        signals[6, i], signals[7, i] = np.log1p(facts[VIEWS, i]), facts[RECENT, i] * (1 - consumed)
        signals[8, i] = np.log1p(amounts[i]) if amounts[i] > 0 else 0
        signals[9, i], signals[10, i] = facts[RETURNED, i], repeats
        signals[11, i] = np.log(kinds)
    return signals


@njit(cache=True, nogil=True)
def _has(items: Array, item: int) -> bool:
    found = False
    for i in range(len(items)):
        found |= items[i] == item
    return found


@njit(cache=True, nogil=True)
def _reaches(
    scores: Array, allowed: Array, start: int, end: int, factor: np.float32, least: np.float32
) -> bool:
    """Without a branch, so that it vectorizes where a filter leaves few items."""
    count = uint32(0)
    for i in range(uint32(start), uint32(end)):
        count += uint32(allowed[i]) & uint32(scores[i] * factor >= least)
    return bool(count > 0)


@njit(cache=True, nogil=True)
def best_items(
    values: Array,
    tail: Array,
    rest: Array,
    maxima: Array,
    scale: float,
    allowed: Array,
    excluded: Array,
    count: int,
    after_score: float,
    after: int,
) -> tuple[Array, Array]:
    """The first `count` items after item `after`, by falling score and then by number.

    `Scores` explains the first five arguments.
    """
    best, scores = np.empty(count + 1, np.int32), np.empty(count + 1, np.float32)
    head, factor = len(values) - len(tail), np.float32(scale)
    found, floor, last = 0, np.float32(-np.inf), -1
    at, end = 0, len(values) + max(len(rest) - head, 0)
    while at < end:
        if at < head:
            item, score = at, values[at]
            while score <= floor and item + 1 < head:
                item += 1
                score = values[item]
            at = item + 1
        elif at < len(values):
            item, score, at = tail[at - head], values[at], at + 1
        else:
            item = at - len(tail)
            block = uint32(item // BLOCK)
            while block < len(maxima) and maxima[block] * factor < floor:
                block += uint32(1)
            if block == len(maxima):
                break
            item = max(item, int(block) * BLOCK)
            stop = min(item - item % BLOCK + BLOCK, len(rest)) - 1
            # Past the last item found, a tie with it no longer gets in.
            least = floor if item < last else np.nextafter(floor, np.float32(np.inf))
            if maxima[item // BLOCK] * factor < least or not _reaches(
                rest, allowed, item, stop + 1, factor, least
            ):
                at = stop + 1 + len(tail)
                continue
            while item < stop and (not allowed[item] or rest[item] * factor < least):
                item += 1
            score, at = rest[item] * factor, item + len(tail) + 1
        if not (score > floor or (score == floor and item < last)) or not allowed[item]:
            continue
        if score > after_score or (score == after_score and item <= after):
            continue
        if _has(excluded, item) or (at > len(values) and _has(tail, item)):
            continue
        place = found
        while place and (
            scores[place - 1] < score or (scores[place - 1] == score and best[place - 1] > item)
        ):
            best[place], scores[place] = best[place - 1], scores[place - 1]
            place -= 1
        best[place], scores[place], found = item, score, min(found + 1, count)
        if found == count:
            floor, last = scores[count - 1], best[count - 1]
    return best[:found], scores[:found]


def warm_up() -> None:
    numbers, whole, slots = np.zeros(0, np.float32), np.zeros(0, np.int32), np.zeros(1, np.int32)
    sum_rows(whole, whole, numbers, whole, numbers, 0)
    dot_rows(np.zeros((0, 0), np.float32), whole, numbers)
    sum_dense_rows(np.zeros((0, 0), np.float32), whole, numbers)
    place_items(whole, 0, slots, slots)
    add_rows(numbers, whole, whole, numbers, whole, numbers, 0, 0, False, 0, slots, slots)
    compress(numbers, 1.0, 0)
    own_signals(np.zeros((0, 0), np.float32), numbers)
    best_items(numbers, whole, numbers, numbers, 1.0, np.zeros(0, bool), whole, 1, np.inf, 0)
