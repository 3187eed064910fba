"""The verdict on each shadow and canary, from the outcomes since it was set."""

from collections.abc import Iterator

import numpy as np
import sqlalchemy as sa

from app.db.schema import logs
from app.predictions.blocks import Block, Log
from app.predictions.open_trials import describe_trial, open_trials
from app.predictions.samples import Sample, Samples
from app.predictions.shapes import Trial
from app.predictions.state import SECOND
from models.insight.decay import FEWEST_ROWS_FOR_VERDICT, find_verdict

_MOST_ROWS = 50_000


def judge_trials(log: Log, samples: Samples) -> Iterator[Trial]:
    for trial, _ in open_trials(log.connection, log.model_id):
        _judge(log, samples, trial)
        yield trial


def _judge(log: Log, samples: Samples, trial: Trial) -> None:
    is_shadow, since = trial.kind == "shadow", int(trial.since.timestamp() * SECOND)
    blocks = [x for x in log.blocks("labelled") if x.last_at >= since]
    candidate = [x for x in blocks if (x.version, x.is_shadow) == (trial.version, is_shadow)]
    baseline = [x for x in blocks if (x.version, x.is_shadow) == (trial.against, False)]
    baseline_head, candidate_head = samples.head(trial.against), samples.head(trial.version)
    if baseline and candidate and baseline_head and candidate_head:
        first = samples.uniform(
            baseline_head, baseline, _sample_rate(candidate if is_shadow else baseline), since
        )
        second = samples.uniform(candidate_head, candidate, _sample_rate(candidate), since)
        if is_shadow:
            first, second = _common_rows(first, second), _common_rows(second, first)
        trial.rows = len(second.measured)
        found = find_verdict(first.measured, second.measured, paired=is_shadow)
        trial.verdict, trial.metric, trial.figures = found
    trial.detail = describe_trial(trial, "outcomes")
    if trial.rows < FEWEST_ROWS_FOR_VERDICT:
        trial.detail += f" A verdict needs {FEWEST_ROWS_FOR_VERDICT} on each side."
    fault = log.connection.scalar(sa.select(logs.c.shadow_fault).filter_by(model_id=log.model_id))
    if is_shadow and fault and fault["version"] == trial.version:
        trial.detail += f" It failed to score some rows: {fault['detail']}"


def _sample_rate(blocks: list[Block]) -> float:
    return _MOST_ROWS / int(sum(x.rows for x in blocks))


def _common_rows(sample: Sample, other: Sample) -> Sample:
    """The rows of `sample` that `other` has too. A shadow's rows keep their key and time."""
    ids, other_ids = (
        x.frame["hash"].to_numpy() ^ x.frame["time"].to_numpy().view(np.uint64)
        for x in (sample, other)
    )
    return sample.where(np.isin(ids, other_ids))
