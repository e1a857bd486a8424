"""Telling videos by their first bytes, and files that people take for pictures or videos, and are not."""

import re
from pathlib import Path

# Matroska, MP4, MOV and AVI: known without the time that loading the picture decoders takes.
USUAL_VIDEO = re.compile(rb"\x1aE\xdf\xa3|....ftyp(isom|mp4|qt)|RIFF....AVI", re.DOTALL)
# Gzip, bzip2, xz, Zstandard, 7-Zip and RAR.
OTHER_ARCHIVES = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!")


def is_bare_mjpeg(path: Path) -> bool:
    """Only the ending tells: such a video is JPEG files end to end, as a phone's photo with a depth map is too."""
    return path.suffix.lower() in (".mjpeg", ".mjpg")


def why_not_media(start: bytes) -> str | None:
    """The cause and the way out, if a file that begins like this can be neither picture nor video."""
    if not start:
        return "the file is empty. Copy or download it again."
    if start.startswith(b"version https://git-lfs"):
        return "this is a Git LFS pointer, not the file itself. Fetch the file with `git lfs pull`."
    if start.startswith(b"\x00\x05\x16\x07"):
        return "this is macOS metadata. Use the file of the same name without the leading `._`."
    if start.startswith(b"PK\x03\x04"):
        return "this is a document or a ZIP archive, not a picture. Export or unpack its pictures."
    if start.startswith(OTHER_ARCHIVES):
        return "this is an archive of a kind that is not read, unlike .zip, .tar and .tar.gz. Unpack it first."
    # Playlists are text too, and FFmpeg would fetch whatever they name.
    is_playlist = start.startswith((b"#EXTM3U", b"ffconcat", b"v=0", b"<"))
    is_text = start.isascii() and "".join(start.decode().split()).isprintable()
    if is_playlist or (is_text and not start.startswith(b"YUV4MPEG")):
        return "this is a text file, not a picture or video. Name the picture or video itself."
    return None
