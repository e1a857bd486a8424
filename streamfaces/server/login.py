"""Letting in whoever has the token: a program by its bearer header, and a browser by a cookie from the login."""

import base64
import hashlib
import hmac
import math
import re
import time
from collections import deque
from collections.abc import Hashable
from importlib.resources import files
from itertools import count
from typing import NamedTuple
from urllib.parse import parse_qs

from aiohttp import web
from aiohttp.typedefs import Handler

from streamfaces.server.guard import HEALTH, refusal

LOGIN_SECONDS = 180 * 86400
GUESSES, GUESS_SECONDS = 10, 60.0  # from one address
REMEMBERED_GUESSES = 2000


class _Guess(NamedTuple):
    time: float
    address: str | None
    what: Hashable


class _Guesses:
    """The wrong tokens of the last minute."""

    def __init__(self) -> None:
        self._wrong: deque[_Guess] = deque(maxlen=REMEMBERED_GUESSES)

    def add(self, address: str | None, what: Hashable) -> None:
        if not any((guess.address, guess.what) == (address, what) for guess in self._wrong):
            self._wrong.append(_Guess(time.monotonic(), address, what))

    def seconds_to_wait(self, address: str | None) -> int:
        now = time.monotonic()
        while self._wrong and self._wrong[0].time <= now - GUESS_SECONDS:
            self._wrong.popleft()
        own = [guess for guess in self._wrong if guess.address == address]
        return math.ceil(own[0].time + GUESS_SECONDS - now) if len(own) >= GUESSES else 0


class Login:
    """A cookie is signed with the token, so it outlives a restart and ends when the token changes.

    It also holds the origin at which the browser logged in. That tells the page's own requests from those of other
    sites, whatever a proxy makes of the Host header.
    """

    def __init__(self, token: str, port: int) -> None:
        self._token = token.strip()
        self._cookie = f"streamfaces-{port}"  # browsers share cookies among a host's ports
        self._form_guesses, self._bearer_guesses, self._attempts = _Guesses(), _Guesses(), count()
        self._html = (files("streamfaces.server") / "login.html").read_text("utf-8")
        style = re.findall("<style>(.*)</style>", self._html, re.DOTALL)[0]
        digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
        self._policy = (
            f"default-src 'none'; style-src 'sha256-{digest}'; img-src data:; base-uri 'none'; "
            "form-action 'self'; frame-ancestors 'none'"
        )

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/login", self.form), web.post("/login", self.log_in), web.post("/logout", self.log_out)]

    @web.middleware
    async def check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path in ("/login", HEALTH) or self._is_logged_in(request):
            return await handler(request)
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            if wait := self._bearer_guesses.seconds_to_wait(request.remote):
                return refusal(429, _too_many(wait), {"Retry-After": str(wait)})
            if self._is_token(given):
                return await handler(request)
            # A token that is sent again counts once, or one outdated program behind a proxy would lock out all.
            self._bearer_guesses.add(request.remote, hash(given))
        elif request.path == "/":
            raise web.HTTPSeeOther(_with_query("login", request))
        return refusal(
            401, "Log in, or send the token as `Authorization: Bearer TOKEN`.", {"WWW-Authenticate": "Bearer"}
        )

    async def form(self, request: web.Request) -> web.Response:
        return self._form(200, "")

    async def log_in(self, request: web.Request) -> web.Response:
        given = parse_qs((await request.read()).decode("ascii", "replace")).get("token", [""])[0]
        if wait := self._form_guesses.seconds_to_wait(request.remote):
            response = self._form(429, _too_many(wait))
            response.headers["Retry-After"] = str(wait)
            return response
        if not self._is_token(given):
            self._form_guesses.add(request.remote, next(self._attempts))
            return self._form(401, "That is not the token. Check it and try again.")
        origin = request.headers.get("Origin", "")
        response = web.Response(status=303, headers={"Location": _with_query("./", request)})
        content = f"{int(time.time()) + LOGIN_SECONDS}.{self._signed(origin)}"
        response.set_cookie(
            self._cookie,
            f"{content}.{self._signed(content)}",
            max_age=LOGIN_SECONDS,
            httponly=True,
            samesite="Lax",
            secure=request.secure or origin.startswith("https:"),
        )
        return response

    async def log_out(self, request: web.Request) -> web.Response:
        response = web.json_response(None)
        response.del_cookie(self._cookie)
        return response

    def _is_logged_in(self, request: web.Request) -> bool:
        content, _, signature = request.cookies.get(self._cookie, "").rpartition(".")
        if not _are_equal(signature, self._signed(content)):
            return False
        expiry, _, own_origin = content.partition(".")
        origin = request.headers.get("Origin")
        # A link from elsewhere may open the page. It carries no origin, and whoever wrote it sees no answer.
        embedded = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site") and request.path != "/"
        return time.time() < int(expiry) and not embedded and (origin is None or self._signed(origin) == own_origin)

    def _is_token(self, given: str) -> bool:
        return _are_equal(given.strip(), self._token)

    def _signed(self, text: str) -> str:
        return hmac.new(self._token.encode(), text.encode(errors="replace"), "sha256").hexdigest()

    def _form(self, status: int, problem: str) -> web.Response:
        html, headers = self._html.replace("<!-- problem -->", problem), {"Content-Security-Policy": self._policy}
        return web.Response(status=status, text=html, content_type="text/html", headers=headers)


def _are_equal(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


def _too_many(wait: int) -> str:
    return f"Too many wrong tokens. Try again in {wait} seconds."


def _with_query(path: str, request: web.Request) -> str:
    """Relative, so that it holds under any path of a proxy."""
    return f"{path}?{request.rel_url.raw_query_string}".removesuffix("?")
