"""Telling which kind of source a user means, and opening it."""

import os
import re
from pathlib import Path
from typing import BinaryIO

from streamfaces.errors import SourceError
from streamfaces.sources.base import Source
from streamfaces.sources.camera import open_camera
from streamfaces.sources.datasets.kinds import dataset_kind
from streamfaces.sources.signatures import USUAL_VIDEO, is_bare_mjpeg, why_not_media
from streamfaces.system.files import open_file, printable, with_home
from streamfaces.system.urls import is_url, without_secrets

type SourceSpec = int | str | os.PathLike[str] | Source

CAMERA_DEVICES = ("/dev/video", "/dev/v4l/")  # how their paths begin on Linux


def open_camera_or_stream(
    spec: int | str | os.PathLike[str], reconnect: bool, name: str | None = None, patient: bool = False
) -> Source | None:
    """None if `spec` names neither. `name` replaces the address in all messages; for `patient`, see `LiveSource`."""
    if isinstance(spec, str) and is_url(spec):
        from streamfaces.sources.network import open_stream

        return open_stream(spec.strip(), reconnect, name, patient)
    if isinstance(spec, int) or _is_camera_number(spec):
        return open_camera(spec if isinstance(spec, int) else int(os.fspath(spec)), reconnect, name, patient)
    if os.fspath(spec).startswith(CAMERA_DEVICES):
        return open_camera(os.fspath(spec), reconnect, name, patient)
    return None


def open_path(path: Path, dataset: str | None, follow_links: bool) -> Source:
    """A folder, a dataset, a picture or a video. Each reader is loaded only when it is needed."""
    if dataset is None and path.is_dir():
        from streamfaces.sources.folder import open_folder

        return open_folder(path)
    if not path.is_file():
        raise SourceError(f"{printable(path)}: not a regular file or folder. Save its content to a file first.")
    if dataset is not None or dataset_kind(path):
        from streamfaces.sources.datasets.source import DatasetSource

        return DatasetSource(path, dataset, follow_links=follow_links)
    return _open_media(path)


def _is_camera_number(spec: str | os.PathLike[str]) -> bool:
    if not isinstance(spec, str) or not re.fullmatch("0|[1-9][0-9]?", spec):
        return False
    if Path(spec).exists():
        raise SourceError(
            f"{spec}: both a camera number and a name in this folder. Write ./{spec} for the file or folder, "
            "or run from another folder for the camera."
        )
    return True


def split_dataset(spec: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """Split `FILE[:/dataset]` into an existing path and the dataset's name."""
    text = os.fspath(spec)
    ends = (len(text), *(colon.start() for colon in re.finditer(":", text)))
    for end in () if "\0" in text else ends:
        path = with_home(text[:end])
        if os.path.exists(path) and (end == len(text) or dataset_kind(Path(path))):  # noqa: PTH110
            return Path(path), text[end + 1 :] or None
    raise SourceError(
        f"{printable(without_secrets(text)) or 'An empty name'}: no such file or folder. "
        "A source is a camera number, a stream URL, a video, a picture, a folder, a recording, "
        "an archive or a dataset such as FILE.h5[:/dataset]."
    )


def _open_media(path: Path) -> Source:
    with open_file(path) as file:
        start = file.read(512)
        still = not USUAL_VIDEO.match(start) and _is_one_picture(path, start, file)
    if still:
        from streamfaces.sources.pictures import PictureSource

        return PictureSource(path)
    if cause := why_not_media(start):
        raise SourceError(f"{printable(path)}: {cause}")
    from streamfaces.sources.video import VideoSource

    return VideoSource(path)


def _is_one_picture(path: Path, start: bytes, file: BinaryIO) -> bool:
    from streamfaces.sources.decoding import is_animated, picture_format

    kind = picture_format(start)
    if kind == "GIF":
        return not is_animated(file)
    return kind is not None and not (kind == "JPEG" and is_bare_mjpeg(path))
