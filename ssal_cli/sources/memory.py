"""Images and features that a program holds: arrays, tensors, PIL images, paths, and data sets of them.

Tensors and data sets are recognised by what they can do, so that torch is never imported here.
"""

import io
import os
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps

from ssal_cli.common.errors import UsageError
from ssal_cli.sources.base import read_file
from ssal_cli.sources.decode import Decoding, Stored, UnreadableImage, open_image, to_square

SAMPLE = 32
"""How many of a data set's first images show which range its values have."""
LOW_PEAK = 32
"""Values that all stay below it are counts of some kind, and not a dark share of 0 to 255."""
CHANNELS = (1, 3, 4)
IMAGE_KEYS, LABEL_KEYS = ("image", "img", "pixel_values"), ("label", "fine_label", "labels")


class Item(NamedTuple):
    content: Stored
    """An image as the decoder takes it, or a vector of features."""
    label: object


def is_array(data: object) -> bool:
    return hasattr(data, "__array__") and hasattr(data, "ndim")


def as_array(data: Any) -> np.ndarray:
    """From a tensor too, on any device and in any precision."""
    if hasattr(data, "detach"):
        data = data.detach().cpu()
        data = data.float() if data.is_floating_point() else data
        return data.numpy()
    return np.asarray(data)


def items_of(data: Any) -> Iterator[Item]:
    """Each is read once, in order. Raises UsageError, with the row, for one that is no image.

    Values other than bytes are read as fractions if none is over 1, as bytes if none is over 255, and
    otherwise as those of a deep image.
    """
    pairs = map(_image_and_label, _entries(data))
    first = list(islice(pairs, SAMPLE))
    arrays = [data] if is_array(data) and data.ndim > 2 else [image for image, _ in first if is_array(image)]
    peak = max((float(each.max()) for each in arrays if min(each.shape, default=0)), default=0.0)
    for row, (image, label) in enumerate(chain(first, pairs)):
        try:
            yield Item(_stored(image, peak), label)
        except UnreadableImage as reason:
            raise UsageError(f"Cannot use image {row}: {reason}.") from None


def squares(data: Any, decoding: Decoding, batch: int = 256) -> Iterator[np.ndarray]:
    """The images as a project with that decoding keeps them, in batches of N x 3 x side x side bytes."""

    def square(row: int, item: Item) -> np.ndarray:
        try:
            if is_vector(item):
                raise UnreadableImage("it is a vector, and this model takes images")
            return to_square(open_image(item.content), decoding)
        except UnreadableImage as reason:
            raise UsageError(f"Cannot use image {row}: {reason}.") from None

    each = (square(row, item) for row, item in enumerate(items_of(data)))
    while images := list(islice(each, batch)):
        yield np.stack(images)


def is_vector(item: Item) -> bool:
    return isinstance(item.content, np.ndarray) and item.content.ndim == 1


def _entries(data: Any) -> Iterator[Any]:
    if isinstance(data, str | os.PathLike | bytes | Image.Image):
        return iter([data])
    if is_array(data) and (data.ndim < 1 or data.ndim > 4 or (data.ndim == 3 and data.shape[2] == 3)):
        raise UsageError(
            f"An array of images is N x H x W x C, N x C x H x W or N x H x W, not {tuple(data.shape)}. "
            "Put a single image into a list."
        )
    if hasattr(data, "__iter__") and not isinstance(data, Mapping):
        return iter(data)
    if hasattr(data, "__len__") and hasattr(data, "__getitem__") and not isinstance(data, Mapping):
        return (data[row] for row in range(len(data)))
    raise UsageError(f"A {type(data).__name__} is no array, tensor, data set or list of images.")


def _image_and_label(entry: Any) -> tuple[Any, object]:
    if isinstance(entry, Mapping):
        image, label = (
            next((entry[key] for key in keys if key in entry), None) for keys in (IMAGE_KEYS, LABEL_KEYS)
        )
        return image, label
    if isinstance(entry, tuple | list) and entry and not isinstance(entry[0], int | float | list):
        return entry[0], entry[1] if len(entry) > 1 else None
    return np.asarray(entry) if isinstance(entry, list) else entry, None


def _stored(image: Any, peak: float) -> Stored:
    if isinstance(image, bytes):
        return image
    if isinstance(image, str | os.PathLike):
        return read_file(Path(), os.fspath(Path(image).expanduser()))
    if isinstance(image, Image.Image):
        return _from_pillow(image)
    if not is_array(image):
        raise UnreadableImage(f"it is a {type(image).__name__}, and no array, tensor, PIL image or path")
    values = as_array(image)
    if values.dtype.kind not in "buif" or not values.size:
        raise UnreadableImage(f"it holds {values.shape} values of the type {values.dtype}")
    return (
        values if values.ndim == 1 else _from_values(_channels_last(values, hasattr(image, "detach")), peak)
    )


def _from_pillow(image: Image.Image) -> Stored:
    try:
        image = ImageOps.exif_transpose(image)
    except OSError as error:
        raise UnreadableImage(f"it is damaged ({error})") from None
    if image.mode in ("RGB", "L") and not (image.info.get("icc_profile") or image.has_transparency_data):
        return np.asarray(image)
    if image.mode in ("YCbCr", "HSV", "RGBX"):
        return np.asarray(image.convert("RGB"))
    file = io.BytesIO()
    image.save(file, "PNG" if image.mode in ("1", "L", "LA", "P", "RGB", "RGBA") else "TIFF")
    return file.getvalue()


def _channels_last(values: np.ndarray, is_tensor: bool) -> np.ndarray:
    """Where both ends could be the channels, a tensor has them first and an array last."""
    if values.ndim == 2:
        return values
    first, last = (values.ndim == 3 and values.shape[axis] in CHANNELS for axis in (0, -1))
    if not (first or last):
        raise UnreadableImage(f"its shape is {values.shape}, and an image has 1, 3 or 4 channels")
    values = values.transpose(1, 2, 0) if first and (is_tensor or not last) else values
    return values[..., 0] if values.shape[2] == 1 else values


def _from_values(values: np.ndarray, peak: float) -> Stored:
    """`peak` is the highest value among its fellows, so that a dark image is read as they are."""
    if values.dtype == np.uint8:
        return np.ascontiguousarray(values)
    if not np.isfinite(values).all():
        raise UnreadableImage("it has values that are not finite")
    # Resizing overshoots a little, which is neither a normalisation nor another range.
    if values.min() < -0.2:
        raise UnreadableImage("it has negative values. Leave out `Normalize`: ssal does that for its encoder")
    peak = max(peak, float(values.max()))
    if peak <= 1.2:
        return (values.clip(0, 1) * 255.0).round().astype(np.uint8)
    if LOW_PEAK <= peak <= 255 and values.dtype != np.uint16:
        return values.round().astype(np.uint8)

    from tifffile import imwrite

    file = io.BytesIO()
    values = values if values.dtype == np.uint16 else values.clip(0).astype(np.float32)
    imwrite(file, values, photometric="minisblack" if values.ndim == 2 else "rgb", compression="zlib")
    return file.getvalue()
