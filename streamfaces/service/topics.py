"""What a broker should retain: the state of each camera and person, and Home Assistant's discovery of them."""

import json
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

from streamfaces.model.gallery import Gallery
from streamfaces.service.camera import Camera, topic_id
from streamfaces.service.config import MqttConfig

type Messages = dict[str, bytes]  # by topic

LONGEST_STATE = 255  # characters; Home Assistant takes no more


class Topics:
    """A person stands in a topic by their id, so that no name can break one, and a rename keeps their entity."""

    def __init__(self, config: MqttConfig, cameras: Sequence[Camera]) -> None:
        self._base, self._prefix, self._cameras = config.topic, config.discovery_prefix, cameras
        self._node, self._discovery = topic_id(config.topic), config.discovery
        self._version = version("streamfaces")
        self.events, self.status = f"{self._base}/events", f"{self._base}/status"
        self.home_assistant = f"{self._prefix}/status"
        # These filters match every retained topic that an earlier run may have left behind.
        self.own_filters = [
            f"{self._prefix}/+/{self._node}/+/config",
            f"{self._base}/camera/#",
            f"{self._base}/person/#",
        ]

    def announcements(self, gallery: Gallery) -> Messages:
        messages: Messages = {}
        if not self._discovery:
            return messages
        for camera in self._cameras:
            topic = self._of_camera(camera)
            sensor = _state_topics(topic) | {"icon": "mdi:face-recognition"}
            image = {"image_topic": f"{topic}/face", "content_type": "image/jpeg"}
            messages |= self._entity("sensor", f"camera_{camera.id}", camera.name, sensor, f"{topic}/status")
            messages |= self._entity("image", f"face_{camera.id}", f"{camera.name} face", image)
        for person in gallery:
            presence = _state_topics(self._of_person(person.id)) | {"device_class": "presence"}
            messages |= self._entity("binary_sensor", f"person_{topic_id(person.id)}", person.name, presence)
        return messages

    def states(self, gallery: Gallery, faces: Mapping[Camera, bytes]) -> Messages:
        messages = {f"{self._of_camera(camera)}/face": picture for camera, picture in faces.items()}
        seen_at: dict[str, list[str]] = {person.id: [] for person in gallery}
        for camera in self._cameras:
            topic, (people, strangers) = self._of_camera(camera), camera.in_view(gallery)
            names = sorted(person.name for person in people)
            state = ", ".join(names + ["stranger"] * bool(strangers)) or "nobody"
            messages[f"{topic}/attributes"] = _json({"people": names, "strangers": strangers})
            messages[f"{topic}/state"] = state[:LONGEST_STATE].encode()
            messages[f"{topic}/status"] = b"online" if camera.online else b"offline"
            for person in people:
                seen_at[person.id].append(camera.name)
        for person in gallery:
            topic = self._of_person(person.id)
            messages[f"{topic}/attributes"] = _json({"person": person.name, "cameras": seen_at[person.id]})
            messages[f"{topic}/state"] = b"ON" if seen_at[person.id] else b"OFF"
        return messages

    def _of_camera(self, camera: Camera) -> str:
        return f"{self._base}/camera/{camera.id}"

    def _of_person(self, person_id: str) -> str:
        return f"{self._base}/person/{topic_id(person_id)}"

    def _entity(self, component: str, key: str, name: str, own: dict[str, str], *needs_online: str) -> Messages:
        config = {
            "name": name,
            "unique_id": f"{self._node}_{key}",
            "availability": [{"topic": topic} for topic in (self.status, *needs_online)],
            "availability_mode": "all",
            "device": {"identifiers": [self._node], "name": self._base, "sw_version": self._version},
            "origin": {"name": "streamfaces", "sw_version": self._version},
        }
        return {f"{self._prefix}/{component}/{self._node}/{key}/config": _json(config | own)}


def _state_topics(topic: str) -> dict[str, str]:
    return {"state_topic": f"{topic}/state", "json_attributes_topic": f"{topic}/attributes"}


def _json(value: Any) -> bytes:
    return json.dumps(value).encode()
