"""From a fit's cells to batches for its network. Each file is decoded once, into a scratch file."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import IO, Any, NamedTuple, Protocol

import numpy as np

from models.arrays import Array
from models.augment.images import augmented
from models.augment.params import Augment
from models.augment.sounds import SoundAugmenter
from models.families.conv.defaults import choose_windows
from models.families.conv.disk_array import DiskArray
from models.families.conv.request import ConvParams
from models.families.conv.sounds import SoundFile, frames_of
from models.networks.backbone import Backbone
from models.tables.images import open_cell, pixels
from models.tasks.tabular.examples import Examples


class Batches(NamedTuple):
    """Each goes from positions to the network's input."""

    plain: Callable[[Array], Array]
    #: For training. None where that would be the same in every epoch.
    varied: Callable[[Array], Array] | None


class Feed(Protocol):
    #: What the version's weights need, to read a cell in the same way.
    stored: dict[str, Any]

    def read(self, cells: Sequence[bytes], file: IO[bytes]) -> Batches: ...


class ImageFeed:
    def __init__(
        self,
        examples: Examples,
        backbone: Backbone,
        params: ConvParams,
        random: np.random.Generator,
    ) -> None:
        self._backbone, self._augment, self._random = backbone, params.augment, random
        self.stored: dict[str, Any] = {"windows": choose_windows(examples.rows.objects[0])}

    def read(self, cells: Sequence[bytes], file: IO[bytes]) -> Batches:
        show, backbone = partial(open_cell, windows=self.stored["windows"]), self._backbone
        on_disk = DiskArray(file, (pixels(x, backbone.size, backbone.color, show) for x in cells))

        def plain(positions: Array) -> Array:
            return on_disk.take(positions) / np.float32(255)

        def varied(positions: Array) -> Array:
            return augmented(plain(positions), self._augment, self._random)

        return Batches(plain, varied if self._augment != Augment() else None)


class SoundFeed:
    def __init__(self, examples: Examples, params: ConvParams, random: np.random.Generator) -> None:
        assert params.sample_rate is not None
        assert params.seconds is not None
        self._rate, self._length = params.sample_rate, round(params.seconds * params.sample_rate)
        self._random, self._is_augmented = random, params.augment != Augment()
        noises = examples.background.files("audio") if examples.background else []
        self._change = SoundAugmenter(params.augment, self._rate, noises, random)
        self.stored: dict[str, Any] = {"sound": {"rate": self._rate, "length": self._length}}

    def _any_loud(self, energies: Array) -> int:
        return int(self._random.choice(len(energies), p=energies / energies.sum()))

    def read(self, cells: Sequence[bytes], file: IO[bytes]) -> Batches:
        sounds = SoundFile(file, cells, self._rate, self._length)

        def plain(positions: Array) -> Array:
            pieces = [sounds.piece(row, lambda x: int(x.argmax())) for row in positions.tolist()]
            return frames_of(pieces, self._rate, self._length)

        def varied(positions: Array) -> Array:
            pieces = [self._change(sounds.piece(row, self._any_loud)) for row in positions.tolist()]
            return frames_of(pieces, self._rate, self._length)

        return Batches(plain, varied if self._is_augmented or sounds.has_long else None)
