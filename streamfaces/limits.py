"""Stated limits. Each lies above real use; input past one is refused before memory is spent on it."""

MAX_PICTURE_PIXELS = 250_000_000  # the largest phone cameras make 200 million
MAX_PICTURE_BYTES = 2**30
MAX_FRAME_PIXELS = 70_000_000  # twice 8K video; holds for videos, streams and dataset rows
MAX_STREAM_FRAME_BYTES = 64 * 2**20
MAX_DATASET_ROWS = 10_000_000_000
MAX_ROW_BYTES = 256 * 2**20
MAX_CHUNK_BYTES = 2**30  # HDF5 unpacks a compressed chunk whole
MAX_UNWRITTEN_ROWS = 10_000_000  # declared, never filled, and followed by rows that were
MAX_FACES_PER_FRAME = 256
MAX_NAME_LENGTH = 200
MAX_CONFIG_BYTES = 2**20
MAX_REQUEST_BYTES = 16 * 2**10  # the page sends two names at most
MAX_UPLOAD_BYTES = 128 * 2**20  # of one photo that is added in the page, or of all in a request to the API
MAX_UPLOADED_PHOTOS = 200  # at a time
MAX_PEOPLE = 100_000  # named by the labels of one dataset
MAX_COMPONENTS = 4096
MAX_NETWORK_BYTES = 2**31  # as much as an ONNX file can hold
