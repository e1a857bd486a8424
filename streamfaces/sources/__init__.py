"""Everything that frames come from, behind one opener."""

from streamfaces.sources.base import Frame, Source
from streamfaces.sources.opener import open_source

__all__ = ["Frame", "Source", "open_source"]
