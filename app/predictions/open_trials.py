"""A model's shadows and canaries, before they are judged, and the sentence for a verdict."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any, Literal

import sqlalchemy as sa

from app.db.schema import alias_moves, aliases, versions
from app.predictions.shapes import Trial

_SENTENCES = {
    "better": "is better than version {}, beyond noise",
    "worse": "is worse than version {}, beyond noise",
    "same": "is as good as version {}, within 5%",
    "undecided": "cannot be told from version {} yet",
}


def open_trials(connection: sa.Connection, model_id: str) -> Iterator[tuple[Trial, list[int]]]:
    """Each with the ids of the alias's moves since it was set."""
    named = sa.select(aliases, versions.c.number).join_from(aliases, versions)
    named = named.where(aliases.c.model_id == model_id).order_by(aliases.c.name)
    for alias in connection.execute(named).all():
        kind: Literal["shadow", "canary"]
        for kind in ("shadow", "canary"):
            if (version := getattr(alias, kind)) is not None:
                moves = _moves(connection, alias, kind)
                sides = {"alias": alias.name, "version": version, "against": alias.number}
                open_end = {"rows": 0, "verdict": "undecided", "metric": None, "figures": None}
                trial = Trial(**sides, **open_end, kind=kind, since=moves[-1].created_at, detail="")
                yield trial, [x.id for x in moves]


def _moves(connection: sa.Connection, alias: sa.Row[Any], kind: str) -> list[sa.Row[Any]]:
    """The newest first. A change of the canary's share does not start its trial anew."""

    def keeps_trial(move: sa.Row[Any]) -> bool:
        tried = (getattr(move, kind) or {}).get("version")
        return (move.version, tried) == (alias.number, getattr(alias, kind))

    query = alias_moves.select().filter_by(model_id=alias.model_id, alias=alias.name)
    last, *earlier = connection.execute(query.order_by(alias_moves.c.id.desc()).limit(1_000))
    return [last, *takewhile(keeps_trial, earlier)]


def describe_trial(trial: Trial, rows_are: str) -> str:
    sentence = _SENTENCES[trial.verdict].format(trial.against)
    detail = f"The {trial.kind}, version {trial.version}, {sentence}"
    if figures := trial.figures:
        detail += f": its {trial.metric} is {figures.second:.4g} against {figures.first:.4g}"
    return f"{detail}, on {trial.rows:,} {rows_are}."
