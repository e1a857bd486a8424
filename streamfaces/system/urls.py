"""Stream URLs, and keeping their passwords out of sight."""

import re
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

HIDDEN = "***"
# Cameras take passwords under any name, so a parameter is shown only if it is known to be harmless.
HARMLESS = {"action", "camera", "channel", "fps", "profile", "resolution", "stream", "subtype"}
HOST = re.compile(r"([\w.-]+|\[[0-9a-fA-F:.]+\])(:[0-9]{1,5})?")
URL_SAFE = "!#$%&'()*+,/:;=?@[]"


@dataclass(frozen=True)
class StreamUrl:
    """A URL taken apart. `name` is the only part that may be shown."""

    name: str
    scheme: str = field(repr=False)
    host: str = field(repr=False)  # with the port
    path: str = field(repr=False)  # with the query
    credentials: tuple[str, str] | None = field(repr=False)

    @property
    def hostname(self) -> str:
        return re.sub(":[0-9]+$", "", self.host).strip("[]")

    @property
    def port(self) -> int | None:
        return int(found[1]) if (found := re.search(":([0-9]+)$", self.host)) else None

    @property
    def without_credentials(self) -> str:
        return f"{self.scheme}://{self.host}{self.path}"

    @property
    def with_credentials(self) -> str:
        if self.credentials is None:
            return self.without_credentials
        user, password = (quote(part, safe="", errors="replace") for part in self.credentials)
        return f"{self.scheme}://{user}:{password}@{self.host}{self.path}"


def is_url(text: str) -> bool:
    return re.match(r"\s*[a-zA-Z][a-zA-Z0-9+.-]+://", text) is not None


def parse_url(text: str) -> StreamUrl | None:
    """Take a URL apart, also when its password holds an unescaped `@`, `/`, `?` or `#`."""
    scheme, _, rest = text.partition("://")
    login, _, host = _authority(rest).rpartition("@")
    path = rest[len(_authority(rest)) :]
    if not HOST.fullmatch(host) or (login and "@" in path and "=" not in path):
        login, _, address = rest.rpartition("@")
        host = _authority(address)
        path = address[len(host) :]
    if not HOST.fullmatch(host):
        return None
    user, _, password = login.partition(":")
    credentials = (unquote(user), unquote(password)) if login else None
    name = without_secrets(text).encode("utf-8", "replace").decode()
    return StreamUrl(name, scheme.lower(), host, quote(path, safe=URL_SAFE, errors="replace"), credentials)


def without_secrets(text: str) -> str:
    """A URL without its login and its parameters' values. Mistyped URLs count; ordinary paths stay."""
    start = re.match(r"\s*[a-zA-Z][a-zA-Z0-9+.-]+(:[/\\]+|//)", text)
    if not start and not re.search(r"^..+:.*@|^[^/\\]:[^/\\].*@|\?.*=", text, re.DOTALL):
        return text
    scheme = start[0] if start else ""
    login, _, address = text[len(scheme) :].rpartition("@")
    if re.search("[/?].*=", login, re.DOTALL):  # the @ may lie inside a parameter's value
        return scheme + HIDDEN
    if not login and not HOST.fullmatch(_authority(address)) and ":" in _authority(address):
        return scheme + HIDDEN  # a login whose @ was forgotten
    return scheme + re.sub(r"(\w*)=([^&]*)", _hide_value, address)


def _hide_value(parameter: re.Match[str]) -> str:
    key, value = parameter.groups()
    return parameter[0] if key.lower() in HARMLESS and "=" not in value else f"{key}={HIDDEN}"


def _authority(rest: str) -> str:
    return re.split("[/?#]", rest, maxsplit=1)[0]
