"""Files that people take for pictures or videos, and are not."""


def why_not_media(start: bytes) -> str | None:
    """The cause and the way out, if a file that begins like this can be neither picture nor video."""
    if not start:
        return "the file is empty. Copy or download it again."
    if start.startswith(b"version https://git-lfs"):
        return "this is a Git LFS pointer, not the file itself. Fetch the file with `git lfs pull`."
    if start.startswith(b"\x00\x05\x16\x07"):
        return "this is macOS metadata. Use the file of the same name without the leading `._`."
    if start.startswith(b"PK\x03\x04"):
        return "this is a ZIP archive. Unpack it and name the folder."
    # Playlists are text too, and FFmpeg would fetch whatever they name.
    is_playlist = start.startswith((b"#EXTM3U", b"ffconcat", b"v=0", b"<"))
    is_text = start.isascii() and "".join(start.decode().split()).isprintable()
    if is_playlist or (is_text and not start.startswith(b"YUV4MPEG")):
        return "this is a text file, not a picture or video. Name the picture or video itself."
    return None
