"""Whether a search can try a pretrained encoder on the table's text, within its budget."""

import time
from concurrent.futures import Future
from threading import Thread

from models.errors import InputError, quote
from models.families.auto import AutoParams
from models.features.pretrained import columns_of, encoder_for
from models.networks.embedders import Embedder
from models.networks.library import LIBRARY
from models.tasks.tabular.examples import Examples

#: Shares of the search's time: the most to wait for a download, and for encoding every text.
_FETCH_SHARE, _ENCODE_SHARE = 0.4, 0.6
_TEXTS_TIMED = 24


class EncoderSkipped(Exception):
    """Its text says why, for a warning."""


def _fetched_within(name: str, seconds: float) -> Embedder:
    found = Future[Embedder]()

    def fetch() -> None:
        try:
            found.set_result(LIBRARY.obtain("text", name)[0])
        except Exception as error:
            found.set_exception(error)

    # A hub that never answers must not keep the job from ending.
    Thread(target=fetch, daemon=True).start()
    try:
        return found.result(max(seconds, 0))
    except TimeoutError:
        raise EncoderSkipped(
            f"{quote(name)} was not ready within the budget. Check the worker's network, and raise "
            "`budget_seconds` or ask for it with `params.text`."
        ) from None


def prepare_encoder(
    examples: Examples, validation: Examples, params: AutoParams, seconds: float
) -> tuple[str, float]:
    """Encodes the texts of these rows. Gives the encoder, and the seconds for the test rows."""
    inputs, columns = examples.inputs, columns_of("text", examples.inputs, examples.rows)
    started = time.monotonic()
    try:
        name = encoder_for(params, [cells for _, cells in columns])
        embedder = _fetched_within(name, _FETCH_SHARE * seconds)
    except InputError as error:
        raise EncoderSkipped(error.detail) from None
    needed = 0.0
    for _, cells in columns:
        distinct, began = list(dict.fromkeys(cells)), time.monotonic()
        embedder.vectors(None, some := distinct[:: len(distinct) // _TEXTS_TIMED + 1])
        needed += (time.monotonic() - began) * len(distinct) / len(some)
    # The test rows are about as many as those for validation.
    test_seconds = needed * len(validation) / len(examples)
    if needed + 2 * test_seconds > _ENCODE_SHARE * (seconds - time.monotonic() + started):
        enough = (
            round((needed + 2 * test_seconds) / _ENCODE_SHARE + params.budget_seconds - seconds, -1)
            + 10
        )
        raise EncoderSkipped(f"It needs a `budget_seconds` of about {enough:.0f} for these texts.")
    for spec, _ in columns:
        for part in (examples, validation):
            part.rows.prepared(inputs.ordered.index(spec), spec, embedder.vectors)
    return name, test_seconds
