"""Looking into models, and into their files."""

import json

import h5py
import numpy as np

from streamfaces.model.storage.codec import encode_model
from streamfaces.system.arrays import joined


def model_arrays(model):
    """All that its file would hold."""
    return joined(encode_model(model))


def edit_json(path, name, change):
    """Changes a JSON record of an HDF5 file in place, as another release or a tinkerer might."""
    with h5py.File(path, "r+") as file:
        record = json.loads(file.pop(name)[()].tobytes())
        change(record)
        file[name] = np.frombuffer(json.dumps(record).encode(), np.uint8)
