"""When a photo was taken or a video filmed, by its own notes. A time without an offset is local time."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime

from PIL import ExifTags, Image

Tag = ExifTags.Base
# Each time with its fraction of a second and its offset from UTC. The last is when a program changed the picture.
EXIF_TIMES = (
    (Tag.DateTimeOriginal, Tag.SubsecTimeOriginal, Tag.OffsetTimeOriginal),
    (Tag.DateTimeDigitized, Tag.SubsecTimeDigitized, Tag.OffsetTimeDigitized),
    (Tag.DateTime, Tag.SubsecTime, Tag.OffsetTime),
)
# An iPhone's own note outlasts an export, which renews the other.
VIDEO_TIMES = ("com.apple.quicktime.creationdate", "creation_time")
PHOTO_YEARS = range(1826, 3000)
VIDEO_YEARS = range(1971, 3000)  # a camera without a clock writes 1904 or 1970


def time_taken(picture: Image.Image) -> datetime | None:
    try:
        exif = picture.getexif()
        notes = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
    except Exception:  # Pillow raises many kinds for damaged notes, and the picture may be sound
        return None
    texts = ([str(notes.get(tag, "")).strip("\0 ") for tag in tags] for tags in EXIF_TIMES)
    return next((time for text in texts if (time := _exif_time(*text))), None)


def time_filmed(metadata: Mapping[str, str]) -> datetime | None:
    notes = {key.lower(): text for key, text in metadata.items()}
    return next((time for key in VIDEO_TIMES if (time := _iso_time(notes.get(key, ""), VIDEO_YEARS))), None)


def _exif_time(time: str, fraction: str, offset: str) -> datetime | None:
    """The standard wants "2027:05:01 09:02:11". Programs also write dashes or slashes, and add an offset."""
    time = re.sub(r"^(\d{4})[:/.](\d\d)[:/.]", r"\1-\2-", time)
    with_fraction = f"{time}.{fraction}" if fraction.isdecimal() else time
    return _iso_time(with_fraction + offset, PHOTO_YEARS) or _iso_time(time, PHOTO_YEARS)


def _iso_time(text: str, years: range) -> datetime | None:
    with suppress(ValueError):
        time = datetime.fromisoformat(text)
        return time if time.year in years else None
    return None
