"""How a method becomes an operation of the API.

Its annotations say everything. A parameter comes from the path if that names it, and otherwise from the query.
`body` is the request's JSON, and `pictures` are uploaded. The result is sent as JSON, unless it is None, a `Jpeg` or
an `EventLog`.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, get_type_hints

import msgspec


class Refusal(Exception):
    """An answer with an error status. Its message is for the client, and so names no command or option."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Jpeg(bytes):
    """A picture as the answer."""


class Upload(NamedTuple):
    name: str
    content: bytes


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    function: Callable[..., Any]
    status: int
    refusals: tuple[int, ...]  # beside those that any request may get

    @cached_property
    def hints(self) -> dict[str, Any]:
        return get_type_hints(self.function, include_extras=True)

    @cached_property
    def parameters(self) -> type[msgspec.Struct]:
        """Those of the path and the query. A name such as `from_` loses its underscore."""
        fields = [
            (name, self.hints[name], msgspec.NODEFAULT if given.default is given.empty else given.default)
            for name, given in inspect.signature(self.function).parameters.items()
            if name not in ("self", "body", "pictures")
        ]
        return msgspec.defstruct("Parameters", fields, kw_only=True, rename=lambda name: name.rstrip("_"))


OPERATIONS: list[Operation] = []


def operation[F: Callable[..., Any]](
    method: str, path: str, status: int = 200, refusals: tuple[int, ...] = ()
) -> Callable[[F], F]:
    def register(function: F) -> F:
        OPERATIONS.append(Operation(method, f"/api{path}", function, status, refusals))
        return function

    return register
