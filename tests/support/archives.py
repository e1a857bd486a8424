"""Zip and tar files made for a test."""

import io
import tarfile
import zipfile

import cv2

KINDS = ["zip", "deflated.zip", "tar", "tar.gz"]


def png(picture):
    return cv2.imencode(".png", picture)[1].tobytes()


def write_archive(path, members):
    """`members` maps names to bytes. The path's ending, one of KINDS, chooses the kind."""
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED if "deflated" in path.name else 0) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        return path
    with tarfile.open(path, "w:gz" if path.suffix == ".gz" else "w") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return path
