"""Score a dataset into a file, one block of rows at a time."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import accumulate, chain
from typing import Any

import polars as pl

from app.datasets.tables import StoredTable
from app.db import blobs
from app.jobs.kinds import cluster
from app.jobs.kinds.context import JobContext
from app.jobs.kinds.reading import warn_about_erased
from app.jobs.kinds.score_file import ScoreFile, answer_columns, beside_kept, finish_with_file
from app.recommend.log import read_user_events
from app.registry.records import read_version
from models import artifact
from models.catalog import load_predictor
from models.errors import CellError
from models.networks.library import LIBRARY, digests_in
from models.tables.table import Table
from models.tasks.base import PredictOptions, Predictor
from models.tasks.recommend.recommender import RECOMMENDATION

_BLOCK_ROWS, _BLOCK_ANSWER_CELLS = 50_000, 2_000_000
#: Scored rows, and the warnings about them.
_Block = tuple[pl.DataFrame, list[str]]


def score(context: JobContext) -> None:
    job, request = context.job, context.job.request
    stored = StoredTable(context.database, request["dataset"], job.model)
    # Rows that the upload skipped are absent here too, which matters when lining the files up.
    warnings = dict.fromkeys(x.describe() for x in stored.skipped)
    with blobs.writing(context.database) as blob:
        file = ScoreFile(blob, request["format"])
        for frame in _scored(context, stored, warnings):
            file.add(frame)
        warn_about_erased(context, stored, file.rows)
        finish_with_file(context, file, warnings)


def _scored(
    context: JobContext, stored: StoredTable, warnings: dict[str, None]
) -> Iterator[pl.DataFrame]:
    job, request, run = context.job, context.job.request, context.run(0, stored.profile.rows)
    state, done = read_version(context.database, job.model, job.version).state, 0
    with ExitStack() as stack:
        if cluster.uses_cluster(context.settings, stored) and job.task != RECOMMENDATION.name:
            client = stack.enter_context(cluster.connected(context.settings))
            pieces = list(zip(stored.pieces, accumulate([0, *stored.part_rows]), strict=False))
            networks = list(map(LIBRARY.store.read, digests_in(state)))
            parts: Iterable[Iterable[_Block]] = cluster.in_order(
                client, _score_piece, pieces, (artifact.pack(state), networks, request)
            )
        else:
            predictor = load_predictor(state)
            events = partial(read_user_events, context.database, job.model)
            options = replace(_options(request), events_by_user=events)
            parts = (_score_part(predictor, x, done, request, options) for x in stored.parts())
        for frame, messages in chain.from_iterable(parts):
            warnings.update(dict.fromkeys(messages if len(warnings) < 20 else ()))
            yield frame
            done += len(frame)
            run.report(done / stored.profile.rows)


def _score_piece(
    piece: tuple[Callable[[], Table], int], shared: tuple[bytes, list[bytes], dict[str, Any]]
) -> list[_Block]:
    """On a worker of the cluster."""
    (read, first_row), (weights, networks, request) = piece, shared
    _held = list(map(LIBRARY.load_packed, networks))
    predictor = load_predictor(artifact.unpack(weights))
    return list(_score_part(predictor, read(), first_row, request, _options(request)))


def _options(request: dict[str, Any]) -> PredictOptions:
    # A job that an earlier release queued has no `interval`.
    return PredictOptions(request["threshold"], interval=request.get("interval"))


def _score_part(
    predictor: Predictor,
    part: Table,
    first_row: int,
    request: dict[str, Any],
    options: PredictOptions,
) -> Iterator[_Block]:
    # The first block is small, to learn how wide an answer is.
    start, step = 0, 1_000
    while start < len(part):
        block = Table(part.frame.slice(start, step), part.profile)
        try:
            rows = predictor.inputs.read_columns(block.frame, block.profile)
        except CellError as error:
            raise error.at(f"Row {first_row + start + error.row + 1}") from None
        answers = answer_columns(predictor.predict(rows, options))
        yield beside_kept(answers, block, request["keep"], request["format"]), rows.warnings
        start, step = start + len(block), min(_BLOCK_ROWS, _BLOCK_ANSWER_CELLS // len(answers))
