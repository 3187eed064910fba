"""Images whose class is known, and zips of them."""

import base64
import io
import zipfile

import numpy as np
from PIL import Image

STRIPES = ["across", "down", "plain"]


def draw(stripes, random, red=False, side=12):
    pixels = random.integers(0, 80, (side, side, 3))
    lines = (np.arange(side) + random.integers(4)) % 4 < 2
    pixels += (
        100
        * {"across": lines[:, None], "down": lines[None], "plain": lines[:1]}[stripes][..., None]
    )
    pixels[..., 0] += 70 * red
    return Image.fromarray(pixels.astype(np.uint8))


def file_of(image, kind="PNG", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def cell(content):
    return base64.b64encode(content).decode()


def zip_of(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def image_rows(count=150, seed=0):
    """`label` is the way the stripes run. `striped` and `red` can hold together."""
    random, rows = np.random.default_rng(seed), []
    for i in range(count):
        label, red = STRIPES[i % 3], i % 2 == 0
        image = cell(file_of(draw(label, random, red)))
        rows.append({"image": image, "label": label, "striped": label != "plain", "red": red})
    return rows
