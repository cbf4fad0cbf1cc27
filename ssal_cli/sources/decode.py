"""The one image decoder: training, the labelling page and prediction all see the same pixels."""

import hashlib
import io
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps

FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP")
MAX_PIXELS = 150_000_000
DEEP_MODES = ("I", "I;16", "I;16L", "I;16B", "I;16N", "F")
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
        raise UnreadableImage(
            "not a JPEG, PNG, TIFF, WebP or BMP image" if stored else "empty file"
        ) from None
    if image.width * image.height > MAX_PIXELS:
        raise UnreadableImage(f"{image.width} x {image.height} is over {MAX_PIXELS // 10**6} megapixels")
    return image


def to_rgb(image: Image.Image, at_least: int, white: float) -> Image.Image:
    """Upright 8-bit RGB. A JPEG is decoded only as finely as `at_least` pixels a side need."""
    try:
        image.draft("RGB", (at_least, at_least))
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode in DEEP_MODES:
            scaled = np.nan_to_num(np.asarray(image, np.float32)) * (255 / white)
            image = Image.fromarray(scaled.round().clip(0, 255).astype(np.uint8))
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return image.convert("RGB")
    except Exception as error:  # Pillow's decoders raise almost any type on damaged data.
        raise UnreadableImage(str(error) or type(error).__name__) from None


def to_square(image: Image.Image, decoding: Decoding) -> np.ndarray:
    """Channels first. Squeezed, not cropped, because the subject may sit at the edge."""
    image = to_rgb(image, decoding.side, decoding.white)
    image = image.resize((decoding.side, decoding.side), Image.Resampling.BICUBIC, reducing_gap=3)
    return np.asarray(image).transpose(2, 0, 1)
