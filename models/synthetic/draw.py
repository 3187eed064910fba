"""Draw labels with varied distortion, blur and contrast."""

from collections.abc import Iterator, Mapping, Sequence
from math import cos, radians, sin
from typing import Any

import numpy as np
from PIL import Image, ImageFilter
from PIL.PngImagePlugin import PngInfo
from scipy.ndimage import gaussian_filter

from models.arrays import Array
from models.augment.images import augmented
from models.augment.params import Augment
from models.augment.preview import as_png
from models.synthetic import mark
from models.synthetic.glyphs import Typeface
from models.synthetic.request import MOST_PIXELS, SyntheticRequest
from models.tables.images import open_cell

_USUAL_HEIGHT, _REAL_IMAGES_READ = 32, 200
#: A shape is placed on a canvas of at least this height, and shrunk from there.
_CANVAS_HEIGHT = 80


def infer_style(cells: Sequence[bytes]) -> dict[str, Any]:
    """The fields of a request that make its images resemble these."""
    images = [open_cell(x) for x in cells[:: len(cells) // _REAL_IMAGES_READ + 1]]
    if not images:
        return {}
    size = np.median([x.size for x in images], axis=0)
    width, height = (size * min(1, 64 / size[1])).clip(8, 256).astype(int).tolist()
    greys = [np.asarray(x.convert("L"), float) for x in images]
    # The border is background, and the ink draws the mean away from it.
    dark = np.mean([x.mean() < np.median([*x[0], *x[-1], *x[:, 0], *x[:, -1]]) for x in greys])
    ink = "dark" if dark > 0.85 else "light" if dark < 0.15 else "both"
    color = any(x.mode == "RGB" and np.ptp(np.asarray(x), axis=2).any() for x in images)
    return {"width": width, "height": height, "ink": ink, "color": color}


class Painter:
    def __init__(self, request: SyntheticRequest, faces: Mapping[str, Sequence[Typeface]]) -> None:
        self._request, self._faces = request, faces
        self._random = np.random.default_rng(request.seed)
        height = request.height or _USUAL_HEIGHT
        widest = max(np.median([y.shapes[x].width / y.tallest for y in faces[x]]) for x in faces)
        width = request.width or round(height * max(1, 0.8 * widest))
        self._size = min(width, 256, MOST_PIXELS // height), height
        self._png_text = PngInfo()
        self._png_text.add_text(mark.KEY, mark.TEXT)

    def images(self) -> Iterator[tuple[str, bytes]]:
        """The labels take turns, so that any stretch of rows has them all."""
        for _ in range(self._request.per_label):
            for label, faces in self._faces.items():
                ink = self._placed(faces[int(self._random.integers(len(faces)))], label)
                yield label, as_png(self._painted(ink), pnginfo=self._png_text)

    def _placed(self, face: Typeface, label: str) -> Array:
        """How much ink each pixel has."""
        amount, shape, zoom = (
            self._request.distortion,
            face.shapes[label],
            -(-_CANVAS_HEIGHT // self._size[1]),
        )
        width, height = (zoom * side for side in self._size)
        size, stretch, turn, slant, right, down, bold = amount * self._random.uniform(-1, 1, 7)
        scale = (0.7 + 0.25 * size) * height / face.tallest
        across = min(scale * 1.5**stretch, 0.9 * width / shape.width)
        # A long word would leave the image if it turned as far as a letter.
        angle = radians(20 * turn * min(1, shape.height / shape.width))
        turned = np.array([[cos(angle), -sin(angle)], [sin(angle), cos(angle)]])
        forward = turned @ [[across, 0.4 * slant * scale], [0, scale]]
        room = np.maximum([width, height] - np.abs(forward) @ shape.size, 0) / 2
        middle = np.array([width, height]) / 2 + room * [right, down]
        back = np.linalg.inv(forward)
        mapping = np.column_stack([back, np.array(shape.size) / 2 - back @ middle]).ravel().tolist()
        canvas = shape.transform(
            (width, height), Image.Transform.AFFINE, mapping, Image.Resampling.BILINEAR
        )
        if bold > 0.15:
            canvas = canvas.filter(ImageFilter.MaxFilter(3))
        ink = np.asarray(canvas.reduce(zoom), np.float32)[None, ..., None] / 255
        return np.asarray(augmented(ink, Augment(grid=0.12 * amount), self._random)[0])

    def _painted(self, ink: Array) -> Array:
        request, uniform = self._request, self._random.uniform
        spread = request.blur * uniform() * self._size[1] / 20
        ink = gaussian_filter(ink, (spread, spread, 0))
        ink /= max(ink.max(), 1e-3)
        lost = request.contrast * uniform()
        dark = lost * uniform()
        ends = np.array([[dark], [dark + 1 - lost]])
        if request.color:
            tints = uniform(-0.3, 0.3, (2, 3))
            ends = ends + tints - tints.mean(axis=1, keepdims=True)
        is_dark = request.ink == "dark" or (request.ink != "light" and uniform() < 0.5)
        background, foreground = ends[::-1] if is_dark else ends
        image = background + (foreground - background) * ink
        image += request.noise * uniform() * self._random.standard_normal(image.shape)
        return np.asarray(image.clip(0, 1))
