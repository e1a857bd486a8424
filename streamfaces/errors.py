"""The errors that a user can do something about."""


class StreamfacesError(Exception):
    """A failure whose message names the file, the cause and the way out."""


class SourceError(StreamfacesError):
    """A camera, stream or file cannot be read."""


class StorageError(StreamfacesError):
    """A model or recording cannot be read or written."""
