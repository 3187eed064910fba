"""The verdict on each shadow and canary, from the outcomes since it was set."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal

import numpy as np
import sqlalchemy as sa

from app.db.schema import alias_moves, aliases, logs, versions
from app.predictions.blocks import Block, Log
from app.predictions.samples import Sample, Samples
from app.predictions.shapes import Trial
from app.predictions.state import SECOND
from models.insight.decay import FEWEST_ROWS_FOR_VERDICT, find_verdict

_MOST_ROWS = 50_000
_SENTENCES = {
    "better": "is better than version {}, beyond noise",
    "worse": "is worse than version {}, beyond noise",
    "same": "is as good as version {}, within 5%",
    "undecided": "cannot be told from version {} yet",
}


def trials_of(log: Log, samples: Samples) -> Iterator[Trial]:
    named = sa.select(aliases, versions.c.number).join_from(aliases, versions)
    named = named.where(aliases.c.model_id == log.model_id).order_by(aliases.c.name)
    for alias in log.connection.execute(named).all():
        kind: Literal["shadow", "canary"]
        for kind in ("shadow", "canary"):
            if (version := getattr(alias, kind)) is not None:
                since = _since(log, alias.name, alias.number, kind, version)
                sides = {"alias": alias.name, "version": version, "against": alias.number}
                open_end = {"rows": 0, "verdict": "undecided", "metric": None, "figures": None}
                trial = Trial(**sides, **open_end, kind=kind, since=since, detail="")
                _judge(log, samples, trial)
                yield trial


def _since(log: Log, alias: str, number: int, kind: str, version: int) -> datetime:
    """A change of the canary's share does not start its trial anew."""
    moves = alias_moves.select().filter_by(model_id=log.model_id, alias=alias)
    found: list[datetime] = []
    for move in log.connection.execute(moves.order_by(alias_moves.c.id.desc()).limit(1_000)).all():
        if found and (move.version, (getattr(move, kind) or {}).get("version")) != (
            number,
            version,
        ):
            break
        found.append(move.created_at)
    return found[-1]


def _judge(log: Log, samples: Samples, trial: Trial) -> None:
    is_shadow, since = trial.kind == "shadow", int(trial.since.timestamp() * SECOND)
    blocks = [x for x in log.blocks("labelled") if x.last_at >= since]
    theirs = [x for x in blocks if (x.version, x.is_shadow) == (trial.version, is_shadow)]
    ours = [x for x in blocks if (x.version, x.is_shadow) == (trial.against, False)]
    our_head, their_head = samples.head(trial.against), samples.head(trial.version)
    if ours and theirs and our_head and their_head:
        first = samples.evenly(our_head, ours, _share(theirs if is_shadow else ours), since)
        second = samples.evenly(their_head, theirs, _share(theirs), since)
        if is_shadow:
            first, second = _shared(first, second), _shared(second, first)
        trial.rows = len(second.measured)
        found = find_verdict(first.measured, second.measured, paired=is_shadow)
        trial.verdict, trial.metric, trial.figures = found
    sentence = _SENTENCES[trial.verdict].format(trial.against)
    trial.detail = f"The {trial.kind}, version {trial.version}, {sentence}"
    if figures := trial.figures:
        trial.detail += f": its {trial.metric} is {figures.second:.4g} against {figures.first:.4g}"
    trial.detail += f", on {trial.rows:,} outcomes."
    if trial.rows < FEWEST_ROWS_FOR_VERDICT:
        trial.detail += f" A verdict needs {FEWEST_ROWS_FOR_VERDICT} on each side."
    fault = log.connection.scalar(sa.select(logs.c.shadow_fault).filter_by(model_id=log.model_id))
    if is_shadow and fault and fault["version"] == trial.version:
        trial.detail += f" It failed to score some rows: {fault['detail']}"


def _share(blocks: list[Block]) -> float:
    return _MOST_ROWS / int(sum(x.rows for x in blocks))


def _shared(sample: Sample, other: Sample) -> Sample:
    """A shadow's row has the key and the time of the row that it scored."""
    ours, theirs = (
        x.frame["hash"].to_numpy() ^ x.frame["time"].to_numpy().view(np.uint64)
        for x in (sample, other)
    )
    return sample.where(np.isin(ours, theirs))
