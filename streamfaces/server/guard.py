"""Who may ask, how much, and what the browser may do with the answer."""

import json
import re
import secrets
from collections.abc import Callable, Mapping
from typing import Any, get_type_hints

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from streamfaces.errors import StreamfacesError

HEALTH = "/api/health"  # it answers without a token
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",  # faces stay out of the browser's disk cache
}


def refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> web.Response:
    return web.json_response({"error": message}, status=status, headers=headers)


def private_link(address: str, token: str) -> Middleware:
    """The token is the first part of every path. A cookie would also go to every other port of this machine."""
    hosts = {address, f"localhost:{address.rpartition(':')[2]}"}
    hosts |= {re.sub(":(80|443)$", "", host) for host in hosts}  # a browser leaves the usual port out

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        host, given = request.headers.get("Host"), request.rel_url.raw_path[1:].partition("/")[0]
        own_origin = f"{request.scheme}://{host}"
        if host not in hosts or request.headers.get("Origin", own_origin) != own_origin:
            raise web.HTTPForbidden(text="This page answers only itself, at the link that streamfaces printed.")
        if request.path != HEALTH and not (given.isascii() and secrets.compare_digest(given, token)):
            raise web.HTTPForbidden(
                text="Open the whole link that streamfaces printed. It changes with every run, unless a token is set."
            )
        return await handler(request)

    return check


@web.middleware
async def explaining_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except StreamfacesError as error:
        return refusal(400, str(error))
    except web.HTTPClientError as error:
        allowed = {"Allow": error.headers["Allow"]} if "Allow" in error.headers else None
        return refusal(error.status, f"{error.reason}.", allowed)
    except ConnectionError:
        raise  # the browser has gone, so there is nobody to tell
    except OSError as error:
        return refusal(500, f"{error.filename or 'A file'}: {error.strerror}.")


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)


async def arguments_for(action: Callable[..., object], request: web.Request) -> dict[str, Any]:
    """The request's JSON object, if it has just the arguments that `action` is annotated with."""
    wanted = _parameters(action)
    try:
        given = json.loads(await request.read())
    except ValueError, RecursionError, web.RequestPayloadError:
        given = None
    if not isinstance(given, dict) or {name: type(value) for name, value in given.items()} != wanted:
        fields = ", ".join(f"{name} ({kind.__name__})" for name, kind in wanted.items())
        raise StreamfacesError(f"The request must be a JSON object with: {fields or 'nothing'}.")
    return given


def numbers_for(draw: Callable[..., object], request: web.Request) -> dict[str, int]:
    wanted = [name for name, kind in _parameters(draw).items() if kind is int]
    try:
        return {name: int(request.query[name]) for name in wanted}
    except KeyError, ValueError:
        raise StreamfacesError(f"The request needs whole numbers as: {', '.join(wanted)}.") from None


def _parameters(function: Callable[..., object]) -> dict[str, type]:
    return {name: kind for name, kind in get_type_hints(function).items() if name != "return"}
