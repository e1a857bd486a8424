"""Reading a service's TOML file. All its mistakes are told at once, and no value is quoted, since any may be secret."""

import codecs
import difflib
import os
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from types import NoneType
from typing import Any, get_args, get_origin
from urllib.parse import quote

import msgspec
from msgspec import Struct, structs

from streamfaces.errors import ArgumentError, SourceError
from streamfaces.limits import MAX_CONFIG_BYTES
from streamfaces.service import config
from streamfaces.service.config import Config
from streamfaces.sources.network import SCHEMES
from streamfaces.sources.opening import CAMERA_DEVICES, split_dataset
from streamfaces.system.files import printable, with_home
from streamfaces.system.quantities import bytes_in, keep_time_in, seconds_in, share_in
from streamfaces.system.urls import is_url, parse_url

BACKSLASH_ADVICE = r"Put text that holds a backslash in single quotes, such as 'C:\faces\home.h5'"
TABLES = {
    "": Config,
    "cameras.NAME": config.CameraConfig,
    "server": config.ServerConfig,
    "history": config.HistoryConfig,
    "mqtt": config.MqttConfig,
    "[webhooks]": config.WebhookConfig,
}
TYPE_WORDS = {"`str`": "text in quotes", "`int`": "a whole number", "`bool`": "true or false", "`array`": "a list"}


def read_config(path: Path) -> Config:
    """Raises ArgumentError with every mistake."""
    reader = _Reader(path.absolute().parent)
    loaded = reader.read(_parsed(path), Config, "")
    problems = reader.problems or _contradictions(loaded)
    if problems:
        raise ArgumentError("\n  ".join([f"{printable(path)} cannot be used.", *problems]))
    return loaded


def _parsed(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        content = file.read(MAX_CONFIG_BYTES + 1)
    if len(content) > MAX_CONFIG_BYTES or content.startswith(b"\x89HDF"):
        raise ArgumentError(
            f"{printable(path)} is no configuration. Name a TOML file, in which `model` names the model."
        )
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # as Notepad's "Unicode" and PowerShell save it
        text = content.decode("utf-16", "replace")
    else:
        text = content.decode("utf-8-sig", "surrogateescape")  # a Windows code page does no harm in a comment
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        line = text.split("\n")[error.lineno - 1]
        advice = BACKSLASH_ADVICE if "\\" in line else 'Text stands in straight quotes, such as model = "home.h5"'
        raise ArgumentError(
            f"{printable(path)}, line {error.lineno}: this is no TOML. {error.msg}. {advice}."
        ) from None


class _Reader:
    """Walks the tables by the annotations in `config`. What cannot be read is noted in `problems`."""

    def __init__(self, folder: Path) -> None:
        self.problems: list[str] = []
        self._folder = folder
        self._readers: dict[type, Callable[[str], Any]] = {
            Path: self._path,
            config.SourceText: self._source,
            config.Seconds: _seconds,
            config.KeepTime: _keep_time,
            config.Bytes: _bytes,
            config.Share: _share,
            config.Topic: _topic,
            config.BrokerUrl: lambda text: _url(text, ("mqtt", "mqtts")),
            config.HookUrl: lambda text: _url(text, ("http", "https")),
        }

    def read(self, value: Any, kind: Any, where: str) -> Any:
        if NoneType in get_args(kind):
            kind = get_args(kind)[0]
        try:
            if _is_table(kind):
                return self._table(_expect(value, dict, f"a table, such as [{where}]"), kind, where)
            if get_origin(kind) is dict and _is_table(inner := get_args(kind)[1]):
                tables = _expect(value, dict, f"tables, such as [{where}.door]")
                return {name: self.read(one, inner, f"{where}.{_name(name)}") for name, one in tables.items()}
            if get_origin(kind) is list and _is_table(inner := get_args(kind)[0]):
                tables = _expect(value, list, f"[[{where}]], with two pairs of brackets")
                return [self.read(one, inner, f"{where}[{number}]") for number, one in enumerate(tables, 1)]
            return self._value(value, kind)
        except ValueError as error:
            self.problems.append(f"{where}: {error}.")
            return None

    def _table(self, table: dict[str, Any], kind: type[Struct], where: str) -> Struct | None:
        fields, prefix = {field.name: field for field in structs.fields(kind)}, f"{where}." if where else ""
        values, suggested = {}, set()
        for key, value in table.items():
            if key in fields:
                values[key] = self.read(value, fields[key].type, prefix + key)
                continue
            nearest = difflib.get_close_matches(key.lower(), fields, 1)
            suggested.update(nearest)
            self.problems.append(f"{prefix}{printable(key)}: no such key. {_advice(key, nearest, list(fields))}")
        missing = [name for name, field in fields.items() if field.required and name not in table]
        self.problems += [f"{prefix}{name}: this key is missing." for name in missing if name not in suggested]
        return None if missing else kind(**values)

    def _value(self, value: Any, kind: Any) -> Any:
        filled = _filled_in(value)
        if kind in self._readers:
            return self._readers[kind](str(_expect(filled, str | int | float, "text in quotes")))
        try:
            return msgspec.convert(filled, kind, strict=filled == value)  # a variable holds a number as text
        except msgspec.ValidationError as error:
            wanted = re.sub("(, got `| - at `).*", "", str(error)).replace("matching regex", "that matches")
            raise ValueError(re.sub("`\\w+`", lambda name: TYPE_WORDS.get(name[0], name[0]), wanted)) from None

    def _path(self, text: str) -> Path:
        if not text or is_url(text):
            raise ValueError("Expected the path of a file")
        path = self._folder / with_home(text)
        if not path.parent.is_dir():
            raise ValueError("Its folder does not exist")
        return path

    def _source(self, text: str) -> int | str:
        if is_url(text):
            return _url(text, SCHEMES)
        if re.fullmatch("[0-9]{1,2}", text):
            return int(text)
        if text.startswith(CAMERA_DEVICES):
            return text
        path = str(self._folder / with_home(text))
        try:
            split_dataset(path if text else "")
        except SourceError:
            raise ValueError(
                "Expected a camera number, an address such as rtsp://HOST/PATH, or a file that exists"
            ) from None
        return path


def _is_table(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Struct)


def _expect(value: Any, kind: Any, words: str) -> Any:
    if not isinstance(value, kind) or isinstance(value, bool):
        raise ValueError(f"Expected {words}")
    return value


def _advice(key: str, nearest: list[str], known: list[str]) -> str:
    """A key that is right but misplaced has usually slipped under the table above it."""
    homes = [name for name, table in TABLES.items() if key in table.__struct_fields__]
    if homes and not nearest:
        place = f"under [{homes[0]}]" if homes[0] else "at the top of the file, before any table"
        return f"The keys here are {', '.join(known)}; this one belongs {place}."
    return f"Did you mean {nearest[0]}?" if nearest else f"The keys here are {', '.join(known)}."


def _filled_in(value: Any) -> Any:
    """Each ${NAME} becomes that environment variable, and $${ becomes ${."""
    if isinstance(value, dict):
        return {key: _filled_in(inner) for key, inner in value.items()}
    if not isinstance(value, str):
        return value

    def variable(found: re.Match[str]) -> str:
        if not found[1]:
            return "${"
        if not (content := os.environ.get(found[1], "").strip("\r\n")):
            raise ValueError(f"The environment variable {found[1]} is not set")
        in_login = re.fullmatch(r"\w+://[^/]*", value[: found.start()]) and re.match("[^/]*@", value[found.end() :])
        return quote(content, safe=":", errors="surrogateescape") if in_login else content

    return re.sub(r"\$\$\{|\$\{(\w+)\}", variable, _readable(value))


def _readable(text: str) -> str:
    if re.search("[\ud800-\udfff]", text):
        raise ValueError("It holds a letter that is not UTF-8. Save the file as UTF-8")
    if re.search("[\x00-\x1f]", text):
        raise ValueError(f"It holds a control character. {BACKSLASH_ADVICE}")
    return text


def _name(text: str) -> str:
    if not _readable(text).strip() or is_url(text):
        raise ValueError("A camera needs a name, such as [cameras.door]")
    return text


def _url(text: str, schemes: tuple[str, ...]) -> str:
    url = parse_url(text.strip())
    if url is None or url.scheme not in schemes or (url.port or 0) >= 2**16:
        raise ValueError(f"Expected SCHEME://[USER:PASSWORD@]HOST[:PORT][/PATH] with one of {', '.join(schemes)}")
    return text.strip()


def _seconds(text: str) -> float:
    if not (seconds := seconds_in(text)):
        raise ValueError('Expected a duration such as "10m" or "1h"')
    return seconds


def _keep_time(text: str) -> float:
    if not (seconds := keep_time_in(text)):
        raise ValueError('Expected a time with a unit, such as "12h" or "30d", or "forever"')
    return seconds


def _bytes(text: str) -> int:
    if (size := bytes_in(text)) is None or 0 < size < 1000:  # a small number was meant as megabytes
        raise ValueError('Expected a size such as "500MB" or "2GB"')
    return size


def _share(text: str) -> float:
    if not (share := share_in(text)):
        raise ValueError('Expected a percentage above 0 and up to 50, such as "0.5%"')
    return share


def _topic(text: str) -> str:
    if not re.fullmatch(r"[\w.-]{1,64}(/[\w.-]{1,64}){0,8}", text):
        raise ValueError("Expected letters, digits, - and _, with / between the levels")
    return text


def _contradictions(loaded: Config) -> list[str]:
    problems = [] if loaded.cameras else ["cameras: there is none. Add a table such as [cameras.door] with a source."]
    taken = {loaded.model.resolve()}
    for name, camera in loaded.cameras.items():
        if camera.record is None:
            problems += [f"cameras.{name}.{key}: it goes with `record`." for key in camera.recording_options]
        elif camera.record.resolve() in taken:
            problems.append(f"cameras.{name}.record: that file is used already. Give each camera its own.")
        else:
            taken.add(camera.record.resolve())
    if loaded.server.key and not loaded.server.certificate:
        problems.append("server.key: it goes with `certificate`.")
    return problems
