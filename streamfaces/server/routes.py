"""The page's requests. Whatever takes more than a few milliseconds runs on a worker thread."""

import asyncio
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from importlib.resources import files
from pathlib import PurePath
from socket import socket as Socket
from typing import Protocol

from aiohttp import web

from streamfaces.errors import StreamfacesError
from streamfaces.limits import MAX_REQUEST_BYTES, MAX_UPLOAD_BYTES
from streamfaces.server.access import Access
from streamfaces.server.guard import HEALTH, add_headers, arguments_for, explaining_errors, numbers_for, private_link
from streamfaces.server.login import Login
from streamfaces.server.people import described_person, listed_people
from streamfaces.server.pictures import described_basis, jpeg, sample_of
from streamfaces.server.state import PageState, Part, Snapshot

CONTENT_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
SHORTEST_INTERVAL = 1 / 40  # seconds between two pictures for one browser
LONGEST_INTERVAL = 0.3  # between two states, so that edits and stalls show while no frame comes
FAREWELL_SECONDS = 0.3  # for a browser that has stopped reading


class Site(Protocol):
    """What the routes need of a `page.Page`."""

    states: tuple[PageState, ...]
    parts: Sequence[Part]
    access: Access
    token: str
    root: str
    port: int
    socket: Socket
    closing: Future[str | None]  # with the error that ended the program, if one did

    def browser_came(self) -> None: ...

    def browser_left(self) -> None: ...


def serve(page: Site) -> None:
    """Until the page closes."""

    async def run() -> None:
        routes = Routes(page)
        runner = web.AppRunner(routes.application(), access_log=None, shutdown_timeout=0.05)
        await runner.setup()
        try:
            await web.SockSite(runner, page.socket, ssl_context=page.access.tls).start()
            await routes.say_farewell(await asyncio.wrap_future(page.closing))
        finally:
            await runner.cleanup()

    asyncio.run(run())


class Routes:
    def __init__(self, page: Site) -> None:
        self._page = page
        self._files = {file.name: file.read_bytes() for file in (files("streamfaces.server") / "static").iterdir()}
        self._sockets: set[web.WebSocketResponse] = set()

    def application(self) -> web.Application:
        page = self._page
        state, login = page.states[0], Login(page.access.token, page.port) if page.access.token else None
        guard = login.check if login else private_link(page.access.address(page.port), page.token)
        application = web.Application(middlewares=[guard, explaining_errors], client_max_size=MAX_REQUEST_BYTES)
        application.on_response_prepare.append(add_headers)
        reading = (self.stream, self.people, self.person, self.sample, self.basis, self.layout)
        routes = [
            *(login.routes() if login else []),
            *(route for part in page.parts for route in part.routes()),
            *(web.get(f"/{handler.__name__}", handler) for handler in reading),
            web.get("/{kind:" + "|".join(state.pictures) + "}", self.picture),
            *(web.post("/{kind:" + kind + "}", self.upload) for kind in state.uploads),
            web.get("/{file:[^/]*}", self.file),
            web.post("/{action}", self.act),
        ]
        application.add_routes(web.route(one.method, page.root + one.path, one.handler, **one.kwargs) for one in routes)
        application.router.add_get(HEALTH, self.health)
        if page.root:
            application.router.add_get(page.root, self.to_index)
        return application

    def _state_for(self, request: web.Request) -> PageState:
        """The first camera's, unless the request names another."""
        wanted, states = request.query.get("camera"), self._page.states
        return next((state for state in states if state.camera_id == wanted), states[0])

    async def say_farewell(self, error: str | None) -> None:
        """So that a page can tell the program's end from a lost connection."""
        sending = (socket.send_json({"stopped": True, "error": error}) for socket in self._sockets)
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*sending, return_exceptions=True), FAREWELL_SECONDS)

    async def to_index(self, request: web.Request) -> web.Response:
        raise web.HTTPFound(f"{self._page.root}/")

    async def health(self, request: web.Request) -> web.Response:
        return web.json_response({"status": "ok"})

    async def layout(self, request: web.Request) -> web.Response:
        """What the page has beside its own parts."""
        page = self._page
        layout = {"camera": self._state_for(request).camera_id, "cameras": len(page.states), "login": not page.token}
        return web.json_response(layout | {"scripts": [part.script for part in page.parts if part.script]})

    async def file(self, request: web.Request) -> web.Response:
        name = request.match_info["file"] or "index.html"
        if name not in self._files:
            raise web.HTTPNotFound
        return web.Response(body=self._files[name], content_type=CONTENT_TYPES[PurePath(name).suffix], charset="utf-8")

    async def stream(self, request: web.Request) -> web.WebSocketResponse:
        """Each message asks for the newest picture and state, so nothing queues up for a slow browser."""
        socket = web.WebSocketResponse(compress=False, max_msg_size=MAX_REQUEST_BYTES)
        await socket.prepare(request)
        self._page.browser_came()
        self._sockets.add(socket)
        page_state = self._state_for(request)
        sent: Snapshot | None = None
        gallery = basis = None
        try:
            async for _ in socket:
                snapshot, began = await self._after(sent, page_state), time.monotonic()
                if snapshot and snapshot is not sent:
                    await socket.send_bytes(jpeg(snapshot.result.image))
                state = page_state.state(snapshot) if snapshot else page_state.state_without_picture()
                if state:  # an empty one is a mere sign of life
                    model = page_state.model
                    state |= {"new_gallery": model.gallery is not gallery, "new_basis": model.basis is not basis}
                    sent, gallery, basis = snapshot, model.gallery, model.basis
                await socket.send_json(state)
                await asyncio.sleep(began + SHORTEST_INTERVAL - time.monotonic())
        except ConnectionError:
            pass  # the browser was closed
        finally:
            self._sockets.discard(socket)
            self._page.browser_left()
        return socket

    async def _after(self, sent: Snapshot | None, page_state: PageState) -> Snapshot | None:
        """A newer snapshot, or the same one after a while."""
        changed = asyncio.Event()
        wake = partial(asyncio.get_running_loop().call_soon_threadsafe, changed.set)
        page_state.waiting.add(wake)
        try:
            if page_state.snapshot is sent:
                with suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), LONGEST_INTERVAL)
            return page_state.snapshot
        finally:
            page_state.waiting.discard(wake)

    async def act(self, request: web.Request) -> web.Response:
        action = self._state_for(request).actions.get(request.match_info["action"])
        if action is None:
            raise web.HTTPNotFound
        answer = await asyncio.to_thread(action, **await arguments_for(action, request))
        self._state_for(request).wake()
        return web.json_response(answer)

    async def upload(self, request: web.Request) -> web.Response:
        take = self._state_for(request).uploads[request.match_info["kind"]]
        numbers = numbers_for(take, request)
        try:
            content = await request.clone(client_max_size=MAX_UPLOAD_BYTES).read()
        except web.HTTPRequestEntityTooLarge:
            raise StreamfacesError(f"It is past the limit of {MAX_UPLOAD_BYTES >> 20} MB. Save it as JPEG.") from None
        return web.json_response(await asyncio.to_thread(take, content=content, **numbers))

    async def people(self, request: web.Request) -> web.Response:
        gallery, wanted = self._state_for(request).model.gallery, request.query.get("find", "")
        return web.json_response(await asyncio.to_thread(listed_people, gallery, wanted))

    async def person(self, request: web.Request) -> web.Response:
        """By id, which finds them after a rename or a merge. Null once they are forgotten."""
        person = self._state_for(request).model.gallery.find_id(request.query.get("id", ""))
        return web.json_response(person and described_person(person))

    async def sample(self, request: web.Request) -> web.Response:
        person = self._state_for(request).model.gallery.person(request.query.get("name", ""))
        return web.Response(body=sample_of(person, request.query.get("id", "")), content_type="image/jpeg")

    async def basis(self, request: web.Request) -> web.Response:
        return web.json_response(await asyncio.to_thread(described_basis, self._state_for(request).model))

    async def picture(self, request: web.Request) -> web.Response:
        draw = self._state_for(request).pictures[request.match_info["kind"]]
        image = await asyncio.to_thread(draw, **numbers_for(draw, request))
        if image is None:
            raise web.HTTPNotFound
        return web.Response(body=jpeg(image, 95), content_type="image/jpeg")
