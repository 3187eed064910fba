"""What `auto` tries, in order: reliable and unlike each other first, then more varied."""

from itertools import chain
from typing import Any

import numpy as np

from models.families.auto import AutoParams, Member
from models.families.log_target import is_worth_trying
from models.families.xgboost.defaults import FOR_MANY_CLASSES
from models.tasks.tabular.examples import FEW_CLASSES, Examples

#: One random candidate per this many training rows, up to a limit: more would overfit validation.
_ROWS_FOR_A_DRAW, _MOST_DRAWS = 20, 200
_LARGE_TABLE_ROWS = 100_000


def _boosting(depth: int, rate: float, **rest: Any) -> Member:
    fixed = {"n_estimators": 4_000, "early_stopping_rounds": round(2.5 / rate), "subsample": 0.8}
    fixed |= {"colsample_bynode": 0.4, "min_child_weight": 1.0, "reg_lambda": 1.0}
    return Member(family="xgboost", params=fixed | dict(rest, max_depth=depth, learning_rate=rate))


def _network(frequency: float, **rest: Any) -> Member:
    return Member(family="embedding", params=dict(rest, frequency=frequency))


def probe(examples: Examples, encoder: str | None) -> Member:
    """Quick and seldom bad. It is always finished, and its time tells what the budget allows."""
    if not examples.inputs.numeric and any(x.type == "text" for x in examples.inputs.specs):
        params = {"text": "both", "encoder": encoder} if encoder else {}
        return Member(family="logistic" if examples.classes else "linear", params=params)
    quick = _boosting(4, 0.25, max_bin=128, early_stopping_rounds=8, n_estimators=100)
    return _for_classes(quick, examples.classes)


def _for_classes(member: Member, classes: int) -> Member:
    """A tree for each of many classes takes long, so they are small and their steps large."""
    if member.family != "xgboost" or classes <= FEW_CLASSES:
        return member
    rate, depth = member.params["learning_rate"], member.params["max_depth"]
    quicker = {"learning_rate": max(rate, 0.15), "max_depth": min(depth, 4), "max_bin": 64}
    params = member.params | FOR_MANY_CLASSES | quicker | {"early_stopping_rounds": 10}
    return Member(family="xgboost", params=params)


def portfolio(examples: Examples, params: AutoParams, is_slow: bool, seed: int) -> list[Member]:
    """`is_slow` says that the table has much to learn, so that each fit takes long."""
    rows, classes = len(examples), examples.classes
    linear_family: Any = "logistic" if classes else "linear"
    # Small steps are only worth their time where few are needed.
    rate = 0.2 if rows > _LARGE_TABLE_ROWS else 0.11 if is_slow else 0.06
    first = [
        _network(1.0 if is_slow else 0.2, dropout=0.05),
        _boosting(6, rate, n_estimators=700) if is_slow else _boosting(5, rate),
        Member(family=linear_family),
        _network(0.2 if is_slow else 1.0, width=96),
        Member(
            family="forest", params={"n_estimators": 60, "splitter": "random", "max_features": 0.5}
        ),
        _boosting(8, rate, reg_lambda=5, min_child_weight=3, max_bin=1_024, n_estimators=700),
        _network(0.05, heads=4, weight_decay=0.1),
        _boosting(2, 2 * rate),
        _boosting(
            4,
            rate,
            reg_lambda=10,
            min_child_weight=0.1,
            target_means_from=None,
            max_cat_to_onehot=64,
        ),
        _network(0.2, depth=3, width=96, learning_rate=0.012),
        Member(family="forest", params={"n_estimators": 60}),
    ]
    if 0 < sum(spec.type == "number" for spec in examples.inputs.specs) <= 20:
        first.append(Member(family=linear_family, params={"degree": 2}))
    random = np.random.default_rng(seed)
    draws = range(min(_MOST_DRAWS, rows // _ROWS_FOR_A_DRAW))
    drawn = [_draw_boosting(random, rate) if i % 2 else _draw_network(random) for i in draws]
    if params.target_transform is not None or not is_worth_trying(examples):
        return [_for_classes(x, classes) for x in first + drawn]
    logged = [_with_log(x) for x in (first[2], first[1], first[0])]
    drawn = [_with_log(x) if i % 4 < 2 else x for i, x in enumerate(drawn)]
    return [*first[:3], *logged[:2], first[3], logged[2], *first[4:], *drawn]


def _with_log(member: Member) -> Member:
    return _varied(member, target_transform="log")


def _varied(member: Member, **params: Any) -> Member:
    return Member(family=member.family, params=member.params | params)


def for_text(members: list[Member], encoder: str | None) -> list[Member]:
    """Linear models are seldom beaten on text, so they come first, and first of all with vectors.

    The other families gain more from an encoder than from n-grams.
    """
    plain = next(x for x in members if x.family in ("linear", "logistic"))
    others = [x for x in members if x is not plain]
    if encoder is None:
        return [plain, *others]
    both, alone = (_varied(plain, text=x, encoder=encoder) for x in ("both", "pretrained"))
    encoded = [_varied(x, text="pretrained", encoder=encoder) for x in others]
    return [both, alone, plain, *chain.from_iterable(zip(encoded, others, strict=True))]


def _log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    """Rounded to two significant digits."""
    return float(f"{np.exp(random.uniform(np.log(low), np.log(high))):.2g}")


def _draw_boosting(random: np.random.Generator, rate: float) -> Member:
    return _boosting(
        int(random.integers(2, 9)),
        round(0.7 * rate, 3),
        subsample=_log_uniform(random, 0.5, 1),
        colsample_bytree=_log_uniform(random, 0.5, 1),
        colsample_bynode=_log_uniform(random, 0.2, 1),
        min_child_weight=_log_uniform(random, 0.1, 10),
        reg_lambda=_log_uniform(random, 0.3, 20),
    )


def _draw_network(random: np.random.Generator) -> Member:
    return _network(
        _log_uniform(random, 0.03, 1.5),
        width=int(random.choice([64, 96, 128])),
        depth=int(random.integers(1, 4)),
        heads=int(random.choice([1, 1, 4])),
        dropout=round(random.uniform(0, 0.3), 2),
        weight_decay=_log_uniform(random, 0.01, 0.2),
        learning_rate=_log_uniform(random, 0.003, 0.015),
    )
