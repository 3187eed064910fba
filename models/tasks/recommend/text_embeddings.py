"""A vector for each item's text, from a pretrained encoder."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import TypedDict

import numpy as np

from models.arrays import Array, State
from models.column_types.vectors import VectorEncoder, fit_vectors
from models.errors import InputError
from models.features.params import TextParams
from models.features.pretrained import encoder_for
from models.networks.library import LIBRARY
from models.tables.cells import TAG_SEPARATOR
from models.tables.columns import Input
from models.tasks.recommend.attributes import AttributeTable
from models.tasks.recommend.events import Attributes

#: An engine finds an item's vector under this key of its attributes. No attribute has the name.
MEANING = "\0meaning"
_DIMENSIONS, _VALUES_READ = 64, 1_000


class TextEmbeddingState(TypedDict):
    #: The attributes that make up an item's text.
    fields: list[str]
    encoder: State
    #: Shaped (items, dimensions). Each has length 1, or 0 without a text.
    vectors: Array
    #: Of the likeness of two items, the rest being that of their words and tags.
    share: float


def _text_of(record: Attributes, fields: Sequence[str]) -> str:
    return ". ".join(x for name in fields if isinstance(x := record.get(name), str))


def _is_prose(values: Sequence[object]) -> bool:
    """Unlike codes, addresses and lists of tags."""
    texts = [x for x in values[:_VALUES_READ] if isinstance(x, str)]
    worded = sum(TAG_SEPARATOR not in x and (" " in x or not x.isascii()) for x in texts)
    return 2 * worded > len(texts)


def _at_unit_length(vectors: Array) -> Array:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / lengths.clip(min=1e-9), np.float32)


def _encoder(state: State) -> VectorEncoder:
    return VectorEncoder(Input(name="text", type="text"), state)


def fit_text_embeddings(attributes: AttributeTable, params: TextParams) -> TextEmbeddingState:
    no_text = InputError(
        "invalid_request",
        "`params.text` needs `items` with texts that differ, such as titles or descriptions.",
    )
    if not (fields := [x for x in attributes.fields if _is_prose(attributes.column(x)[0])]):
        raise no_text
    texts = [_text_of(attributes.record(row, fields), fields) for row in range(attributes.size)]
    embedder, network = LIBRARY.obtain("text", encoder_for(params, [texts]))
    found = embedder.vectors(None, texts)
    if (state := fit_vectors("text", network, found, _DIMENSIONS)) is None:
        raise no_text
    vectors = _at_unit_length(_encoder(state).transform(found))
    share = 1.0 if params.text == "pretrained" else 0.5
    return TextEmbeddingState(fields=fields, encoder=state, vectors=vectors, share=share)


class TextEmbeddings:
    def __init__(self, state: TextEmbeddingState) -> None:
        self._fields, self._encoder = state["fields"], _encoder(state["encoder"])
        self.vectors, self.share = state["vectors"], state["share"]

    def updated(
        self, before: AttributeTable, records: Mapping[int, Attributes], size: int
    ) -> TextEmbeddings:
        """Only a text that has changed is encoded, which a new price or stock does not."""
        texts = {row: _text_of(record, self._fields) for row, record in records.items()}
        for row in [x for x in texts if x < before.size]:
            if texts[row] == _text_of(before.record(row), self._fields):
                del texts[row]
        if not texts and size == len(self.vectors):
            return self
        patched, encoder = copy(self), self._encoder
        patched.vectors = np.pad(self.vectors, ((0, size - len(self.vectors)), (0, 0)))
        found = encoder.transform(encoder.embedder.vectors(None, list(texts.values())))
        patched.vectors[list(texts)] = _at_unit_length(found)
        return patched
