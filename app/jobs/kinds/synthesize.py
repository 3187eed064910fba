"""Draw labelled images from fonts into a dataset."""

from collections.abc import Iterator
from itertools import batched

import polars as pl

from app.datasets.base import BaseDataset
from app.datasets.ingest import stage
from app.datasets.source import Source
from app.db import blobs
from app.jobs.kinds.context import JobContext
from app.jobs.kinds.reading import read_table
from app.jobs.kinds.shapes import SynthesizeRequest
from models.errors import InputError, quote
from models.synthetic.mark import synthetic_rows
from models.synthetic.request import LONGEST_LABEL
from models.tables.columns import TypeOptions
from models.tables.table import Table

_ROWS_IN_A_PART = 2_000


def _with_defaults_from(request: SynthesizeRequest, table: Table) -> SynthesizeRequest:
    """Fill the request's unset fields from the table's labels and real images."""
    from models.synthetic.draw import infer_style

    real = table.take((~synthetic_rows(table)).nonzero()[0])
    labels = table.texts(request.target, verbatim=True).drop_nulls().unique().sort().to_list()
    if request.labels is None and len(longest := max(labels, key=len)) > LONGEST_LABEL:
        detail = f"The label {quote(longest)} has over {LONGEST_LABEL} characters to draw."
        raise InputError("invalid_target", detail)
    found = infer_style(real.files("image")) | {"labels": labels}
    if request.height or request.width:
        found |= {"height": None, "width": None}
    return request.model_copy(update=found | request.model_dump(exclude_none=True))


def synthesize(context: JobContext) -> None:
    from models.synthetic.draw import Painter
    from models.synthetic.glyphs import typefaces_by_label

    job, database = context.job, context.database
    request, base, column = SynthesizeRequest(**job.request), None, "image"
    if request.append_to:
        base = BaseDataset(database, request.append_to)
        request = _with_defaults_from(request, read_table(context, request.append_to, "append_to"))
        column = base.dataset.file_column(["image"]).name
    labels = list(dict.fromkeys(request.labels or ()))
    fonts = read_table(context, request.fonts, "fonts").files("font")
    faces = typefaces_by_label(fonts, labels, context.warnings)
    names = [x.name for x in base.columns] if base else [column, request.target]
    run, total = context.run(request.seed, 0), len(labels) * request.per_label

    def parts() -> Iterator[pl.DataFrame]:
        drawn = batched(Painter(request, faces).images(), _ROWS_IN_A_PART, strict=False)
        for number, rows in enumerate(drawn):
            run.report(number * _ROWS_IN_A_PART / total)
            cells = dict(zip([request.target, column], zip(*rows, strict=True), strict=True))
            blank = pl.repeat(None, len(rows), dtype=pl.String, eager=True)
            yield pl.DataFrame({x: cells.get(x, blank) for x in names})

    source = Source(names, parts(), warnings=context.warnings, types={request.target: "category"})
    with blobs.writing(database) as blob:
        staged = stage(blob, source, TypeOptions(), base=base)
        context.finish_with_dataset(staged, request.name or f"{job.model}-synthetic")
