"""Images of floats and of wide integers come out as their picture, on one scale in a version."""

import io
import struct
import zlib
from functools import partial

import numpy as np
import pytest
from onnx import TensorProto, helper
from PIL import Image

from models.families.conv.engine import ConvEngine
from models.features.rows import Rows
from models.tables.deep_images import shared_windows
from models.tables.images import ImageReader, depth_of, open_cell, open_plainly, pixels
from tests.support.pictures import file_of

RAMP = np.arange(256.0).reshape(16, 16)


def tiff(values):
    """Written here, as Pillow writes few of the types that it reads."""
    (height, width, bands), size = np.atleast_3d(values).shape, values.dtype.itemsize
    tags = {256: width, 257: height, 258: 8 * size, 259: 1, 262: 1 + (bands > 1), 273: 8}
    tags |= {277: bands, 278: height, 279: values.nbytes, 339: "uif".index(values.dtype.kind) + 1}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    start = struct.pack("<2sHI", b"II", 42, 8 + values.nbytes)
    return start + values.tobytes() + struct.pack("<H", len(tags)) + entries + bytes(4)


def color_png(values):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = struct.pack(">IIBBBBB", values.shape[1], len(values), 16, 2, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values))
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, [b"IHDR" + header, b"IDAT" + rows, b"IEND"]))


def cell_of(values, kind):
    return ImageReader()(tiff(np.asarray(values).astype(kind)))


def shown(cell, windows=None):
    return np.asarray(open_cell(cell, windows)).astype(int)


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (RAMP / 255, "f4"),
        (RAMP, "f4"),
        (RAMP * 1e-9, "f4"),
        (RAMP * 40 - 3_000, "f4"),
        (RAMP, "i4"),
        (RAMP + 2e9, "i4"),
        (RAMP * 2**24, "u4"),
        (RAMP * 16, "u2"),
        (RAMP * 257, "u2"),
        (RAMP + 30_000, "u2"),
        (RAMP * 257 - 2**15, "i2"),
        (RAMP - 128, "i1"),
    ],
)
def test_a_file_comes_out_as_its_picture(values, kind):
    file = tiff(values.astype(kind))
    cell = ImageReader()(file)
    assert ImageReader()(cell) == cell
    np.testing.assert_array_equal(shown(cell), RAMP)
    # Datasets that were stored earlier hold the file itself.
    np.testing.assert_array_equal(shown(file), RAMP)


def test_twelve_bits_in_a_png_and_in_colour():
    grey = file_of(Image.fromarray((RAMP * 16).astype(np.uint16)))
    np.testing.assert_array_equal(shown(ImageReader()(grey)), RAMP)
    color = np.dstack([RAMP, RAMP.T, RAMP[::-1]])
    for write in (tiff, color_png):
        cell = ImageReader()(write((color * 16).astype(np.uint16)))
        np.testing.assert_array_equal(Image.open(io.BytesIO(cell)), color)


@pytest.mark.parametrize("gap", [np.nan, -np.inf, -3.4e38, -9_999])
def test_pixels_without_data_are_black(gap):
    values = RAMP / 255
    values[4:8] = gap
    np.testing.assert_array_equal(shown(cell_of(values, "f4")), np.where(values >= 0, RAMP, 0))
    assert not shown(cell_of(np.full((3, 3), gap), "f4")).any()


def test_a_hot_pixel_leaves_the_picture():
    values = RAMP.copy()
    values[0, 0] = 1e6
    picture = shown(cell_of(values, "f4"))
    assert (picture[0, 0], picture[-1, -1] > 80) == (255, True)


@pytest.mark.parametrize("seed", range(20))
def test_brightness_compares_across_a_dataset(seed):
    random = np.random.default_rng(seed)
    kind, top = [("u2", 4_000), ("u2", 60_000), ("i4", 1e8), ("f4", 1), ("f4", 1e-6)][seed % 5]
    images = top * (random.uniform(0, 0.9, (6, 1, 1)) + random.random((6, 9, 9)) / 10)
    cells = [cell_of(x, kind) for x in images]
    windows = shared_windows(map(depth_of, cells))
    ((black, white),) = windows.values()
    expected = (images - black) / (white - black) * 256
    np.testing.assert_allclose([shown(x, windows) for x in cells], expected, atol=2)


def test_images_in_other_units_keep_their_own_scale():
    cells = [cell_of(RAMP / 255, "f4"), cell_of(RAMP * 16, "u2"), cell_of(RAMP * 1e6, "f4")]
    for trained_on in ([], *([x] for x in cells), cells):
        windows = shared_windows(map(depth_of, trained_on))
        np.testing.assert_allclose([shown(x, windows) for x in cells], [RAMP] * 3, atol=1)


@pytest.mark.parametrize("side", [16, 200, 300])
@pytest.mark.parametrize(("kind", "top"), [("u2", 2**16), ("u2", 2**12), ("f4", 1_000)])
def test_an_earlier_version_gets_the_pixels_that_it_was_trained_on(side, kind, top):
    values = (np.random.default_rng(0).random((side, side)) * top).astype(kind)
    levels = values >> 8 if kind == "u2" else values.clip(0, 255)
    expected = ImageReader()(file_of(Image.fromarray(levels.astype(np.uint8))))
    cell, read = cell_of(values, kind), partial(pixels, size=32, color=False)
    assert ImageReader()(cell) == cell
    np.testing.assert_array_equal(read(cell, show=open_plainly), read(expected))


def test_a_version_without_windows_answers_as_before_and_warns():
    def port(name, shape):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)

    flatten = helper.make_node("Flatten", ["image"], ["logits"])
    graph = helper.make_graph(
        [flatten], "-", [port("image", [1, 1, 1, 1])], [port("logits", [1, 1])]
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    weights = {"onnx": np.frombuffer(model.SerializeToString(), np.uint8), "size": 1}
    weights |= {"color": False, "outputs": 1, "multilabel": True}

    def level_seen(**more):
        rows = Rows(np.empty((1, 0)), [[cell_of([[3_072]], "u2")]])
        chance = ConvEngine(None, weights | more)(rows).item()
        return round(255 * np.log(chance / (1 - chance))), len(rows.warnings)

    assert level_seen() == (12, 1)
    assert level_seen(windows={}) == (192, 0)
    assert level_seen(windows={"short": [0, 2**14]}) == (48, 0)


@pytest.mark.parametrize(
    "comment",
    [
        "holiday",
        "[1]",
        '{"fitserve": {"type": "float", "span": [0, NaN], "window": [0, 1]}, "plain": null}',
        '{"fitserve": {"type": "float", "span": [0, 1], "window": [0, 1]}, "plain": "AAAA"}',
    ],
)
def test_other_comments_are_no_note(comment):
    assert depth_of(ImageReader()(file_of(Image.new("L", (4, 4)), "JPEG", comment=comment))) is None
