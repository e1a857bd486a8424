"""The errors that a user can do something about."""

SHADOWED_OPENCV = (
    "Another OpenCV wheel shadows the one needed. Run `pip uninstall opencv-python opencv-python-headless "
    "opencv-contrib-python`, then `pip install --force-reinstall --no-deps opencv-contrib-python-headless`."
)


class StreamfacesError(Exception):
    """A failure whose message names the file, the cause and the way out."""


class SourceError(StreamfacesError):
    """A camera, stream or file cannot be read."""


class UnreachableFileError(SourceError):
    """The system does not hand a file over, so nothing is known of its content."""


class StorageError(StreamfacesError):
    """A model or recording cannot be read or written."""


class DamagedFileError(StorageError):
    """A model or recording is ours, but its content makes no sense."""


class ArgumentError(StreamfacesError):
    """A call's arguments contradict each other. The command exits with status 2."""
