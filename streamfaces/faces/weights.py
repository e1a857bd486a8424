"""Pretrained ONNX networks: finding or downloading their files, and running them."""

import hashlib
import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from streamfaces.errors import StreamfacesError
from streamfaces.system.log import log
from streamfaces.system.urls import without_secrets

TIMEOUTS = (5, 30)  # seconds to connect, and to wait for more of a file
RETRY_WAITS = (0.5, 2.0)  # seconds
ASKING_TIMEOUT = 1.5  # a run that can do without the weights must not wait long to learn whether they are there


class WeightsUnavailable(StreamfacesError):
    """A network's file is not on this machine and cannot be downloaded."""


@dataclass(frozen=True)
class Weights:
    repository: str
    file: str
    sha256: str

    @property
    def url(self) -> str:
        """It may hold a mirror's login."""
        hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
        return f"{hub}/{self.repository}/resolve/main/{self.file}"

    @property
    def path(self) -> Path:
        """In the folder that STREAMFACES_WEIGHTS names if the file is there, and otherwise in the download cache."""
        from platformdirs import user_cache_path

        return local_copy(self.file) or user_cache_path("streamfaces") / self.file


YUNET = Weights(
    "opencv/face_detection_yunet",
    "face_detection_yunet_2023mar.onnx",
    "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
)
SFACE = Weights(
    "opencv/face_recognition_sface",
    "face_recognition_sface_2021dec_int8bq.onnx",
    "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
)


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def local_copy(file: str) -> Path | None:
    """The file of that name in the folder that STREAMFACES_WEIGHTS names, if it is there."""
    folder = os.environ.get("STREAMFACES_WEIGHTS")
    return Path(folder, file) if folder and Path(folder, file).is_file() else None


def fetch(weights: Weights) -> bytes:
    """The checked file, from STREAMFACES_WEIGHTS, the download cache or else the hub."""
    path = weights.path
    if not path.is_file():
        _download(weights, path)
    content = path.read_bytes()
    if digest(content) != weights.sha256:
        url = without_secrets(weights.url)
        raise StreamfacesError(f"{path} is damaged: its SHA-256 is wrong. Delete it, or replace it with {url}.")
    return content


def can_be_had(weights: Weights, ask_hub: bool) -> bool:
    """Downloads nothing."""
    if weights.path.is_file():
        return True
    if not ask_hub or _offline():
        return False
    import requests

    try:
        return requests.head(weights.url, timeout=ASKING_TIMEOUT).ok
    except OSError, ValueError:
        return False


def _offline() -> bool:
    return os.environ.get("HF_HUB_OFFLINE", "0").lower() not in ("", "0", "false", "no", "off")


def _download(weights: Weights, path: Path) -> None:
    way_out = f"Fetch {without_secrets(weights.url)} into a folder and set STREAMFACES_WEIGHTS to that folder."
    if _offline():
        raise WeightsUnavailable(f"{weights.file} is not on this machine, and HF_HUB_OFFLINE is set. {way_out}")
    import pooch

    pooch.get_logger().setLevel("ERROR")
    log.info("Downloading %s, which is needed once.", weights.file)
    for wait in (*RETRY_WAITS, None):
        try:
            downloader = pooch.HTTPDownloader(progressbar=os.isatty(2), timeout=TIMEOUTS)
            pooch.retrieve(weights.url, f"sha256:{weights.sha256}", path.name, path.parent, downloader=downloader)
            return
        except (OSError, ValueError) as error:
            cause, may_pass = _cause_of(error)
            if wait is None or not may_pass:
                # The library's own error quotes the URL, login and all.
                raise WeightsUnavailable(f"{weights.file} could not be downloaded ({cause}). {way_out}") from None
            time.sleep(wait)


def _cause_of(error: Exception) -> tuple[str, bool]:
    """What went wrong, and whether another try may go better. A machine that is offline is not kept waiting."""
    import requests
    from urllib3.exceptions import MaxRetryError

    match error:
        case requests.HTTPError(response=requests.Response(status_code=status)):
            return f"HTTP status {status}", status >= 500 or status in (408, 429)
        case requests.ConnectionError(args=(MaxRetryError(),)):
            return "no connection", False
        case requests.RequestException() if not isinstance(error, ValueError):
            return "the connection broke", True
        case requests.RequestException():
            return "HF_ENDPOINT is no URL", False
        case ValueError():
            return "what arrived has the wrong SHA-256", True
    return "the cache folder is full or cannot be written", False


def open_network(content: bytes) -> Any:
    """An ONNX Runtime session on one thread, which is the fastest for networks this small."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the library loads
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    # These two would keep memory for every size of picture that the network has seen.
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
