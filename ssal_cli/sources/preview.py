"""An image as any browser can show it, from the decoder that training uses."""

import io

from PIL import Image

from ssal_cli.sources.decode import Stored, open_image, to_rgb

SMALL, LARGE = 400, 2048


def preview(stored: Stored, side: int, white: float) -> bytes:
    """A JPEG without metadata, so that no viewer turns it a second time."""
    image = to_rgb(open_image(stored), side, white)
    image.thumbnail((side, side), Image.Resampling.BICUBIC)
    image.info.clear()
    file = io.BytesIO()
    image.save(file, "JPEG", quality=90, subsampling=0)
    return file.getvalue()
