"""The page's requests, without a browser."""

import asyncio
import http.client
import json
from urllib.parse import quote, urlsplit

import aiohttp


def ask(link, path="", body=None, method=None, headers=()):
    """The response, with its content as `body`. `path` follows the link unless it starts with a slash."""
    address = urlsplit(link)
    content = body if body is None or isinstance(body, bytes) else json.dumps(body)
    connection = http.client.HTTPConnection(address.netloc, timeout=30)
    try:
        target = path if path.startswith("/") else address.path + path
        connection.request(method or ("GET" if body is None else "POST"), target, content, dict(headers))
        response = connection.getresponse()
        response.body = response.read()
        return response
    finally:
        connection.close()


def act(link, action, **arguments):
    response = ask(link, action, arguments)
    assert response.status == 200, response.body
    return json.loads(response.body)


def state_when(link, condition):
    """The first state that meets the condition, asked for as a browser does."""

    async def follow():
        async with asyncio.timeout(30), aiohttp.ClientSession() as session, session.ws_connect(link + "stream") as ws:
            await ws.send_str("next")
            async for message in ws:
                if message.type is aiohttp.WSMsgType.TEXT:
                    if (state := message.json()) and condition(state):
                        return state
                    await ws.send_str("next")
        raise AssertionError("the page closed")

    return asyncio.run(follow())


def names_in(state):
    """From left to right."""
    return [face["name"] for face in sorted(state["faces"], key=lambda face: face["box"])]


def name_face(link, place, name):
    """Enrols the first or second of two faces in view."""
    state = state_when(link, lambda state: len(state["faces"]) == 2)
    face = sorted(state["faces"], key=lambda face: face["box"])[place]
    key = act(link, "hold", track=face["track"], frame=state["frame"])
    return act(link, "enroll", key=key, name=name, called="", answer="")


def person_called(link, name):
    (found,) = json.loads(ask(link, f"people?find={quote(name)}").body)["people"]
    return json.loads(ask(link, f"person?id={found['id']}").body)
