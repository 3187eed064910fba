"""Choose on validation rows the params that every recommender family has."""

from collections.abc import Callable

import numpy as np

from models.errors import InputError, quote, quote_all
from models.tasks.recommend.attribute_index import AttributeIndex
from models.tasks.recommend.blend import OWN_PREFIX
from models.tasks.recommend.clock import half_life_factor
from models.tasks.recommend.data import NumberedFeedback
from models.tasks.recommend.engine import Engine
from models.tasks.recommend.fit_blend import fit_blend, usual_weights
from models.tasks.recommend.fit_signals import SignalFit
from models.tasks.recommend.history import EventLog
from models.tasks.recommend.interactions import Interactions
from models.tasks.recommend.queries import validation_queries
from models.tasks.recommend.scale import Role
from models.tasks.recommend.scores import Scores
from models.tasks.recommend.scoring import HeldOutFeedback, item_means
from models.tasks.recommend.signals import OWN, Signals
from models.tasks.requests import FEWEST_ROWS_TO_SPLIT

_PRIORS = (1.0, 2.0, 5.0, 10.0, 20.0, 50.0)
_TREND_DAYS, _USUAL_TREND_DAYS = (1_000, 100, 30, 10), 30


def choose_prior(training: Interactions, validation: HeldOutFeedback | None) -> float:
    if validation is None or not len(rated := validation.data.rated()):
        return 0.0 if len(training) < FEWEST_ROWS_TO_SPLIT else 5.0
    errors = [np.mean((item_means(training, x)[rated.items] - rated.values) ** 2) for x in _PRIORS]
    return _PRIORS[np.argmin(errors)]


def choose_trend_days(signals: SignalFit, validation: HeldOutFeedback | None) -> float:
    def quality(days: float) -> float:
        assert validation is not None
        scores = Scores.shared("popular", signals.shares(days))
        return validation.list_metrics(lambda _: scores, 50)["ndcg_at_50"] or 0.0

    options = [
        float(f"{x * half_life_factor(signals.clock):.2g}")
        for x in (*_TREND_DAYS, _USUAL_TREND_DAYS)
    ]
    return options[-1] if validation is None else max(options[:-1], key=quality)


def choose_blend(
    given: dict[str, float] | None,
    source: NumberedFeedback,
    signals: SignalFit,
    engine: Engine,
    index: Callable[[], AttributeIndex],
    later: EventLog,
) -> dict[str, float]:
    """`later` has the validation events."""
    names = ["ranker", *signals.available]
    if given is not None:
        known = [*names, "attributes", *(OWN_PREFIX + x for x in (*names, "attributes", *OWN))]
        if unknown := [x for x in given if x not in known]:
            detail = f"`params.blend` has {quote(unknown[0])}, which this log has no signal for."
            raise InputError("invalid_request", f"{detail} There are {quote_all(known, 50)}.")
        return given
    if engine.gives_logits:
        # It has weighed attributes and popularity itself, so that a new item has its chance.
        names = [x for x in names if x in ("ranker", "sequence")]
    elif source.item_attributes.fields and not index().is_empty:
        names.append("attributes")
    if not len(later):
        return usual_weights(names)
    size = later.shape[1]
    competing = np.bincount(signals.pairs.items, minlength=size) > 0
    for name in source.item_attributes.fields:
        # An item that neither the catalog nor the training rows have was not known yet.
        competing |= source.item_attributes.column(name)[1] > 0
    queries = list(validation_queries(source, signals.log, later, seed := signals.run.seed))
    is_timely = source.clock["is_ordered"] and bool(np.any(source.log.events.roles != Role.RATING))
    fitted = Signals(signals.state(names), engine, index(), size)
    return fit_blend(fitted, names, queries, competing, is_timely, seed)
