"""What the API does. Each operation runs on a worker thread."""

import math
import threading
from collections.abc import Iterable
from datetime import date, datetime, time
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
from msgspec import Meta

from streamfaces.errors import SourceError, StreamfacesError
from streamfaces.history import History
from streamfaces.live.drawing import labelled
from streamfaces.live.enrolment.naming import typed_name
from streamfaces.model.gallery import Person
from streamfaces.server.api import schemas
from streamfaces.server.api.definitions import OPERATIONS, Jpeg, Refusal, Upload, operation
from streamfaces.server.api.openapi import description
from streamfaces.server.pictures import LONGEST_SIDE, jpeg, subject_of_photo
from streamfaces.service.camera import Camera
from streamfaces.service.events import EventLog
from streamfaces.service.service import Service
from streamfaces.sources.decoding import decode_picture

if TYPE_CHECKING:
    from aiohttp.web import RouteDef

type PersonId = Annotated[str, Meta(description="A person's id or name")]
type Moment = Annotated[str, Meta(description="An ISO 8601 time, by default local, or a whole day")]


class Api:
    script: str | None = None

    def __init__(self, service: Service) -> None:
        self._service, self._recognizer = service, service.recognizer
        self._one_upload = threading.Lock()  # a decoded photo is large, and the cameras need the processor

    def routes(self) -> Iterable[RouteDef]:
        from streamfaces.server.api.transport import route

        return [route(one, self) for one in OPERATIONS]

    @operation("GET", "/cameras")
    def cameras(self) -> list[schemas.Camera]:
        """Each camera with its health, and who is in view."""
        return [self._described_camera(camera) for camera in self._service.cameras]

    @operation("GET", "/cameras/{id}/picture", refusals=(404,))
    def camera_picture(self, id: str, width: Annotated[int, Meta(ge=16, le=8192)] = LONGEST_SIDE) -> Jpeg:
        """The camera's latest frame with its boxes and names. `width` limits its longer side."""
        camera = next((camera for camera in self._service.cameras if id in (camera.id, camera.name)), None)
        if camera is None or camera.latest is None:
            raise Refusal(404, "That camera has sent no picture yet." if camera else "There is no such camera.")
        return Jpeg(jpeg(labelled(camera.latest), longest=width))

    @operation("GET", "/people")
    def people(self) -> list[schemas.Person]:
        """Everybody who is enrolled."""
        return [_described(person) for person in self._recognizer.model.gallery]

    @operation("POST", "/people", status=201)
    def enroll(self, name: str, pictures: list[Upload]) -> schemas.Enrolment:
        """Enrols the subject of each picture. If somebody has this name, the pictures are added to theirs."""
        name, crops, passed_over = _checked(name), [], []
        with self._one_upload:
            for picture in pictures:
                try:
                    crops.append(subject_of_photo(picture.content, self._recognizer.model).crop)
                except SourceError as reason:
                    passed_over.append(f"{picture.name}: {str(reason).rstrip('.')}.")
        if not crops:
            raise Refusal(422, f"No usable face, so nobody was enrolled. {' '.join(passed_over)}")
        self._recognizer.enroll_crops(name, crops, save=True)
        person = self._recognizer.model.gallery.person(name)
        return schemas.Enrolment(person.id, person.name, len(person.samples), len(crops), passed_over)

    @operation("GET", "/people/{id}", refusals=(404,))
    def person(self, id: PersonId) -> schemas.Person:
        """One person."""
        return _described(self._person(id))

    @operation("GET", "/people/{id}/picture", refusals=(404,))
    def person_picture(self, id: PersonId) -> Jpeg:
        """The person's first sample."""
        return Jpeg(self._person(id).samples[0])

    @operation("PATCH", "/people/{id}", refusals=(404, 409))
    def rename(self, id: PersonId, body: schemas.NewName) -> schemas.Person:
        """Gives the person a name that nobody else has."""
        person, name = self._person(id), _checked(body.name)
        if (holder := self._recognizer.model.gallery.find(name)) and holder.id != person.id:
            raise Refusal(409, f"{holder.name} is enrolled already. Choose another name, or merge the two.")
        self._recognizer.rename(person.name, name, save=True)
        return self.person(person.id)

    @operation("POST", "/people/{id}/merge", refusals=(404, 409))
    def merge(self, id: PersonId, body: schemas.Merge) -> schemas.Person:
        """Makes one person of two entries, and gives the one who stays."""
        person, into = self._person(id), self._person(body.into)
        if person.id == into.id:
            raise Refusal(409, "These are the same entry. Name two different ones.")
        self._recognizer.merge(person.name, into.name, save=True)
        return self.person(into.id)

    @operation("DELETE", "/people/{id}", status=204, refusals=(404,))
    def forget(self, id: PersonId) -> None:
        """Removes the person with their samples and visits."""
        self._recognizer.forget(self._person(id).name, save=True)

    @operation("POST", "/identify")
    def identify(self, pictures: list[Upload]) -> schemas.Identification:
        """Labels the faces of one picture, and keeps nothing of it."""
        if len(pictures) > 1:
            raise Refusal(422, "Send one picture at a time.")
        with self._one_upload:
            try:
                image = decode_picture(pictures[0].content, pictures[0].name)
            except SourceError as error:
                raise Refusal(422, str(error)) from None
            (result,) = self._recognizer.identify(image, wrong_names=self._service.wrong_names)
        return msgspec.convert(result.to_dict(), schemas.Identification)

    @operation("GET", "/visits", refusals=(404,))
    def visits(
        self,
        name: PersonId | None = None,
        camera: str | None = None,
        from_: Moment | None = None,
        to: Moment | None = None,
        limit: Annotated[int, Meta(ge=1, le=1000)] = 100,
        offset: Annotated[int, Meta(ge=0, le=2**31)] = 0,
    ) -> list[schemas.Visit]:
        """The visits in the history, the latest first."""
        found = self._history().visits(
            name=self._person(name).name if name else None,
            source=camera or None,
            start=_unix_time(from_, time.min) if from_ else -math.inf,
            end=_unix_time(to, time.max) if to else math.inf,
            newest_first=True,
            limit=limit,
            offset=offset,
        )
        return [schemas.Visit(**visit.to_dict(), picture=f"visits/{visit.id}/picture") for visit in found]

    @operation("GET", "/visits/{id}/picture", refusals=(404,))
    def visit_picture(self, id: Annotated[int, Meta(ge=0, le=2**62)]) -> Jpeg:
        """The visit's best view of the face."""
        if picture := self._history().picture(id):
            return Jpeg(picture)
        raise Refusal(404, "There is no such visit.")

    @operation("GET", "/events")
    def events(self) -> EventLog:
        """Server-sent events as they happen. With the header `Last-Event-ID`, those since that one come first."""
        return self._service.events

    @operation("GET", "/openapi.json")
    def openapi(self) -> dict[str, Any]:
        """This description."""
        return description(OPERATIONS)

    def _history(self) -> History:
        if self._service.history is None:
            raise Refusal(404, "This service keeps no history, so it has no visits.")
        return self._service.history

    def _person(self, id: str) -> Person:
        gallery = self._recognizer.model.gallery
        if person := gallery.find_id(id) or gallery.find(id):
            return person
        raise Refusal(404, "Nobody has that id or name.")

    def _described_camera(self, camera: Camera) -> schemas.Camera:
        source, (people, strangers) = camera.source, camera.in_view(self._recognizer.model.gallery)
        return schemas.Camera(
            id=camera.id,
            name=camera.name,
            live=source.live,
            online=bool(camera.online),
            problem=camera.problem,
            frames_per_second=round(camera.rates()[0], 1),
            overloaded=camera.overloaded,
            frame=camera.latest.frame if camera.latest else None,
            dropped=camera.dropped,
            damaged=source.damaged,
            reconnects=source.reconnects,
            recording=bool(camera.recorder and not camera.recorder.failure and not camera.ended),
            people=[person.name for person in people],
            strangers=strangers,
        )


def _described(person: Person) -> schemas.Person:
    return schemas.Person(person.id, person.name, len(person.samples))


def _unix_time(text: str, time_of_a_date: time) -> float:
    try:
        if len(text) <= len("2027-05-01"):
            return datetime.combine(date.fromisoformat(text), time_of_a_date).timestamp()
        # An offset's plus sign arrives as a space unless it was escaped.
        return datetime.fromisoformat(text[:11] + text[11:].replace(" ", "+")).timestamp()
    except ValueError, OverflowError, OSError:
        raise Refusal(422, "`from` and `to` take a date or time such as 2027-05-01 or 2027-05-01T09:00.") from None


def _checked(name: str) -> str:
    try:
        return typed_name(name)
    except StreamfacesError as error:
        raise Refusal(422, str(error)) from None
