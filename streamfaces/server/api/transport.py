"""From a request to an operation's arguments, and from its result to a response."""

import asyncio
import json
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
from aiohttp import BodyPartReader, web
from aiohttp.http import HttpProcessingError

from streamfaces.errors import StreamfacesError
from streamfaces.limits import MAX_REQUEST_BYTES, MAX_UPLOAD_BYTES, MAX_UPLOADED_PHOTOS
from streamfaces.server.api.definitions import Jpeg, Operation, Refusal, Upload
from streamfaces.server.guard import refusal
from streamfaces.service.events import EventLog
from streamfaces.system.log import log

HEARTBEAT_SECONDS = 15.0  # proxies close a connection that stays silent
TOO_LARGE = f"An upload holds at most {MAX_UPLOADED_PHOTOS} pictures and {MAX_UPLOAD_BYTES >> 20} MB in all."


def route(operation: Operation, api: object) -> web.RouteDef:
    async def handle(request: web.Request) -> web.StreamResponse:
        try:
            result = await asyncio.to_thread(operation.function, api, **await _arguments(operation, request))
        except Refusal as error:
            return refusal(error.status, str(error))
        except StreamfacesError as error:  # its message is for whoever runs the service, and may name commands
            log.warning("%s %s failed: %s", operation.method, operation.path, error)
            return refusal(500, "That could not be done. The service's log says why.")
        match result:
            case None:
                return web.Response(status=operation.status)
            case Jpeg():
                return web.Response(body=result, content_type="image/jpeg")
            case EventLog():
                return await _stream(result, request)
        return web.Response(body=msgspec.json.encode(result), status=operation.status, content_type="application/json")

    return web.route(operation.method, operation.path, handle)


async def _arguments(operation: Operation, request: web.Request) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    fields: dict[str, str] = {}
    try:
        if "pictures" in operation.hints:
            arguments["pictures"], fields = await _uploads(request)
        if "body" in operation.hints:
            arguments["body"] = msgspec.json.decode(await request.read(), type=operation.hints["body"])
        given = fields | dict(request.query) | request.match_info
        return arguments | msgspec.structs.asdict(msgspec.convert(given, operation.parameters, strict=False))
    except msgspec.ValidationError as error:
        raise Refusal(422, f"{error}.") from None
    except msgspec.DecodeError as error:
        raise Refusal(400, f"{error}.") from None
    except ValueError, LookupError, RuntimeError, HttpProcessingError, web.RequestPayloadError:
        raise Refusal(400, "The request's body is not what its headers say.") from None


async def _uploads(request: web.Request) -> tuple[list[Upload], dict[str, str]]:
    """The body as one picture, or a form's files and its other fields. Nothing goes to the disk."""
    if (request.content_length or 0) > MAX_UPLOAD_BYTES:
        raise Refusal(413, TOO_LARGE)
    request = request.clone(client_max_size=MAX_UPLOAD_BYTES)
    uploads, fields = [], {}
    if request.content_type != "multipart/form-data":
        uploads.append(Upload("The picture", await request.read()))
    else:
        size = parts = 0
        async for part in await request.multipart():
            if not isinstance(part, BodyPartReader):
                raise ValueError
            content = bytes(await part.read())
            size, parts = size + len(content), parts + 1
            if size > MAX_UPLOAD_BYTES or parts > MAX_UPLOADED_PHOTOS + 1:
                raise Refusal(413, TOO_LARGE)
            if part.filename is None and part.name == "name":
                fields["name"] = content[:MAX_REQUEST_BYTES].decode()
            else:
                name = part.filename or f"Picture {len(uploads) + 1}"
                uploads.append(Upload(name.encode(errors="replace").decode(), content))
    if not any(upload.content for upload in uploads):
        raise Refusal(422, "There is no picture. Send one as the body, or several as the files of a form.")
    return uploads, fields


async def _stream(events: EventLog, request: web.Request) -> web.StreamResponse:
    """An id is `RUN-NUMBER`. A client that brings one of an earlier run has missed all of this one."""
    run, _, number = request.headers.get("Last-Event-ID", "").partition("-")
    start = events.count if not run else int(number[:18]) if run == events.run and number.isdecimal() else 0
    reader, added = events.reader("A client of the API", min(start, events.count)), asyncio.Event()
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"})
    await response.prepare(request)
    with suppress(ConnectionError), events.waking(partial(asyncio.get_running_loop().call_soon_threadsafe, added.set)):
        await response.write(b": listening\n\n")
        while True:
            added.clear()
            for line in reader:
                await response.write(f"id: {events.run}-{reader.current}\ndata: {json.dumps(line)}\n\n".encode())
            try:
                await asyncio.wait_for(added.wait(), HEARTBEAT_SECONDS)
            except TimeoutError:
                await response.write(b": listening\n\n")
    return response
