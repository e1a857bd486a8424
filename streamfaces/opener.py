"""The one opener for every kind of source. It stands above `sources` because a recording is a source too."""

from streamfaces.sources import Source
from streamfaces.sources.opening import SourceSpec, open_camera_or_stream, open_path, split_dataset
from streamfaces.system.hdf5 import is_recording


def open_source(spec: SourceSpec, *, follow_links: bool = False, reconnect: bool = True) -> Source:
    """Opens a source of frames. Close it, or use it in a `with` block.

    Args:
        spec: A camera number or device, a stream URL, a video, a picture, a folder, an archive, a recording, or an
            HDF5 or NumPy file as `FILE[:/dataset]`. A source that is open already is returned as it is.
        follow_links: Lets an HDF5 file refer to files outside its own folder.
        reconnect: Whether a camera or stream that fails is connected again. Otherwise the source ends.

    Raises:
        SourceError: If it cannot be read at all.
    """
    if isinstance(spec, Source):
        return spec
    if live := open_camera_or_stream(spec, reconnect):
        return live
    assert not isinstance(spec, int)
    path, dataset = split_dataset(spec)
    if dataset is None and is_recording(path):
        from streamfaces.recording.source import RecordingSource

        return RecordingSource(path)
    return open_path(path, dataset, follow_links)
