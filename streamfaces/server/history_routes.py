"""The requests of the page's history."""

import asyncio
from collections.abc import Callable, Mapping

from aiohttp import web

from streamfaces.history import History
from streamfaces.server.guard import arguments_for, numbers_for


def routes_to(
    history: History, actions: Mapping[str, Callable[..., object]], sheet: Callable[[str], str]
) -> list[web.RouteDef]:
    async def act(request: web.Request) -> web.Response:
        action = actions[request.match_info["action"]]
        return web.json_response(await asyncio.to_thread(action, **await arguments_for(action, request)))

    async def face(request: web.Request) -> web.Response:
        picture = await asyncio.to_thread(history.picture, **numbers_for(history.picture, request))
        if picture is None:
            raise web.HTTPNotFound
        return web.Response(body=picture, content_type="image/jpeg")

    async def download(request: web.Request) -> web.Response:
        text = await asyncio.to_thread(sheet, request.query.get("day", ""))
        return web.Response(text=text, content_type="text/csv")

    return [
        web.post("/history/{action:" + "|".join(actions) + "}", act),
        web.get("/history/face", face),
        web.get("/history/attendance.csv", download),
    ]
