"""Which inputs go through a pretrained network, and through which."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from models.arrays import State
from models.column_types.novelty import fit_novelty
from models.column_types.vectors import fit_vectors
from models.errors import InputError
from models.features.inputs import Inputs
from models.features.params import FeatureParams, TextParams
from models.features.rows import Rows
from models.networks.embedders import Kind
from models.networks.language import is_english
from models.networks.library import LIBRARY
from models.tables.columns import Input


def columns_of(kind: Kind, inputs: Inputs, rows: Rows) -> list[tuple[Input, Sequence[Any]]]:
    """Lists of tags are no text in this sense."""
    pairs = zip(inputs.non_numeric, rows.objects, strict=True)
    return [(spec, cells) for spec, cells in pairs if spec.type == kind and not spec.separator]


def encoder_for(params: TextParams, columns: Sequence[Sequence[str | None]]) -> str:
    """The one that is named, or else the default for the language of these columns of text."""
    if not columns:
        raise InputError(
            "invalid_request",
            "`params.text` has no effect without a column of text. For short texts that were "
            'taken for categories, set the column\'s type to "text".',
        )
    return params.encoder or LIBRARY.default("text", all(map(is_english, columns)))


def with_networks_named[P: FeatureParams](params: P, inputs: Inputs, rows: Rows) -> P:
    names = {}
    if params.uses_encoder:
        texts = [cells for _, cells in columns_of("text", inputs, rows)]
        names["encoder"] = encoder_for(params, texts)
    if columns_of("image", inputs, rows):
        names["image_base"] = params.image_base or LIBRARY.default("image")
    return params.model_copy(update=names) if names else params


def fit_pretrained(inputs: Inputs, rows: Rows, params: FeatureParams) -> list[State]:
    """The states of their encoders."""
    params = with_networks_named(params, inputs, rows)

    def states(kind: Kind, name: str | None) -> Iterator[State | None]:
        for spec, _ in columns_of(kind, inputs, rows) if name else ():
            embedder, network = LIBRARY.obtain(kind, str(name))
            vectors = rows.prepared(inputs.ordered.index(spec), spec, embedder.vectors)
            if params.measures_novelty:
                yield fit_novelty(spec.name, network, vectors)
            else:
                yield fit_vectors(spec.name, network, vectors, params.max_dimensions)

    encoder = params.encoder if params.uses_encoder else None
    return list(filter(None, chain(states("text", encoder), states("image", params.image_base))))
