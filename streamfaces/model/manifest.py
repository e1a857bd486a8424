"""What `fit` has taught a basis, so that no face counts twice. It holds digests, and no path or name."""

from msgspec import Struct

DIGEST_DIGITS = 16


class LearnedRows(Struct, frozen=True):
    """The rows of one dataset that have been learned."""

    rows: int
    checksum: int
    first_rows: int  # their checksum, which finds a copy under another name
    stat_id: str  # stays the same while nobody writes to the file
    labels: str = ""  # the digest of the name of the labels that were enrolled


class FitManifest(Struct, frozen=True):
    datasets: dict[str, LearnedRows] = {}  # by path id
    # Each file's path id and the digest of its content, end to end. Millions of entries would slow every load.
    packed_files: str = ""
    faces: int = 0
    passes: int = 0  # that were made over all of those faces together
    last_run: str = ""  # the digest of the last fit's inputs and options


def unpacked(files: str) -> dict[str, str]:
    """From path id to the digest of the content."""
    digests = [files[first : first + DIGEST_DIGITS] for first in range(0, len(files), DIGEST_DIGITS)]
    return dict(zip(digests[::2], digests[1::2], strict=False))


def packed(files: dict[str, str]) -> str:
    return "".join(path_id + content for path_id, content in files.items())
