"""Opens a stranger's picture. Call it only in a worker process, which alone loads the codecs."""

import io
from typing import TYPE_CHECKING

from tuppence.core.isolated import Unreadable

if TYPE_CHECKING:
    from PIL.Image import Image

# Pillow knows many more, but rare formats are less well tested, and EPS runs a program.
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "AVIF", "BMP", "TIFF", "ICO", "JPEG2000")
MOST_PIXELS = 50_000_000
TOO_MANY_PIXELS = f"it has over {MOST_PIXELS // 10**6} million pixels"


def open_picture(content: bytes) -> "Image":
    """Reads only the header. Raises `OSError` if it is not a picture in a format that we take."""
    from PIL import Image

    formats: tuple[str, ...] = FORMATS
    if content.startswith(b"ftyp", 4):  # Only then is its large library worth loading.
        from pi_heif import register_heif_opener

        register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
        formats += ("HEIF",)
    try:
        picture = Image.open(io.BytesIO(content), formats=formats)
    except Image.DecompressionBombError:
        raise Unreadable(TOO_MANY_PIXELS) from None
    if picture.width * picture.height > MOST_PIXELS:
        raise Unreadable(TOO_MANY_PIXELS)
    return picture
