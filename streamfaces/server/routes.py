"""The page's requests. Whatever takes more than a few milliseconds runs on a worker thread."""

import asyncio
import time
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
from streamfaces.server.guard import add_headers, arguments_for, guard, numbers_for
from streamfaces.server.people import described_person, listed_people
from streamfaces.server.pictures import described_basis, jpeg, sample_of
from streamfaces.server.state import PageState, Snapshot

CONTENT_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
SHORTEST_INTERVAL = 1 / 40  # seconds between two pictures for one browser
LONGEST_INTERVAL = 0.3  # between two states, so that edits and stalls show while no frame comes
FAREWELL_SECONDS = 0.3  # for a browser that has stopped reading


class Site(Protocol):
    """What the routes need of a `page.Page`."""

    page_state: PageState
    token: str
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
            await web.SockSite(runner, page.socket).start()
            await routes.say_farewell(await asyncio.wrap_future(page.closing))
        finally:
            await runner.cleanup()

    asyncio.run(run())


class Routes:
    def __init__(self, page: Site) -> None:
        self._page, self._state = page, page.page_state
        self._files = {file.name: file.read_bytes() for file in (files("streamfaces.server") / "static").iterdir()}
        self._sockets: set[web.WebSocketResponse] = set()

    def application(self) -> web.Application:
        page = self._page
        application = web.Application(middlewares=[guard(page.port, page.token)], client_max_size=MAX_REQUEST_BYTES)
        application.on_response_prepare.append(add_headers)
        router, root = application.router, f"/{page.token}"
        for handler in (self.stream, self.people, self.person, self.sample, self.basis):
            router.add_get(f"{root}/{handler.__name__}", handler)
        router.add_get(root + "/{kind:" + "|".join(self._state.pictures) + "}", self.picture)
        for kind in self._state.uploads:
            router.add_post(root + "/{kind:" + kind + "}", self.upload)
        router.add_get(root, self.to_index)
        router.add_get(root + "/{file:[^/]*}", self.file)
        router.add_post(root + "/{action}", self.act)
        return application

    async def say_farewell(self, error: str | None) -> None:
        """So that a page can tell the program's end from a lost connection."""
        sending = (socket.send_json({"stopped": True, "error": error}) for socket in self._sockets)
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*sending, return_exceptions=True), FAREWELL_SECONDS)

    async def to_index(self, request: web.Request) -> web.Response:
        raise web.HTTPFound(f"/{self._page.token}/")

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
        sent: Snapshot | None = None
        gallery = basis = None
        try:
            async for _ in socket:
                snapshot, began = await self._after(sent), time.monotonic()
                if snapshot is None:
                    await socket.send_json({})  # a sign of life
                    continue
                if snapshot is not sent:
                    await socket.send_bytes(jpeg(snapshot.result.image))
                model = self._state.model
                changes = {"new_gallery": model.gallery is not gallery, "new_basis": model.basis is not basis}
                sent, gallery, basis = snapshot, model.gallery, model.basis
                await socket.send_json(self._state.state(snapshot) | changes)
                await asyncio.sleep(began + SHORTEST_INTERVAL - time.monotonic())
        except ConnectionError:
            pass  # the browser was closed
        finally:
            self._sockets.discard(socket)
            self._page.browser_left()
        return socket

    async def _after(self, sent: Snapshot | None) -> Snapshot | None:
        """A newer snapshot, or the same one after a while."""
        changed, page_state = asyncio.Event(), self._state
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
        action = self._state.actions.get(request.match_info["action"])
        if action is None:
            raise web.HTTPNotFound
        answer = await asyncio.to_thread(action, **await arguments_for(action, request))
        self._state.wake()
        return web.json_response(answer)

    async def upload(self, request: web.Request) -> web.Response:
        take = self._state.uploads[request.match_info["kind"]]
        numbers = numbers_for(take, request)
        try:
            content = await request.clone(client_max_size=MAX_UPLOAD_BYTES).read()
        except web.HTTPRequestEntityTooLarge:
            raise StreamfacesError(f"It is past the limit of {MAX_UPLOAD_BYTES >> 20} MB. Save it as JPEG.") from None
        return web.json_response(await asyncio.to_thread(take, content=content, **numbers))

    async def people(self, request: web.Request) -> web.Response:
        gallery, wanted = self._state.model.gallery, request.query.get("find", "")
        return web.json_response(await asyncio.to_thread(listed_people, gallery, wanted))

    async def person(self, request: web.Request) -> web.Response:
        """By id, which finds them after a rename or a merge. Null once they are forgotten."""
        person = self._state.model.gallery.find_id(request.query.get("id", ""))
        return web.json_response(person and described_person(person))

    async def sample(self, request: web.Request) -> web.Response:
        person = self._state.model.gallery.person(request.query.get("name", ""))
        return web.Response(body=sample_of(person, request.query.get("id", "")), content_type="image/jpeg")

    async def basis(self, request: web.Request) -> web.Response:
        return web.json_response(await asyncio.to_thread(described_basis, self._state.model))

    async def picture(self, request: web.Request) -> web.Response:
        draw = self._state.pictures[request.match_info["kind"]]
        image = await asyncio.to_thread(draw, **numbers_for(draw, request))
        if image is None:
            raise web.HTTPNotFound
        return web.Response(body=jpeg(image, 95), content_type="image/jpeg")
