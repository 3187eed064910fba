"""Pretrained networks that turn a text or an image into a vector.

Each cell runs alone, so that no vector depends on the rest of its batch.
"""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal

import numpy as np

from models.arrays import Array, State
from models.networks.session import open_session
from models.tables.images import pixels

type Kind = Literal["text", "image"]
#: No token is longer in practice, and the rest of a text need not be split only to be cut off.
_LETTERS_PER_TOKEN = 30
_THREADS_FOR_ONE = min(2, os.process_cpu_count() or 1)


class Embedder:
    def __init__(self, digest: str, state: State, threads: int | None) -> None:
        """`threads` are those of a job, and None where requests are served."""
        self.digest, self._threads = digest, threads or 1
        # A job gives each thread its own cells. A request has few, and two threads for each.
        self._session = open_session(state["graph"], 1 if threads else _THREADS_FOR_ONE)

    def _vector(self, cell: Any) -> Array:
        raise NotImplementedError

    def _unit_vector(self, cell: Any) -> Array:
        vector = self._vector(cell)
        return np.asarray(vector / (np.linalg.norm(vector) or 1))

    def vectors(self, _: object, cells: Sequence[Any]) -> list[Array | None]:
        """Of length 1, and None for a missing cell. This is a `ColumnEncoder`'s `prepare`."""
        distinct = list(dict.fromkeys(filter(None, cells)))
        if min(self._threads, len(distinct)) < 2:
            found = list(map(self._unit_vector, distinct))
        else:
            with ThreadPoolExecutor(self._threads) as pool:
                found = list(pool.map(self._unit_vector, distinct))
        return list(map(dict(zip(distinct, found, strict=True)).get, cells))


class TextEmbedder(Embedder):
    def __init__(self, digest: str, state: State, threads: int | None) -> None:
        import tokenizers  # Imported on first need.

        super().__init__(digest, state, threads)
        tokenizers.set_max_threads(1)
        tokenizer = tokenizers.Tokenizer.from_str(state["tokenizer"].tobytes().decode())
        tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(state["most_tokens"])
        self._encode = tokenizer.compile().encode
        self._most_letters = _LETTERS_PER_TOKEN * state["most_tokens"]
        self._takes_first_token = state["takes_first_token"]
        self._inputs = [x.name for x in self._session.get_inputs()]

    def _vector(self, text: str) -> Array:
        # A user's "[SEP]" is text like any other.
        ids = np.array([self._encode(text[: self._most_letters], encode_special_tokens=True).ids])
        given = {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids}
        by_token = self._session.run(None, {x: given[x] for x in self._inputs})[0][0]
        return np.asarray(by_token[0] if self._takes_first_token else by_token.mean(axis=0))


class ImageEmbedder(Embedder):
    def __init__(self, digest: str, state: State, threads: int | None) -> None:
        super().__init__(digest, state, threads)
        self._size = state["size"]

    def _vector(self, cell: bytes) -> Array:
        image = pixels(cell, self._size, color=True)[None] / np.float32(255)
        return np.asarray(self._session.run(None, {"image": image})[0][0])


EMBEDDERS: dict[Kind, type[Embedder]] = {"text": TextEmbedder, "image": ImageEmbedder}
