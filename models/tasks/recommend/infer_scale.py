"""Tell from a log what its numbers are: ratings, labels, counts, quantities or weights."""

import re
from typing import Any

import numpy as np
import polars as pl

from models.arrays import Array
from models.errors import InputError, quote, quote_all
from models.tasks.recommend.event_types import known_weight, weigh_types
from models.tasks.recommend.requests import QUANTITY_WORDS, RecommendRequest
from models.tasks.recommend.scale import Scale

_COUNT_WORDS = re.compile(
    r"(?i)(?<!ac)(?<!dis)count(?!r)|plays|(?<!re)views|clicks|visits|purchases|listens"
)
_RATING_WORDS = re.compile(r"(?i)rating|stars")
_WEIGHT_WORDS = re.compile(r"(?i)weight|strength|event")
_MOST_WEIGHTS = 8


def infer_scale(log: pl.DataFrame, request: RecommendRequest) -> tuple[Scale, list[str]]:
    """`log` has the columns of `read_log`. Also returns warnings that say what was guessed."""
    params, values = request.params, log["value"].drop_nulls().to_numpy()
    meaning = _meaning(log, values, request)
    kind = params.feedback or ("implicit" if meaning != "ratings" else _rating_kind(values, params))
    low, high = _range(values, request) if kind == "ratings" else (0.0, 1.0)
    relevant_from = low + 0.75 * (high - low) if kind != "implicit" else 1e-9
    if params.relevant_from is not None:
        relevant_from = params.relevant_from

    counts = dict(log["type"].drop_nulls().cast(pl.String).value_counts().rows())
    events, conversions = weigh_types(counts, request.events or {})
    if meaning == "weights" and not events:
        events = {f"{x:g}": x for x in np.unique(values).tolist()}
        conversions = list(events)[-1:]
    fields = {"values": meaning, "events": events, "conversions": conversions}
    scale = Scale(kind=kind, low=low, high=high, relevant_from=relevant_from, **fields)
    if len(values):
        for value in np.unique(values) if kind == "binary" else (values.min(), values.max()):
            scale.check(float(value), f"Column {quote(request.rating or 'rating')}")
    return scale, _guesses(scale, counts, request)


def _rating_kind(values: Array, params: Any) -> Any:
    return "binary" if not params.scale and np.isin(values, (0, 1)).all() else "ratings"


def _meaning(log: pl.DataFrame, values: Array, request: RecommendRequest) -> Any:
    params, name = request.params, request.rating or ""
    if params.feedback in ("ratings", "binary") or (params.scale and not params.feedback):
        if not len(values):
            raise InputError("invalid_target", "No row has a user, an item and a rating.")
        return "ratings"
    if not len(values):
        return "quantities" if log["quantity"].count() else None
    low, high = values.min(), values.max()
    # Ratings spread over their scale, and counts trail off far above their middle.
    trails_off = high > 10 and 0 < np.median(values) < high / 6 and np.mean(values < 0) < 0.25
    trails_off |= high > 10 and low >= 0 and np.median(values) < high / 6
    if not params.feedback and low == 0 and high == 1 and np.isin(values, (0, 1)).all():
        return "ratings"
    if QUANTITY_WORDS.search(name):
        return "quantities"
    counted = bool(params.feedback or _COUNT_WORDS.search(name))
    if not counted and low < high and _are_weights(log, values, name):
        return "weights"
    counted |= bool(trails_off)
    if (counted and (low < 0 or request.basket)) or (low < 0 and _are_returns(log)):
        return "quantities"
    return "counts" if counted or low == high else "ratings"


def _are_returns(log: pl.DataFrame) -> bool:
    """A return follows its purchase, and a thumb down seldom follows a thumb up."""
    below, above = log.filter(pl.col("value") < 0), log.filter(pl.col("value") > 0)
    netted = len(below.join(above, ["user", "item"], "semi"))
    return netted >= max(3, 0.7 * len(below))


def _are_weights(log: pl.DataFrame, values: Array, name: str) -> bool:
    """Users seldom rate an item again and differently, but often view what they then buy."""
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) > _MOST_WEIGHTS or levels[-1] <= 0:
        return False
    valued = log.drop_nulls("value")
    if log["type"].drop_nulls().n_unique() > 1:
        # Then a weight is the same throughout its type, which a rating is not.
        types = valued["type"].n_unique()
        return types > 1 and valued.n_unique(["type", "value"]) == types
    if _WEIGHT_WORDS.search(name) and not _RATING_WORDS.search(name):
        return True
    pairs = valued.n_unique(["user", "item"])
    changed = valued.n_unique(["user", "item", "value"]) - pairs
    steps, counts = np.diff(levels[levels > 0]), counts[levels > 0]
    # Five stars may be written as 20 to 100.
    has_gaps = steps.max(initial=0) > 1 and (len(steps) < 4 or np.ptp(steps) > 0)
    # Quantities with returns have gaps too, but more levels.
    has_gaps &= levels[0] > 0 or (levels[0] < 0 and len(steps) < 3)
    is_funnel = counts.argmax() == 0 and counts[0] > 1.5 * counts[-1]
    is_funnel &= has_gaps or (levels[0] > 0 and counts[0] > 1.5 * counts[1:].max())
    signs = int(has_gaps) + int(is_funnel)
    return signs > 0 and changed >= max(5, pairs * (0.01 if signs == 2 else 0.05))


def _range(values: Array, request: RecommendRequest) -> tuple[float, float]:
    low, high = request.params.scale or (float(values.min()), float(values.max()))
    if not request.params.scale and high in (5, 10):
        # Nobody may have given the lowest mark yet.
        low = min(low, 1.0)
    if not -1e9 <= low < high <= 1e9:
        raise InputError("invalid_target", "Ratings must differ, and lie within ±1e9. Set `scale`.")
    if high - low < 1e-5 * max(abs(low), abs(high)):
        # They are kept in single precision, which has under 200 steps on such a scale.
        detail = f"Ratings from {low} to {high} are too close for their size. Subtract {low}."
        raise InputError("invalid_target", detail)
    return low, high


def _guesses(scale: Scale, counts: dict[str, int], request: RecommendRequest) -> list[str]:
    guesses = []
    if scale.values == "weights" and not counts:
        guesses.append(
            f"The numbers in {quote(request.rating or 'rating')} were taken for weights of events, "
            f"with {scale.conversions[0]} as the purchase. If they are ratings, set "
            '`params.feedback` to "ratings".'
        )
    if unknown := [
        x for x in counts if x not in (request.events or {}) and known_weight(x) is None
    ]:
        guesses.append(
            f"The weights of the events {quote_all(unknown)} are a guess, which `feedback.events` "
            "shows. Give them in `events`."
        )
    return guesses
