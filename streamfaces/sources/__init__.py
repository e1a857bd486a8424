"""Frames in: cameras, streams, files and datasets."""

from streamfaces.sources.base import Frame, Source

__all__ = ["Frame", "Source"]
