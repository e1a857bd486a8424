"""The API's OpenAPI 3.1 description, made from its operations."""

import inspect
from collections.abc import Sequence
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

import msgspec

from streamfaces.server.api.definitions import Jpeg, Operation
from streamfaces.server.api.schemas import Error, Event
from streamfaces.service.events import EventLog

type Json = dict[str, Any]

PICTURE = {"type": "string", "format": "binary"}
FORM = {"type": "object", "properties": {"picture": {"type": "array", "items": PICTURE}}}
UPLOAD = {"image/*": {"schema": PICTURE}, "multipart/form-data": {"schema": FORM}}
HEALTH = {"summary": "Answers while the service runs.", "security": [], "responses": {"200": {"description": "OK"}}}


def description(operations: Sequence[Operation]) -> Json:
    components: Json = {}
    paths: Json = {"/api/health": {"get": HEALTH}}
    for operation in operations:
        paths.setdefault(operation.path, {})[operation.method.lower()] = _described(operation, components)
    return {
        "openapi": "3.1.0",
        "info": {"title": "streamfaces", "version": version("streamfaces")},
        "servers": [{"url": ".."}],  # relative, so that it holds under any path of a proxy
        "security": [{"token": []}],
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _described(operation: Operation, components: Json) -> Json:
    def schema(kind: Any) -> Json:
        (found,), named = msgspec.json.schema_components([kind], ref_template="#/components/schemas/{name}")
        components.update(named)
        return found

    def content(kind: Any) -> Json:
        if kind is Jpeg:
            return {"image/jpeg": {"schema": PICTURE}}
        if kind is EventLog:
            return {"text/event-stream": {"schema": schema(Event)}}
        return {} if kind is type(None) else {"application/json": {"schema": schema(kind)}}

    def response(status: int, kind: Any) -> Json:
        return {"description": HTTPStatus(status).phrase, "content": content(kind)}

    hints = operation.hints
    parameters = [
        {
            "name": field.encode_name,
            "in": "path" if f"{{{field.name}}}" in operation.path else "query",
            "required": field.required,
            "schema": schema(field.type),
        }
        for field in msgspec.structs.fields(operation.parameters)
    ]
    body = UPLOAD if "pictures" in hints else content(hints["body"]) if "body" in hints else None
    refusals = {401, 429, *operation.refusals, *([422] if parameters else []), *([400, 413, 422] if body else [])}
    return {
        "operationId": operation.function.__name__,
        "summary": inspect.getdoc(operation.function),
        "parameters": parameters,
        **({"requestBody": {"required": True, "content": body}} if body else {}),
        "responses": {str(operation.status): response(operation.status, hints["return"])}
        | {str(status): response(status, Error) for status in sorted(refusals)},
    }
