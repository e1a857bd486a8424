"""Pretrained ONNX networks: finding or downloading their files, and running them."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from streamfaces.errors import StreamfacesError


class WeightsUnavailable(StreamfacesError):
    """A network's file is not on this machine and cannot be downloaded."""


@dataclass(frozen=True)
class Weights:
    repository: str
    file: str
    sha256: str


YUNET = Weights(
    "opencv/face_detection_yunet",
    "face_detection_yunet_2023mar.onnx",
    "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
)
SFACE = Weights(
    "opencv/face_recognition_sface",
    "face_recognition_sface_2021dec.onnx",
    "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79",
)


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def local_copy(file: str) -> Path | None:
    """The file of that name in the folder that STREAMFACES_WEIGHTS names, if it is there."""
    folder = os.environ.get("STREAMFACES_WEIGHTS")
    return Path(folder, file) if folder and Path(folder, file).is_file() else None


def fetch(weights: Weights) -> bytes:
    """The checked file, from STREAMFACES_WEIGHTS, the download cache or else the hub."""
    from platformdirs import user_cache_path

    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co")
    url = f"{hub}/{weights.repository}/resolve/main/{weights.file}"
    path = local_copy(weights.file) or user_cache_path("streamfaces") / weights.file
    if not path.is_file():
        _download(url, weights, path)
    content = path.read_bytes()
    if digest(content) != weights.sha256:
        raise StreamfacesError(f"{path} is damaged: its SHA-256 is wrong. Delete it, or replace it with {url}.")
    return content


def _download(url: str, weights: Weights, path: Path) -> None:
    import pooch

    pooch.get_logger().setLevel("ERROR")
    way_out = f"Fetch {url} into a folder and set STREAMFACES_WEIGHTS to that folder."
    if os.environ.get("HF_HUB_OFFLINE", "0").lower() not in ("", "0", "false", "no", "off"):
        raise WeightsUnavailable(f"{weights.file} is not on this machine, and HF_HUB_OFFLINE is set. {way_out}")
    try:
        downloader = pooch.HTTPDownloader(progressbar=os.isatty(2), timeout=(5, 30))
        pooch.retrieve(url, f"sha256:{weights.sha256}", path.name, path.parent, downloader=downloader)
    except (OSError, ValueError) as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"HTTP status {status}" if status else "no connection or no room"
        cause = "what arrived has the wrong SHA-256" if type(error) is ValueError else cause
        raise WeightsUnavailable(f"{weights.file} could not be downloaded ({cause}). {way_out}") from error


def open_network(content: bytes) -> Any:
    """An ONNX Runtime session on one thread, which is the fastest for networks this small."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the library loads
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
