"""Text for pictures, in any script that OpenCV's own font or one of the system's can draw."""

import os
import unicodedata
from contextlib import suppress
from functools import cache, lru_cache
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import cv2
import numpy as np

LINE_HEIGHT, BASELINE = 1.4, 1.05  # times the size
WEIGHT = 400  # regular
FONT_ENDINGS = {".ttf", ".ttc", ".otf"}
STYLED = ("bold", "italic", "oblique", "light", "thin", "black", "mono", "serif", "condensed", "math")
NO_LETTER = "\U0010ffff"  # which every font draws as it does those that it lacks
PROBE_SIZE = 16

type Font = Path | None  # None is OpenCV's own


@lru_cache(maxsize=256)
def lettering(text: str, size: int) -> np.ndarray:
    """How much the text covers each pixel, from 0 to 255. `size` is in pixels."""
    if text.isascii():
        return _drawn(text, None, size)
    return np.hstack([_drawn(run, font, size) for run, font in _runs(text)])


def stamp(image: np.ndarray, letters: np.ndarray, left: int, top: int, colour: tuple[int, ...]) -> None:
    """Paints a `lettering` into a BGR picture, as far as it fits."""
    part = image[top : top + letters.shape[0], left : left + letters.shape[1]]
    cover = letters[: part.shape[0], : part.shape[1], None] * np.float32(1 / 255)
    part[:] = part + cover * (np.array(colour, np.float32) - part)


def _runs(text: str) -> list[tuple[str, Font]]:
    """One font for the whole text if there is one, so that joined and right-to-left scripts come out right."""
    letters = {character for character in text if _needs_a_glyph(character)}
    if fonts := _fonts_with(frozenset(letters)):
        return [(text, fonts[0])]
    pairs: list[tuple[str, Font]] = []
    font: Font = None
    for character in text:
        if character in letters and not _has(font, character):
            (font,) = _fonts_with(frozenset(character)) or [None]
        pairs.append((character, font))
    return [("".join(character for character, _ in run), font) for font, run in groupby(pairs, itemgetter(1))]


def _needs_a_glyph(character: str) -> bool:
    is_selector = "VARIATION SELECTOR" in unicodedata.name(character, "")
    return unicodedata.category(character)[0] in "LMNPS" and not is_selector


@lru_cache(maxsize=1024)
def _fonts_with(letters: frozenset[str]) -> list[Font]:
    """The first font that has them all, or none."""
    rarest_first = sorted(letters, reverse=True)
    for font in (None, *_system_fonts()):
        if all(_has(font, letter) for letter in rarest_first):
            return [font]
    return []


def _has(font: Font, letter: str) -> bool:
    if font is None and letter.isascii():
        return True
    with suppress(OSError):  # a damaged font, or one of colour pictures in a single size
        return not np.array_equal(_drawn(letter, font, PROBE_SIZE), _drawn(NO_LETTER, font, PROBE_SIZE))
    return False


def _drawn(text: str, font: Font, size: int) -> np.ndarray:
    height, baseline = round(LINE_HEIGHT * size), round(BASELINE * size)
    if font is None:
        face = cv2.FontFace("sans")
        left, _, width, _ = cv2.getTextSize((0, 0), text, (0, baseline), face, size, WEIGHT)
        letters = np.zeros((height, width + 1), np.uint8)
        return cv2.putText(letters, text, (-left, baseline), (255,), face, size, WEIGHT)[1]
    from PIL import Image, ImageDraw, ImageFont  # Pillow is slow to load

    loaded = ImageFont.truetype(font, size)
    picture = Image.new("L", (round(loaded.getlength(text)) + 1, height))
    ImageDraw.Draw(picture).text((0, baseline), text, 255, loaded, anchor="ls")
    return np.asarray(picture)


@cache
def _system_fonts() -> list[Path]:
    """Of Linux, macOS and Windows, the plain styles first."""
    shared = os.environ.get("XDG_DATA_DIRS") or "/usr/local/share:/usr/share"
    own = os.environ.get("XDG_DATA_HOME") or "~/.local/share"
    folders = [f"{folder}/fonts" for folder in (own, *shared.split(":"))]
    folders += ["~/.fonts", "~/Library/Fonts", "/Library/Fonts", "/System/Library/Fonts"]
    folders += [os.path.expandvars(folder) for folder in ("$WINDIR/Fonts", "$LOCALAPPDATA/Microsoft/Windows/Fonts")]
    files = (path for folder in map(os.path.expanduser, folders) for path in Path(folder).rglob("*"))
    fonts = [path for path in files if path.suffix.lower() in FONT_ENDINGS and "lastresort" not in path.name.lower()]
    return sorted(fonts, key=lambda path: (sum(style in path.name.lower() for style in STYLED), path.name))
