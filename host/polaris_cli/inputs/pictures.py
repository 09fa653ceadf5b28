"""Decodes a picture into 8-bit pixels in the shape of a model's input."""

import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import PIL
from numpy.typing import NDArray
from PIL import Image, ImageOps, TiffImagePlugin, UnidentifiedImageError

from polaris import InvalidError, TensorInfo

MAX_PIXELS = 210_000_000
"""Above the 200 million of the largest camera sensors. Pillow holds so many in 840 MB."""
MAX_SIDE = 65_535

_MAX_WHOLE_PIXELS = 1 << 24
"""A larger picture is first shrunk a strip at a time, since every conversion makes a copy."""
_STRIP_PIXELS = 1 << 20
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_BILINEAR = 2  # Pillow has moved its name since 9.0.
_ORIENTATION = 0x0112
_NETPBM_HEADER = re.compile(rb"P[56](?:(?:\s|#.*)+(\d+)){3}")


class PictureInput(NamedTuple):
    """An input that takes pictures. A free side is None."""

    height: int | None
    width: int | None
    channels: int
    channels_first: bool = False
    """As from PyTorch."""

    @staticmethod
    def of(info: TensorInfo) -> "PictureInput":
        match info.shape:
            case (1, height, width, channels) if channels in _MODES:
                return PictureInput(height, width, channels)
            case (1, channels, height, width) if channels in _MODES:
                return PictureInput(height, width, channels, channels_first=True)
            case (1, height, width) | (height, width) if 1 not in (height, width):
                return PictureInput(height, width, 1)
            case (height, width, channels) if channels in _MODES:
                return PictureInput(height, width, channels)
        raise InvalidError(f"it is a picture, and the input {info.name!r} of shape {info.shape} takes none")

    def size_for(self, width: int, height: int) -> tuple[int, int]:
        """A free side keeps the picture's proportions."""
        zoom = self.width / width if self.width else self.height / height if self.height else 1
        return self.width or max(round(width * zoom), 1), self.height or max(round(height * zoom), 1)


def suffixes() -> set[str]:
    return {suffix for suffix, name in Image.registered_extensions().items() if name in _formats()}


def check_picture(path: Path) -> None:
    """Reads the header alone."""
    with _opened(path) as image:
        _white(image, path)


def read_picture(path: Path, wanted: PictureInput) -> NDArray[np.uint8]:
    """Height by width by channels: upright, on white, and stretched to fit."""
    with _opened(path) as opened:
        if math.prod(opened.size) > _MAX_WHOLE_PIXELS and not (wanted.height or wanted.width):
            raise InvalidError(
                f"a picture that keeps its own size may have {_MAX_WHOLE_PIXELS:,} pixels: give --shape"
            )
        image = _decoded(opened, _white(opened, path), _MODES[wanted.channels])
        if opened.format != "TIFF":  # Which Pillow turns as it decodes.
            image.getexif()[_ORIENTATION] = opened.getexif().get(_ORIENTATION, 1)
            image = ImageOps.exif_transpose(image)
    image = image.resize(wanted.size_for(*image.size), _BILINEAR)
    return np.asarray(image).reshape(image.height, image.width, wanted.channels)


@cache
def _formats() -> list[str]:
    """Not EPS, which Pillow would run as a program, nor those that it recognizes but cannot decode."""
    Image.init()
    return [name for name in Image.ID if name not in ("EPS", "BUFR", "GRIB", "HDF5", "MPEG", "WMF")]


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2  # Pillow warns above this, and refuses twice as many.
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            with Image.open(path, formats=_formats()) as image:
                limit = MAX_PIXELS * 4 // _bytes_per_pixel(image)
                if math.prod(image.size) > limit or max(image.size) > MAX_SIDE:
                    raise InvalidError(
                        f"it has {image.width:,} x {image.height:,} pixels, and the limit for such a "
                        f"{image.format} picture is {limit:,}, or {MAX_SIDE:,} on a side"
                    )
                yield image
    except Image.DecompressionBombError:
        raise InvalidError(f"it has more pixels than the limit, which is {MAX_PIXELS:,}") from None
    except UnidentifiedImageError:
        raise InvalidError("it is no .npy, .npz or .bin file, and no picture") from None


def _bytes_per_pixel(image: Any) -> int:
    """What decoding needs at worst: Pillow's 4, and any whole copies that the format's library makes."""
    if image.format in ("JPEG", "MPO"):
        return 8 if image.info.get("progressive") else 4
    if image.format == "TIFF":
        is_plain = image.info.get("compression") == "raw" and image.getexif().get(_ORIENTATION, 1) == 1
        return 4 if is_plain else 12
    return 4 if image.format in ("PNG", "BMP") else 24


def _white(image: Any, path: Path) -> int:
    """The value that Pillow gives a white pixel. It is negative where that is 0, and black is the value."""
    tags = image.tag_v2 if image.format == "TIFF" else {}
    is_unsigned = set(tags.get(TiffImagePlugin.SAMPLEFORMAT, [1])) == {1}
    if image.format == "PPM" and PIL.__version__.startswith("9.0."):  # Later ones scale to 8 or 16 bits.
        with path.open("rb") as file:
            if header := _NETPBM_HEADER.match(file.read(4096)):
                return int(header[1])
    if is_unsigned and not image.mode.startswith(("I", "F")):
        return 255
    if image.mode != "F" and image.format in ("PNG", "PPM", "JPEG2000"):
        return 65_535
    if is_unsigned and (bits := tags.get(TiffImagePlugin.BITSPERSAMPLE, [32])[0]) <= 16:
        return (2**bits - 1) * (1 if tags.get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION) else -1)
    raise InvalidError(
        "its pixels are floats, or signed or 32-bit integers, so their range from black to white is unknown. "
        "Save it with 8 or 16 unsigned bits, or save the input's real values as a .npy file"
    )


def _decoded(image: Image.Image, white: int, mode: str) -> Image.Image:
    def factor() -> int:
        return math.ceil(math.sqrt(math.prod(image.size) / _MAX_WHOLE_PIXELS))

    if factor() > 1:
        image.draft(image.mode, (image.width // factor() + 1, image.height // factor() + 1))
    image.load()
    shrink = factor()
    result = Image.new(mode, (math.ceil(image.width / shrink), math.ceil(image.height / shrink)))
    rows = shrink * math.ceil(_STRIP_PIXELS / shrink / image.width)
    for top in range(0, image.height, rows):
        strip = image.crop((0, top, image.width, min(top + rows, image.height)))
        result.paste(_converted(strip, white, mode).reduce(shrink), (0, top // shrink))
    return result


def _converted(image: Image.Image, white: int, mode: str) -> Image.Image:
    if white != 255:  # Pillow's own conversion would clip at 255.
        values = np.asarray(image)
        levels = np.rint(np.minimum(values / abs(white), 1) * 255).astype(np.uint8)
        clear = values == image.info.get("transparency", -1)
        image = Image.fromarray(np.where(clear, np.uint8(255), levels if white > 0 else ~levels))
    if mode != "RGBA" and (image.mode in ("RGBA", "RGBa", "LA", "La", "PA") or "transparency" in image.info):
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert(mode)
