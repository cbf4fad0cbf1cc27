"""The one image decoder: training, the labelling page and prediction all see the same pixels.

It is copied beside exported models, so it imports nothing from ssal. Ordinary 8-bit images need only NumPy
and Pillow. HEIC needs pillow-heif, and images of more bits need tifffile and imagecodecs.
"""

import hashlib
import io
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import IntFlag, auto
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image, ImageCms, UnidentifiedImageError

FORMATS = {
    "JPEG": ".jpg .jpeg .jpe .jfif .jif .jfi .pjpeg .pjp .mpo",
    "PNG": ".png .apng",
    "BMP": ".bmp",
    "DIB": ".dib",
    "GIF": ".gif",
    "PPM": ".pbm .pgm .ppm .pnm .pfm",
    "TIFF": ".tif .tiff .btf",
    "WEBP": ".webp",
    "AVIF": ".avif .avifs",
    "JPEG2000": ".jp2 .j2k .j2c .jpc .jpf .jpx",
    "PSD": ".psd",
    "QOI": ".qoi",
    "DDS": ".dds",
    "SGI": ".sgi .rgb .rgba .bw",
    "SUN": ".ras",
    "PCX": ".pcx",
    "DCX": ".dcx",
    "ICO": ".ico",
    "ICNS": ".icns",
    "XBM": ".xbm",
    "XPM": ".xpm",
    "TGA": ".tga",  # Last, because it has no signature.
}
"""Pillow's formats that are decoded in this process, with their suffixes. The content decides the format."""
SUFFIXES = (*" ".join(FORMATS.values()).split(), ".heic", ".heif", ".hif")
"""Of the files that are taken for images, in lower case."""
MAX_PIXELS = 150_000_000
IDENTITY_SIDE = 224
"""A large JPEG is identified by its pixels at the reduced scale that this side needs, as that is quick."""

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
ORIENTATION_TAG, BITS_TAG, SAMPLES_TAG, PLANES_TAG, SAMPLE_FORMAT_TAG = 274, 258, 277, 284, 339
PROFILE_TAG, NO_DATA_TAG = 34675, 42113
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
"""What makes an image of each EXIF orientation upright."""

Stored = bytes | np.ndarray
"""An encoded file, or the bare pixels of a format that has no files."""


class UnreadableImage(Exception):
    """Carries the reason, without the file's name."""


class Trait(IntFlag):
    """How an image differs from plain 8-bit sRGB. Caches hold the values, so add new ones at the end."""

    DEEP = auto()
    GREY = auto()
    PALETTE = auto()
    CMYK = auto()
    ALPHA = auto()
    CHANNEL_DROPPED = auto()
    FIRST_FRAME = auto()
    NEGATIVE = auto()
    PROFILE = auto()
    BAD_PROFILE = auto()
    HDR = auto()


PLAIN = Trait(0)


@dataclass(frozen=True)
class Decoding:
    """How all images of one data set become 8-bit squares."""

    side: int
    white: float = 0.0
    """The value that stands for white in images of more than 8 bits. With 0, each has a scale of its own."""

    @property
    def name(self) -> str:
        return f"side{self.side}-white{self.white:g}"


@dataclass(frozen=True)
class DeepPixels:
    """Values of more than 8 bits, which need a scale before they can be shown."""

    colour: np.ndarray
    """Height x width x 1 or 3, finite and not negative."""
    alpha: np.ndarray | None
    inverted: bool
    """Whether 0 stands for white."""
    fractions: bool
    """Whether they are floats of at most 1."""

    @property
    def peak(self) -> float:
        return float(self.colour.max())


@dataclass
class Picture:
    """An image as it is stored: not yet turned upright, scaled or brought to sRGB."""

    pixels: Image.Image | DeepPixels
    """A JPEG is decoded at its first use, and only as finely as that use needs."""
    size: tuple[int, int]
    traits: Trait = PLAIN
    orientation: int = 1
    profile: bytes | None = None
    """An ICC profile that changes the colours."""


def has_image_signature(start: bytes) -> bool:
    """Whether a file's first 12 bytes are those of one of the common formats."""
    common = start.startswith((b"\xff\xd8\xff", b"\x89PNG", b"GIF87a", b"GIF89a", *TIFF_SIGNATURES))
    return common or start[8:12] in (b"WEBP", b"avif", *HEIF_BRANDS)


def open_image(stored: Stored) -> Picture:
    """Raises UnreadableImage, as does every function that decodes the result."""
    if isinstance(stored, np.ndarray):
        image = Image.fromarray(stored)
        return Picture(image, image.size)
    if not stored:
        raise UnreadableImage("empty file")
    with _decoding():
        return _open_tiff(stored) if stored.startswith(TIFF_SIGNATURES) else _open_other(stored)


def to_rgb(picture: Picture, at_least: int, white: float) -> Image.Image:
    """Upright 8-bit sRGB. A JPEG is decoded only as finely as `at_least` pixels a side need."""
    return _render(picture, at_least, white, lambda image: image)


def to_square(picture: Picture, decoding: Decoding) -> np.ndarray:
    """Channels first. Squeezed, not cropped, because the subject may sit at the edge."""

    def squeeze(image: Image.Image) -> Image.Image:
        return image.resize((decoding.side, decoding.side), Image.Resampling.BICUBIC, reducing_gap=3)

    # Never more coarsely than `pixel_digest` does, so that the result is the same with and without it.
    at_least = max(decoding.side, IDENTITY_SIDE)
    return np.asarray(_render(picture, at_least, decoding.white, squeeze)).transpose(2, 0, 1)


def white_for(peak: float) -> float:
    """The scale for deep images whose brightest value is `peak`: 12-bit data in 16-bit files is common."""
    if peak >= 2**24:  # From here on, float32 rounds 2^n - 1 up.
        return 2.0 ** math.ceil(math.log2(peak))
    if peak > 15:
        return 2.0 ** math.ceil(math.log2(peak + 1)) - 1
    return 1.0 if 0.25 <= peak <= 1 or not peak else peak


def content_digest(*contents: Stored) -> int:
    """64 bits of a hash of the bytes as they are."""
    digest = hashlib.sha256()
    for content in contents:
        digest.update(content if isinstance(content, bytes) else content.tobytes())
    return int.from_bytes(digest.digest()[:8], "little")


def pixel_digest(picture: Picture) -> int:
    """The same for the same pixels, whatever the metadata. Ask before any other use of the picture."""
    width, height = picture.size
    # A square's digest is that of its bare array, so a file is recognised in a packed data set too.
    shape = b"" if width == height else f"{width}x{height}".encode()
    pixels = picture.pixels
    if isinstance(pixels, DeepPixels):
        alpha = b"" if pixels.alpha is None else pixels.alpha
        return content_digest(pixels.colour, alpha, shape, b"inverted" if pixels.inverted else b"deep")
    with _decoding():
        _draft(pixels, IDENTITY_SIDE)
        if pixels.has_transparency_data:
            pixels = pixels.convert("RGBA")
            if pixels.getchannel("A").getextrema() != (255, 255):
                return content_digest(pixels.tobytes(), shape)
        return content_digest((pixels if pixels.mode == "RGB" else pixels.convert("RGB")).tobytes(), shape)


def digest_of(stored: Stored) -> int:
    """The image's identity: the `pixel_digest` of a stored image. Raises UnreadableImage."""
    return pixel_digest(open_image(stored))


def shown_digest(picture: Picture, identity: int) -> int:
    """The same for pictures that look the same: their `pixel_digest`, orientation and colour profile."""
    if picture.orientation == 1 and not picture.profile:
        return identity
    return content_digest(f"{identity} {picture.orientation}".encode(), picture.profile or b"")


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except (UnreadableImage, MemoryError):
        raise
    except ImportError as error:
        raise UnreadableImage(f"reading it needs the package {error.name}") from None
    except Image.DecompressionBombError:
        limit = min(MAX_PIXELS, 2 * (Image.MAX_IMAGE_PIXELS or MAX_PIXELS))
        raise UnreadableImage(f"it is over {limit / 10**6:g} megapixels") from None
    except Exception as error:  # Decoders raise almost any type on damaged data.
        detail = " ".join(str(error).split()) or type(error).__name__
        raise UnreadableImage(f"it is damaged, or a variant that cannot be decoded ({detail})") from None


def _require_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UnreadableImage(f"{width} x {height} is over {MAX_PIXELS // 10**6} megapixels")


def _draft(image: Image.Image, at_least: int) -> None:
    # Not for HEIC, whose draft is an embedded thumbnail.
    if image.format in ("JPEG", "MPO"):
        image.draft("RGB", (at_least, at_least))


# Opening


def _open_other(stored: bytes) -> Picture:
    image: Any
    if stored[4:8] == b"ftyp" and stored[8:12] in HEIF_BRANDS and b"avif" not in stored[:32]:
        from pillow_heif import HeifImageFile

        image = HeifImageFile(io.BytesIO(stored))
    else:
        try:
            image = Image.open(io.BytesIO(stored), formats=tuple(FORMATS))
        except UnidentifiedImageError:
            raise UnreadableImage("it is not an image of a supported kind, or its start is damaged") from None
    _require_size(*image.size)
    if image.format in ("JPEG", "MPO"):  # The decoder is slower near the end of each block that it is given.
        image.decodermaxblock = len(stored)
    traits = _frame_traits(image)
    if image.info.get("nclx_profile", {}).get("transfer_characteristics") in (16, 18):  # PQ and HLG.
        traits |= Trait.HDR
    profile = image.info.get("icc_profile") or _profile_of_primaries(image.info.get("nclx_profile", {}))
    values = _deep_values(image, stored)
    pixels = image if values is None else _deep_pixels(values, has_alpha=values.shape[2] in (2, 4))
    if values is not None and values.min() < 0:
        traits |= Trait.NEGATIVE
    return _picture(pixels, traits, _orientation(image), profile)


def _deep_values(image: Any, stored: bytes) -> np.ndarray | None:
    """Height x width x channels, if the file has more than 8 bits. Pillow keeps only 8 of a colour."""
    if image.mode in ("I", "F") or image.mode.startswith("I;16"):
        return np.atleast_3d(np.asarray(image))
    if image.format == "PNG" and stored[24] == 16:
        from imagecodecs import png_decode

        return np.atleast_3d(png_decode(stored))
    # The first channel's depth, less one, stands at a fixed place in the code stream's header.
    if image.format == "JPEG2000" and stored[stored.index(b"\xff\x4f\xff\x51") + 42] & 0x7F > 7:
        from imagecodecs import jpeg2k_decode

        return np.atleast_3d(jpeg2k_decode(stored, planar=False))
    if stored.startswith(b"P6") and image.tile[0].codec_name == "ppm" and image.tile[0].args[-1] > 255:
        values = np.frombuffer(stored, ">u2", 3 * image.width * image.height, image.tile[0].offset)
        return values.reshape(image.height, image.width, 3)
    return None


def _open_tiff(stored: bytes) -> Picture:
    """Pillow reads the ordinary kinds. Of the others it refuses some, and misreads some."""
    try:
        image: Any = Image.open(io.BytesIO(stored), formats=["TIFF"])
    except UnidentifiedImageError:
        return _open_special_tiff(stored)
    _require_size(*image.size)
    tags = image.tag_v2
    in_planes = tags.get(PLANES_TAG) == 2 and tags.get(SAMPLES_TAG, 1) > 1
    if in_planes or max(tags.get(BITS_TAG, (1,))) > 8 or max(tags.get(SAMPLE_FORMAT_TAG, (1,))) > 1:
        return _open_special_tiff(stored)
    traits, orientation, profile = _frame_traits(image), _orientation(image), image.info.get("icc_profile")
    # A further channel is often a stain, even where it is called alpha, and must not fade the others.
    kept = {"RGBA": "RGB", "LA": "L", "PA": "P"}.get(image.mode, image.mode)
    if tags.get(SAMPLES_TAG, 1) > Image.getmodebands(kept):
        traits |= Trait.CHANNEL_DROPPED
    image.load()
    if orientation in TURNS:  # Pillow has turned it while loading.
        image = image.transpose(TURNS[{6: 8, 8: 6}.get(orientation, orientation)])
    if kept != image.mode:
        image = image.convert("RGB" if kept == "P" else kept)
    return _picture(image, traits, orientation, profile)


def _open_special_tiff(stored: bytes) -> Picture:
    from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile

    with TiffFile(io.BytesIO(stored)) as file:
        if not file.pages:
            raise UnreadableImage("it is damaged or cut short: the TIFF has no page")
        page: Any = file.pages.first
        _require_size(page.imagewidth, page.imagelength * page.imagedepth)
        if page.samplesperpixel > 4:
            raise UnreadableImage(f"it has {page.samplesperpixel} channels; save the three that matter")
        traits = Trait.FIRST_FRAME if file.pages.is_multipage or page.imagedepth > 1 else PLAIN
        # Planes, depth, height, width and interleaved channels. Either the first or the last is 1.
        values = np.concatenate(page.asarray(squeeze=False, maxworkers=1)[:, 0], axis=-1)
        orientation, profile = page.tags.valueof(ORIENTATION_TAG, 1), page.tags.valueof(PROFILE_TAG)
        no_data = page.nodata if NO_DATA_TAG in page.tags else None

    space, channels = page.photometric, values.shape[2]
    grey = space in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
    decoded_to_rgb = space == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
    pixels: Image.Image | DeepPixels
    if space == PHOTOMETRIC.PALETTE:
        pixels = Image.fromarray((page.colormap.T[values[..., 0]] >> 8).astype(np.uint8))
    elif space == PHOTOMETRIC.SEPARATED and channels == 4 and values.dtype.kind == "u":
        inks = (values >> (page.bitspersample - 8)).astype(np.uint8)
        pixels = Image.frombytes("CMYK", (page.imagewidth, page.imagelength), inks.tobytes())
    elif (grey or decoded_to_rgb or space == PHOTOMETRIC.RGB) and values.dtype.kind in "uif":
        if channels == 2 and not any(page.extrasamples):  # Two stains, shown in red and green.
            values = np.dstack([values, np.zeros_like(values[..., 0])])
        elif channels in (2, 4):
            values, traits = values[..., :-1], traits | Trait.CHANNEL_DROPPED
        inverted = space == PHOTOMETRIC.MINISWHITE
        if values.dtype == np.uint8 and page.bitspersample == 8:
            pixels = _from_bytes(255 - values if inverted else values)
        else:
            pixels = _deep_pixels(values, inverted=inverted, no_data=no_data)
            traits |= Trait.NEGATIVE if (values < 0).any() else PLAIN
    else:
        name = getattr(space, "name", space)
        raise UnreadableImage(f"a TIFF of {values.dtype} values in the colour space {name} is not supported")
    return _picture(pixels, traits, int(orientation) if orientation in TURNS else 1, profile)


def _deep_pixels(
    values: np.ndarray, has_alpha: bool = False, inverted: bool = False, no_data: float | None = None
) -> DeepPixels:
    """Gaps in the data become black. If there are negative values, the lowest is moved to 0."""
    alpha = None
    if has_alpha:
        opaque = 2 ** max(8, int(values[..., -1].max()).bit_length()) - 1
        values, alpha = values[..., :-1], (values[..., -1] * (255 / opaque)).round().astype(np.uint8)
    with np.errstate(over="ignore"):
        colour = values.astype(np.float32)
    gaps = ~np.isfinite(colour)
    if no_data is not None and no_data != 0:
        gaps |= values == no_data
    if values.dtype.kind != "u":  # The lowest number of a signed type is the usual mark for a gap.
        gaps |= values == (np.iinfo if values.dtype.kind == "i" else np.finfo)(values.dtype).min
    colour -= colour.min(initial=0, where=~gaps)
    colour[gaps] = 0
    return DeepPixels(colour, alpha, inverted, fractions=values.dtype.kind == "f" and colour.max() <= 1)


def _from_bytes(values: np.ndarray) -> Image.Image:
    return Image.fromarray(values[..., 0] if values.shape[2] == 1 else values)


def _frame_traits(image: Image.Image) -> Trait:
    # The further frames of these two are previews, depth maps and layers of the first.
    several = image.format not in ("MPO", "PSD") and getattr(image, "is_animated", False)
    return Trait.FIRST_FRAME if several else PLAIN


def _orientation(image: Image.Image) -> int:
    if image.format == "PNG":  # Its EXIF may follow the pixels, and damage to those must not be suppressed.
        image.load()
    with suppress(Exception):  # Broken metadata is no reason to refuse the pixels.
        if (orientation := int(image.getexif().get(ORIENTATION_TAG, 1))) in TURNS:
            return orientation
    return 1


def _picture(pixels: Image.Image | DeepPixels, traits: Trait, orientation: int, profile: Any) -> Picture:
    if isinstance(pixels, DeepPixels):
        height, width, channels = pixels.colour.shape
        size, mode, alpha = (width, height), "L" if channels == 1 else "RGB", pixels.alpha is not None
        traits |= Trait.DEEP
    else:
        size, mode, alpha = pixels.size, _working_mode(pixels), pixels.has_transparency_data
        traits |= Trait.PALETTE if pixels.mode in ("P", "PA") else PLAIN
    traits |= {"L": Trait.GREY, "CMYK": Trait.CMYK}.get(mode, PLAIN) | (Trait.ALPHA if alpha else PLAIN)
    try:
        if profile and _transform(profile, mode):
            return Picture(pixels, size, traits | Trait.PROFILE, orientation, profile)
    except (ImageCms.PyCMSError, OSError, TypeError):
        traits |= Trait.BAD_PROFILE
    return Picture(pixels, size, traits, orientation)


# Colour


def _working_mode(image: Image.Image) -> str:
    """The mode that the image's profile describes."""
    return {"1": "L", "L": "L", "LA": "L", "CMYK": "CMYK"}.get(image.mode, "RGB")


def _profile_of_primaries(description: dict[str, Any]) -> bytes | None:
    """A HEIC file may name Rec. 2020 (9) or Display P3 (12) in place of a profile."""
    if description.get("color_primaries") not in (9, 12):
        return None
    return _wide_profile(
        tuple(
            description[f"color_primary_{name}_{axis}"] for name in ("red", "green", "blue") for axis in "xy"
        )
    )


@lru_cache(maxsize=2)
def _wide_profile(primaries: tuple[float, ...]) -> bytes:
    from imagecodecs import cms_profile

    profile = cms_profile("rgb", whitepoint=(0.3127, 0.3290), primaries=primaries, gamma=2.2)
    return profile[:24] + bytes(12) + profile[36:]  # Without its date, which would enter cache keys.


@lru_cache(maxsize=32)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """To sRGB. None for the many spellings of sRGB itself, which would only add rounding."""
    transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    levels = np.arange(0, 256, 17, dtype=np.uint8)
    chart = Image.fromarray(np.stack(np.meshgrid(levels, levels, levels), -1).reshape(64, 64, 3)).convert(
        mode
    )
    change = np.asarray(transform.apply(chart), int) - np.asarray(chart.convert("RGB"))
    return transform if np.abs(change).mean() > 0.5 else None


def _render(
    picture: Picture, at_least: int, white: float, resize: Callable[[Image.Image], Image.Image]
) -> Image.Image:
    with _decoding():
        image = _scaled(picture.pixels, white) if isinstance(picture.pixels, DeepPixels) else picture.pixels
        _draft(image, at_least)
        mode = _working_mode(image) if picture.profile else "RGB"
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        image = image.convert(mode)
        if picture.orientation in TURNS:
            image = image.transpose(TURNS[picture.orientation])
        image = resize(image)  # First, because the change of colours takes its time for each pixel.
        transform = _transform(picture.profile, mode) if picture.profile else None
        return transform.apply(image) if transform else image


def _scaled(pixels: DeepPixels, white: float) -> Image.Image:
    """An image that the common scale would clip, or fractions among integers, get a scale of their own."""
    if not white or pixels.peak > white or (pixels.fractions and white >= 255):
        white = white_for(pixels.peak)
    values = (pixels.colour * (255 / white)).round().astype(np.uint8)
    image = _from_bytes(255 - values if pixels.inverted else values)
    if pixels.alpha is not None:
        image.putalpha(Image.fromarray(pixels.alpha))
    return image
