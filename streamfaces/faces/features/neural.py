"""Embeddings from an ArcFace-style ONNX network."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from queue import LifoQueue

import cv2
import numpy as np

from streamfaces.errors import StreamfacesError
from streamfaces.faces.alignment import Framing
from streamfaces.faces.crops import CROP_SIDE
from streamfaces.faces.features.base import Features
from streamfaces.faces.weights import SFACE, digest, fetch, local_copy, open_network
from streamfaces.limits import MAX_NETWORK_BYTES

DEFAULT_SCALING, SFACE_SCALING = "arcface", "raw"
SCALINGS = {
    "arcface": ((127.5,) * 3, (127.5,) * 3),
    "imagenet": ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
    "unit": ((0.0,) * 3, (255.0,) * 3),
    "raw": ((0.0,) * 3, (1.0,) * 3),
}


@dataclass(frozen=True)
class Scaling:
    """The network's input is (pixel - mean) / deviation, for pixels from 0 to 255."""

    mean: tuple[float, ...]
    deviation: tuple[float, ...]
    bgr: bool

    @classmethod
    def parse(cls, text: str) -> Scaling:
        name = text.lower().removesuffix(":bgr")
        try:
            parts = SCALINGS.get(name) or [tuple(map(float, part.split(","))) for part in name.split("/")]
            mean, deviation = parts
            if {len(mean), len(deviation)} - {1, 3} or not np.isfinite(mean + deviation).all() or 0 in deviation:
                raise ValueError
        except ValueError:
            raise StreamfacesError(
                f"{text!r} is no input scaling. Give one of {', '.join(SCALINGS)}, or MEAN/DEVIATION with one "
                "or three numbers each, such as 127.5/128. Add :bgr if the network takes blue first."
            ) from None
        return cls(mean, deviation, name != text.lower())


class Neural(Features):
    needs_basis = False
    independent_components = 16
    # Whitening by fewer faces than this makes a trained embedding worse.
    least_faces = 1000

    def __init__(self, read: Callable[[], bytes], label: str, scaling: Scaling) -> None:
        self._scaling, content = scaling, read()
        try:
            self._run = _in_opencv(read) if digest(content) == SFACE.sha256 else _in_onnx_runtime(content)
            self.width = self._embed(np.zeros((CROP_SIDE, CROP_SIDE, 3), np.uint8)).size
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            pointer = content.startswith(b"version https://git-lfs")
            cause = "a Git LFS pointer, not the weights" if pointer else "no ONNX network for 112x112 colour faces"
            raise StreamfacesError(f"{label} is {cause}. Download an ArcFace-style network's real file.") from error
        if not 16 <= self.width <= 8192:
            raise StreamfacesError(f"{label} gives {self.width} numbers a face, which is no face embedding.")

    def __call__(self, crops: np.ndarray) -> np.ndarray:
        rows = np.array([self._embed(crop) for crop in crops], np.float32)
        return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)

    @classmethod
    def default_components(cls, width: int) -> int:
        return min(width // 2, 128)

    @classmethod
    def framing_for(cls, typical: Framing) -> Framing:
        """To a network, all faces that are framed otherwise than it was trained on look alike. So it always aligns."""
        return None

    def _embed(self, crop: np.ndarray) -> np.ndarray:
        scaling = self._scaling
        pixels = crop if scaling.bgr else crop[..., ::-1]
        planes = pixels.transpose(2, 0, 1).astype(np.float32, order="C")
        planes -= np.array(scaling.mean, np.float32)[:, None, None]
        planes /= np.array(scaling.deviation, np.float32)[:, None, None]
        return self._run(planes[None]).ravel()


class SFace(Neural):
    fixed_width = 128

    def __init__(self) -> None:
        super().__init__(partial(fetch, SFACE), SFACE.file, Scaling.parse(SFACE_SCALING))


type Run = Callable[[np.ndarray], np.ndarray]  # from a (1, 3, 112, 112) batch to its embedding


def _in_onnx_runtime(content: bytes) -> Run:
    session = open_network(content)
    (source,) = session.get_inputs()
    axes = (0, 2, 3, 1) if source.shape[-1] == 3 else (0, 1, 2, 3)
    return lambda batch: session.run(None, {source.name: batch.transpose(axes)})[0]


# A network in OpenCV holds its input and output, so it serves one thread at a time. None is a copy not yet loaded.
_idle_copies = LifoQueue[cv2.dnn.Net | None]()
_idle_copies.put(None)


def add_copies_of_sface(count: int) -> None:
    """Lets so many more threads run it at once, at 70 MB each. This is for a command, since it cannot be undone."""
    for _ in range(count):
        _idle_copies.put(None)


def _in_opencv(read: Callable[[], bytes]) -> Run:
    """OpenCV runs SFace's quantised file twice as fast as ONNX Runtime does.

    The file is read again for each copy, since its bytes would otherwise take 11 MB for good.
    """

    def run(batch: np.ndarray) -> np.ndarray:
        network = _idle_copies.get()
        try:
            network = network or cv2.dnn.readNetFromONNX(np.frombuffer(read(), np.uint8))
            network.setInput(batch, "data")  # by name, since the file lists unused inputs too
            return network.forward().copy()
        finally:
            _idle_copies.put(network)

    return run


def read_network(path: str, sha256: str | None = None) -> bytes:
    """The file at `path`, or its namesake in STREAMFACES_WEIGHTS, which lets a model move between machines."""
    file = Path(path) if Path(path).is_file() else local_copy(Path(path).name)
    if file is None:
        raise StreamfacesError(
            f"The network {path} is missing. Put it there, or in the folder that STREAMFACES_WEIGHTS names."
        )
    if file.stat().st_size > MAX_NETWORK_BYTES:
        raise StreamfacesError(f"{file} is larger than the 2 GB that an ONNX network can be. Check the path.")
    content = file.read_bytes()
    if sha256 and digest(content) != sha256:
        raise StreamfacesError(
            f"{file} is not the network that this model was made with. Restore that file, "
            "or run `streamfaces rebuild MODEL` and name the new one with --features or --network."
        )
    return content
