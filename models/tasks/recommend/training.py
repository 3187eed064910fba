"""Train any recommender family."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from models.arrays import Array, State
from models.artifact import pack, unpack
from models.family import Family
from models.insight.intervals import intervals
from models.run import Run
from models.tables.columns import TypeOptions
from models.tables.table import Table
from models.tasks.base import Fit, Order, Stored, Trained
from models.tasks.recommend.engine import Taste
from models.tasks.recommend.evaluation import evaluate, pair_keys, score
from models.tasks.recommend.interactions import Interactions
from models.tasks.recommend.material import Material, gather
from models.tasks.recommend.recommender import Recommender
from models.tasks.recommend.requests import RecommendRequest
from models.tasks.recommend.scoring import HeldOut, best_baseline, item_means
from models.tasks.reports import BySplit, Report
from models.tasks.requests import FEWEST_ROWS_TO_SPLIT
from models.tasks.split import describe_fit, is_trial, split_rows, split_warnings

__all__ = ["Lesson", "evaluate", "score", "train"]

#: Lists are scored for a sample of the users, which costs a pass over the catalog each.
_USERS_SCORED_IN_TRAINING = 1_500
_PRIORS = (1.0, 2.0, 5.0, 10.0, 20.0, 50.0)


@dataclass(frozen=True)
class Lesson:
    """What a recommender family's `fit(lesson, validation, params, run)` learns from."""

    material: Material
    data: Interactions
    #: μ per item, then the global mean.
    means: Array


def train(order: Order, run: Run) -> Trained:
    family, request = order.family, order.request
    material = gather(request, order.tables, order.updates)
    data, k = material.data, request.params.k
    parts = split_rows(len(data), request.split, request.seed, times=data.times)
    refit = request.refit and parts.holds_out
    training = data.take(parts.train)
    taste_of = _tastes(training, material)

    def held_out(rows: Array, seen: Interactions) -> HeldOut:
        seen_by = _tastes(seen, material)
        return HeldOut(
            data.take(rows),
            material.scale,
            taste_of,
            lambda user: seen_by(user).items,
            data.shape[1],
            _USERS_SCORED_IN_TRAINING,
        )

    scored = {"validation": held_out(parts.validation, training)} if len(parts.validation) else {}
    if len(parts.test):
        scored["test"] = held_out(
            parts.test, data.take(np.delete(np.arange(len(data)), parts.test))
        )
    params = _with_prior(request.params, training, scored.get("validation"))

    def fit(
        on: Interactions, validation: HeldOut | None, params: object, run: Run
    ) -> tuple[Fit, Recommender]:
        lesson = Lesson(material, on, item_means(on, prior))
        result: Fit = family.import_trainer().fit(lesson, validation, params, run)
        return result, Recommender(family, unpack(pack(_state(family, request, lesson, result))))

    prior = params.mean_prior
    measured, recommender = fit(
        training, scored.get("validation"), params, run.within(0.05, 0.55 if refit else 0.9, "fit")
    )
    judged = {
        x: own.judge(recommender.engine, recommender.popularity, k) for x, own in scored.items()
    }
    metrics = {name: whole for name, (whole, _) in judged.items()}
    metrics["train"] = held_out(parts.train, training).rating_metrics(recommender.engine.ratings)
    archive = _archive(training, prior, k)
    baselines = {
        x: own.baselines(archive["counts"], archive["means"], k) for x, own in scored.items()
    }

    reported_on, found = "test" if "test" in baselines else "validation", {}
    if scored and not is_trial(request.split):
        users = scored[reported_on].data.users
        found = intervals(*judged[reported_on], len(users), users)

    def before_refit() -> tuple[Stored, Table]:
        # With the training rows as its history, so that it knows nothing of the others.
        lesson = Lesson(replace(material, uploaded=training), training, item_means(training, prior))
        stored = Stored(_state(family, request, lesson, measured), _archive(training, prior, k))
        return stored, _as_table(data.take(np.union1d(parts.validation, parts.test)), material)

    served = measured
    if refit:
        del recommender, scored, judged
        served, recommender = fit(data, None, measured.params, run.within(0.6, 0.95, "refit"))
        archive = _archive(data, prior, k)

    warnings = split_warnings(len(data), request.split, parts) + served.warnings
    if incomplete := material.rows["incomplete"]:
        warnings.append(f"{incomplete} rows lack a user, an item or a rating and were left out.")
    report = Report(
        inputs=recommender.inputs.specs,
        feedback=material.scale,
        objective=f"ndcg_at_{k}",
        intervals=found,
        params=served.params.model_dump(mode="json"),
        metrics=BySplit(**metrics),
        baseline=BySplit(**{name: best_baseline(own) for name, own in baselines.items()}),
        metrics_describe=describe_fit(parts, refit),
        rows={name: len(rows) for name, rows in parts.named().items()}
        | material.rows
        | {"learned_from": len(data if refit else training)},
        warnings=warnings,
        evaluation={"rows": reported_on, "baselines": baselines[reported_on]} if baselines else {},
        details={
            "users": data.shape[0],
            "items": data.shape[1],
            "attributes": material.item_attributes.fields,
        }
        | served.details
        | measured.choices,
    )
    return Trained(recommender.state, archive, report, before_refit if parts.holds_out else None)


def _tastes(data: Interactions, material: Material) -> Callable[[int], Taste]:
    starts = data.starts()

    @cache
    def taste_of(user: int) -> Taste:
        rows = slice(starts[user], starts[user + 1])
        items, values = data.items[rows], data.values[rows]
        return Taste(
            user, items, values, material.scale.likes(values), material.user_attributes.record(user)
        )

    return taste_of


def _with_prior(params: Any, training: Interactions, validation: HeldOut | None) -> Any:
    prior = params.mean_prior
    if prior is None and validation is not None:
        items, values = validation.data.items, validation.data.values
        prior = min(
            _PRIORS, key=lambda x: float(np.mean((item_means(training, x)[items] - values) ** 2))
        )
    elif prior is None:
        prior = 0.0 if len(training) < FEWEST_ROWS_TO_SPLIT else 5.0
    return params.model_copy(update={"mean_prior": prior})


def _state(family: Family, request: RecommendRequest, lesson: Lesson, fit: Fit) -> State:
    material, data = lesson.material, lesson.data
    liked = np.bincount(data.items, material.scale.likes(data.values).clip(max=1), data.shape[1])
    history = material.uploaded
    # Whether a user's uploaded rows are exactly what this fit learned of them.
    learned = np.diff(history.starts()) == np.diff(data.starts())
    learned[material.users_with_feedback] = False
    return {
        "family": family.name,
        "task": "recommendation",
        "scale": material.scale.model_dump(),
        "columns": request.model_dump(include={"user", "item", "rating"}),
        "users": list(material.users),
        "items": list(material.items),
        "history": {
            "starts": history.starts(),
            "items": history.items,
            "values": history.values,
            "learned": learned,
        },
        "user_attributes": material.user_attributes.state,
        "item_attributes": material.item_attributes.state,
        "popularity": (liked / data.shape[0]).astype(np.float32),
        "weights": fit.weights,
    }


def _archive(data: Interactions, prior: float, k: int) -> State:
    counts = np.bincount(data.items, minlength=data.shape[1]).astype(np.float32)
    return {"pairs": pair_keys(data), "counts": counts, "means": item_means(data, prior), "k": k}


def _as_table(data: Interactions, material: Material) -> Table:
    users, items = (pl.Series(list(ids)) for ids in (material.users, material.items))
    frame = pl.DataFrame(
        {"user": users[data.users], "item": items[data.items], "rating": data.values}
    )
    return Table.infer(frame, TypeOptions(infer=False))
