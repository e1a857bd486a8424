"""The tables and keys of a service's TOML file. `config_file` reads and checks it."""

from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct, field, structs

from streamfaces.model.matching.threshold import DEFAULT_WRONG_NAMES

DEFAULT_PORT = 8380
DEFAULT_ROLL_TIME = 3600.0


# Each of these is written in its own way, and `config_file` has a reader for it.
class Seconds(float): ...


class KeepTime(float): ...


class Bytes(int): ...


class Share(float): ...


class SourceText(str): ...


class BrokerUrl(str): ...


class HookUrl(str): ...


class Topic(str): ...


class CameraConfig(Struct):
    source: SourceText
    record: Path | None = None
    around_faces: bool | None = None
    quality: Annotated[int, Meta(ge=1, le=100)] | None = None
    roll_size: Bytes | None = None
    roll_time: Seconds | None = None
    keep_size: Bytes | None = None
    keep_time: KeepTime | None = None
    min_free: Bytes | None = None

    @property
    def recording_options(self) -> dict[str, Any]:
        """Those that are given, as `Recorder` takes them."""
        given = structs.asdict(self).items()
        return {name: value for name, value in given if value is not None and name not in ("source", "record")}


class ServerConfig(Struct):
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=1, le=65535)] = DEFAULT_PORT
    token: str | None = None
    certificate: Path | None = None
    key: Path | None = None


class HistoryConfig(Struct):
    keep: KeepTime | None = None


class MqttConfig(Struct):
    url: BrokerUrl
    topic: Topic = Topic("streamfaces")
    discovery: bool = True
    discovery_prefix: Topic = Topic("homeassistant")
    stranger_pictures: bool = False


class WebhookConfig(Struct):
    url: HookUrl
    events: list[Annotated[str, Meta(pattern="^(begin|end|online|offline)$")]] | None = None
    headers: dict[Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]+$")], Annotated[str, Meta(pattern="^[ -~]*$")]] = {}


class Config(Struct):
    model: Path
    cameras: dict[str, CameraConfig]
    learn: bool = True
    wrong_names: Share = Share(DEFAULT_WRONG_NAMES)
    server: ServerConfig = field(default_factory=ServerConfig)
    history: HistoryConfig | None = None
    mqtt: MqttConfig | None = None
    webhooks: list[WebhookConfig] = []
