"""The usual names of a shop's events, and the weights of a log's types."""

import re
from collections.abc import Mapping
from functools import lru_cache

CONVERSION_WEIGHT = 5.0
_VIEW_WEIGHT = 1.0
#: The first that matches counts, so that `remove_from_cart` is no `cart`.
_USUAL = (
    (r"return(?!ing)|refund|cancel|chargeback", -CONVERSION_WEIGHT),
    (r"remove|impression|shown|skip|dislike|unlike|dismiss|list.?view|view.?item.?list", 0.0),
    (r"cart|basket|bag\b|wish|fav|save|bookmark|like|checkout|share", 3.0),
    (r"view|click|visit|detail|browse|look|search|open|select", _VIEW_WEIGHT),
    (r"purchas|buy|bought|order|transaction|sale|paid|conver|booking|subscribe", CONVERSION_WEIGHT),
)


@lru_cache(1024)
def known_weight(name: str) -> float | None:
    # A review or a rating follows a purchase, and `review` is no `view`.
    if re.search(r"(?<!p)review|^rat(e|ed|ing)$|checkout.?complete", name):
        return CONVERSION_WEIGHT
    return next((weight for pattern, weight in _USUAL if re.search(pattern, name)), None)


def usual_weight(name: str) -> float:
    return _VIEW_WEIGHT if (weight := known_weight(name)) is None else weight


def weigh_types(
    counts: Mapping[str, int], given: Mapping[str, float]
) -> tuple[dict[str, float], list[str]]:
    """Each type's weight, and the types that are conversions."""
    top = max(given.values(), default=CONVERSION_WEIGHT)
    names = sorted({*counts, *given})
    weights = {x: given.get(x, usual_weight(x) * top / CONVERSION_WEIGHT) for x in names}
    conversions = [x for x in names if known_weight(x) == CONVERSION_WEIGHT and weights[x] > 0]
    unknown = [x for x in names if known_weight(x) is None]
    if given:
        conversions += [x for x in unknown if weights[x] == top]
    elif unknown and not conversions:
        # What takes the most effort happens the least.
        conversions = [min(unknown, key=counts.__getitem__)]
        weights[conversions[0]] = top
    return weights, sorted(conversions)
