"""Libraries that only some features need."""

from importlib import import_module
from types import ModuleType

from streamfaces.errors import StreamfacesError


class MissingExtraError(StreamfacesError, ImportError):
    """An optional library is not installed."""


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say which extra of this project installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        command = f'pip install ".[{extra}]"'
        raise MissingExtraError(
            f"This needs {error.name}, which is not installed. In the project's folder, run: {command}"
        ) from None
