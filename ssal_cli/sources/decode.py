"""The one image decoder: training, the labelling page and prediction all see the same pixels."""

import hashlib
import io
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image, ImageOps, TiffImagePlugin

FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP")
MAX_PIXELS = 150_000_000
DEEP_MODES = ("I", "I;16", "I;16L", "I;16B", "I;16N", "F")
KINDS = {
    "1": "grey",
    "L": "grey",
    "P": "palette",
    "LA": "grey, alpha on white",
    "RGBA": "RGB, alpha on white",
}
# Pillow's own limit only warns at first, and its message does not say what ssal accepts.
Image.MAX_IMAGE_PIXELS = None

Stored = bytes | np.ndarray
"""An encoded file, or the bare pixels of a format that has no files."""


class UnreadableImage(Exception):
    """Carries the reason, without the file's name."""


@dataclass(frozen=True)
class Decoding:
    """How all images of one data set become 8-bit squares."""

    side: int
    white: float = 65535.0
    """The value that stands for white in images of more than 8 bits."""

    @property
    def name(self) -> str:
        return f"side{self.side}-white{self.white:g}"


def digest_of(stored: Stored) -> int:
    content = stored if isinstance(stored, bytes) else stored.tobytes()
    return int.from_bytes(hashlib.sha256(content).digest()[:8], "little")


def open_image(stored: Stored) -> Image.Image:
    """Read the header only."""
    if isinstance(stored, np.ndarray):
        return Image.fromarray(stored)
    try:
        image = Image.open(io.BytesIO(stored), formats=FORMATS)
    except Exception:
        raise UnreadableImage(_why_unknown(stored)) from None
    if image.width * image.height > MAX_PIXELS:
        raise UnreadableImage(f"{image.width} x {image.height} is over {MAX_PIXELS // 10**6} megapixels")
    return image


def _why_unknown(stored: bytes) -> str:
    with suppress(Exception):
        tags, file = TiffImagePlugin.ImageFileDirectory_v2(stored[:8]), io.BytesIO(stored)
        file.seek(tags.next or 0)
        tags.load(file)
        channels, bits = tags[TiffImagePlugin.SAMPLESPERPIXEL], tags[TiffImagePlugin.BITSPERSAMPLE][0]
        return f"a TIFF with {channels} channels of {bits} bits is not supported; save it as grey or RGB"
    return "not a JPEG, PNG, TIFF, WebP or BMP image" if stored else "empty file"


def _raw_mode(tile: Any) -> str:
    return str(tile.args[0] if isinstance(tile.args, tuple) else tile.args)


def is_deep(image: Any) -> bool:
    """More than 8 bits a channel. Ask before the pixels are loaded."""
    colour = image.mode in ("RGB", "RGBA") and image.format in ("PNG", "TIFF")
    return image.mode in DEEP_MODES or (colour and any(";16" in _raw_mode(t) for t in image.tile))


def deep_values(image: Any) -> np.ndarray:
    """Upright. Of 16-bit colour Pillow keeps the high bytes, so the low ones take a second pass."""
    if image.mode in DEEP_MODES:
        return np.nan_to_num(np.asarray(ImageOps.exif_transpose(image), np.float32))
    low: Any = open_image(image.fp.getvalue())
    for place, tile in enumerate(low.tile):
        mode = _raw_mode(tile)[:-1] + ("L" if _raw_mode(tile).endswith("B") else "B")
        low.tile[place] = tile._replace(args=(mode, *tile.args[1:]) if isinstance(tile.args, tuple) else mode)
    upper, lower = (np.asarray(ImageOps.exif_transpose(half), np.float32) for half in (image, low))
    return (256 * upper + lower)[..., :3]


def kind_of(image: Any) -> str:
    """How an image is stored, and what of it is lost, for people to read."""
    kind = KINDS.get(image.mode, "grey" if image.mode in DEEP_MODES else image.mode)
    if image.format == "TIFF":
        if image.mode != "CMYK" and image.tag_v2.get(TiffImagePlugin.SAMPLESPERPIXEL, 1) > 3:
            kind = "RGB, fourth channel dropped"
        kind += ", first page only" * getattr(image, "is_animated", False)
    return f"over 8 bits, {kind}" if is_deep(image) else kind


def to_rgb(image: Image.Image, at_least: int, white: float) -> Image.Image:
    """Upright 8-bit RGB. A JPEG is decoded only as finely as `at_least` pixels a side need."""
    try:
        image.draft("RGB", (at_least, at_least))
        if is_deep(image):
            image = Image.fromarray(
                (deep_values(image) * (255 / white)).round().clip(0, 255).astype(np.uint8)
            )
        ImageOps.exif_transpose(image, in_place=True)
        # In a TIFF the fourth channel is often a stain, which must not fade the other three.
        if image.has_transparency_data and image.format != "TIFF":
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return image.convert("RGB")
    except Exception as error:  # Pillow's decoders raise almost any type on damaged data.
        raise UnreadableImage(str(error) or type(error).__name__) from None


def to_square(image: Image.Image, decoding: Decoding) -> np.ndarray:
    """Channels first. Squeezed, not cropped, because the subject may sit at the edge."""
    image = to_rgb(image, decoding.side, decoding.white)
    image = image.resize((decoding.side, decoding.side), Image.Resampling.BICUBIC, reducing_gap=3)
    return np.asarray(image).transpose(2, 0, 1)
