"""Decoding one picture, whatever its format, depth and orientation."""

import functools
import io
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import BinaryIO, NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageFile, ImageOps

from streamfaces import limits
from streamfaces.errors import SourceError
from streamfaces.sources.dates import time_taken
from streamfaces.sources.pixels import guess_value_range, square_size, to_bgr, to_uint8
from streamfaces.sources.signatures import why_not_media
from streamfaces.system.process_settings import TemporarySetting

# Pillow knows more, but some of those start other programs or claim videos and HDF5 files.
FORMATS = ("JPEG", "PNG", "GIF", "PPM", "BMP", "WEBP", "TIFF", "HEIF", "AVIF", "JPEG2000")
SIGNATURE_BYTES = 32
JPEG_END = b"\xff\xd9"

Image.preinit()


@contextmanager
def _raised_pixel_limit() -> Iterator[None]:
    """Pillow's own limit would refuse a 200-megapixel phone photo. It has no setting for one call."""
    before = Image.MAX_IMAGE_PIXELS
    Image.MAX_IMAGE_PIXELS = before and max(before, limits.MAX_PICTURE_PIXELS)
    try:
        yield
    finally:
        Image.MAX_IMAGE_PIXELS = before


_our_pixel_limit = TemporarySetting(_raised_pixel_limit)


@functools.cache
def load_rarer_formats() -> None:
    """Teach Pillow the formats that take a tenth of a second to load."""
    import pillow_heif

    Image.init()
    pillow_heif.register_heif_opener()


def picture_format(start: bytes) -> str | None:
    """The format whose signature a file begins with."""
    for name in FORMATS:
        if name not in Image.OPEN:
            load_rarer_formats()
        _, accepts = Image.OPEN.get(name, (None, None))
        if accepts and accepts(start[:SIGNATURE_BYTES]):
            # Text can begin with "BM" too, but does not go on with a small header size.
            return None if name == "BMP" and any(start[15:18]) else name
    return None


def is_animated(file: BinaryIO) -> bool:
    """Whether a GIF has a sound first frame and a second one."""
    try:
        with _our_pixel_limit, Image.open(file, formats=["GIF"]) as picture:
            animated = bool(getattr(picture, "is_animated", False))
            if animated and picture.width * picture.height <= limits.MAX_FRAME_PIXELS:
                picture.load()
            return animated
    except Exception:  # decoding it as a picture names the damage
        return False


def decode_picture(data: bytes, name: str, max_pixels: int = limits.MAX_PICTURE_PIXELS) -> np.ndarray:
    """An upright uint8 BGR picture from a file's bytes. `name` is for messages."""
    with _opened(io.BytesIO(data), name, max_pixels) as picture:
        _check_whole(picture, data)
        return _pixels(picture, data)


class Photo(NamedTuple):
    image: np.ndarray
    reduction: int  # how many times as wide the picture in the file is
    taken: datetime | None


def decode_photo(data: bytes, name: str, least_side: int) -> Photo:
    """A JPEG is decoded at a half, a quarter or an eighth, which is quicker, if its longer side stays so long."""
    with _opened(io.BytesIO(data), name, limits.MAX_PICTURE_PIXELS) as picture:
        _check_whole(picture, data)
        side, taken = max(picture.size), time_taken(picture)
        if side > least_side:
            picture.draft(
                None, (max(picture.width * least_side // side, 1), max(picture.height * least_side // side, 1))
            )
        image = _pixels(picture, data)
    return Photo(image, round(side / max(image.shape[:2])), taken)


def decode_frame(data: bytes, name: str) -> np.ndarray:
    """The same for a frame of an MJPEG stream, whose header may say that its pixels are not square."""
    with _opened(io.BytesIO(data), name, limits.MAX_FRAME_PIXELS) as picture:
        _check_whole(picture, data)
        image, (across, down) = _pixels(picture, data), picture.info.get("jfif_density", (1, 1))
        is_ratio = across and down and not picture.info.get("jfif_unit")  # with a unit it is about printing
    height, width = image.shape[:2]
    size = square_size(width, height, across / down if is_ratio else 1)
    return image if size == (width, height) else cv2.resize(image, size)


def declared_pixels(data: bytes) -> int:
    """The size that a JPEG or PNG file's header declares. Raises ValueError for other bytes."""
    try:
        with _our_pixel_limit, Image.open(io.BytesIO(data), formats=("JPEG", "PNG")) as header:
            return header.width * header.height
    except Image.DecompressionBombError:
        return 2 * limits.MAX_PICTURE_PIXELS  # at the least, or Pillow would only have warned
    except OSError as error:
        raise ValueError("a picture has no sound header") from error


def check_header(file: BinaryIO, name: str) -> None:
    """Refuses what `decode_picture` would refuse by the header alone, before a large file is read."""
    with _opened(file, name, limits.MAX_PICTURE_PIXELS):
        file.seek(0)


@contextmanager
def _opened(file: BinaryIO, name: str, max_pixels: int) -> Iterator[ImageFile.ImageFile]:
    start = file.read(512)
    kind = picture_format(start)
    if kind is None:
        cause = why_not_media(start) or "not a picture in a known format. Convert it to JPEG or PNG."
        raise SourceError(f"{name}: {cause}")
    try:
        with _our_pixel_limit, Image.open(file, formats=(kind, "AVIF")) as picture:
            if picture.width * picture.height > max_pixels:
                raise Image.DecompressionBombError
            yield picture
    except Image.DecompressionBombError:
        raise SourceError(f"{name}: the picture is past the limit of {max_pixels:,} pixels. Scale it down.") from None
    except MemoryError:
        raise SourceError(f"{name}: not enough memory to decode the picture. Scale it down.") from None
    except Exception as error:  # Pillow's decoders raise many kinds for a damaged file
        damage = "cut off" if "truncated" in str(error).lower() else "damaged"
        raise SourceError(f"{name}: this {kind} picture is {damage}. Copy or export it again.") from None


def _check_whole(picture: ImageFile.ImageFile, data: bytes) -> None:
    """An unfinished download may end in zeros, which the decoders would turn into pixels."""
    assert picture.fp
    if picture.format == "PNG":
        Image.open(io.BytesIO(data), formats=["PNG"]).verify()
    elif picture.format == "JPEG" and data.endswith(b"\0\0") and data.find(JPEG_END, picture.fp.tell()) < 0:
        raise OSError("truncated")


def _pixels(picture: ImageFile.ImageFile, data: bytes) -> np.ndarray:
    deep_colour = picture.mode in ("RGB", "RGBA") and any(
        ";16" in str(tile.args) or tile.codec_name == "ppm" for tile in picture.tile
    )
    picture.load()
    if deep_colour:
        # Pillow keeps only the high byte of 16-bit colour, which leaves nothing of 10- or 12-bit data.
        values = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
        if values is not None and values.dtype != np.uint8:
            return to_uint8(values, guess_value_range(values))
    ImageOps.exif_transpose(picture, in_place=True)
    if picture.mode.startswith(("I", "F")):
        values = np.asarray(picture)
        return to_bgr(to_uint8(values, guess_value_range(values)))
    if picture.mode == "L":
        return to_bgr(np.asarray(picture))
    rgb = picture if picture.mode == "RGB" else picture.convert("RGB")
    return cv2.cvtColor(np.asarray(rgb), cv2.COLOR_RGB2BGR)
