"""Photos that lie on their side or head, with no EXIF to say so."""

import cv2
import numpy as np
import pytest

from streamfaces import Recognizer
from streamfaces.demo import portrait
from streamfaces.faces.detection.yunet import YuNet
from streamfaces.faces.extractor import FaceExtractor
from tests.support.faces import demo_recognizer, head, names, stage
from tests.support.media import difference

PEOPLE = ["001", "002", "003", "004", "005", "006"]


def photo(data, person, kind="smiling"):
    return cv2.imread(str(data / "london" / person / f"{kind}.jpg"))


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_turned_photo_gives_the_upright_face_and_its_own_box(data, turns):
    extractor = FaceExtractor("yunet")
    for person in PEOPLE:
        upright = photo(data, person)[:, 30:]
        (wanted,), (found,) = extractor.in_picture(upright), extractor.in_picture(np.rot90(upright, turns).copy())
        assert not found.flaw and difference(found.crop, wanted.crop) < 3
        inside = np.zeros(upright.shape[:2], np.uint8)
        x, y, width, height = map(round, wanted.box)
        inside[y : y + height, x : x + width] = 1
        assert found.box == pytest.approx(cv2.boundingRect(np.rot90(inside, turns).copy()), abs=2)


@pytest.mark.parametrize("turns", [1, 2])
def test_a_turned_photo_enrols_its_owner_and_nobody_else(data, turns):
    recognizer = Recognizer.create(network="none")
    recognizer.enroll("Owner", np.rot90(photo(data, PEOPLE[0], "neutral"), turns))
    assert names(*recognizer.identify(photo(data, PEOPLE[0]))) == ["Owner"]
    strangers = [np.rot90(photo(data, person), turns) for person in PEOPLE[1:]]
    assert [names(result) for result in recognizer.identify(*strangers)] == [[None]] * 5


def test_everyone_in_a_turned_group_is_found(data):
    group = stage(*((head(data, person), 10 + 150 * place, 90) for place, person in enumerate(PEOPLE[:4])))
    for turns in (1, 2):
        faces = FaceExtractor("yunet").in_picture(np.rot90(group, turns).copy())
        assert [face.flaw for face in faces] == [None] * 4


def test_an_upright_photo_is_searched_no_further(data, monkeypatch):
    scans, scan = [], YuNet.scan
    monkeypatch.setattr(YuNet, "scan", lambda self, image: scans.append(image.shape) or scan(self, image))
    for person in PEOPLE:
        FaceExtractor("yunet").in_picture(photo(data, person))
    assert len(scans) == 2 * len(PEOPLE)  # one for large faces, one for small ones


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_the_cascade_turns_a_portrait_too(turns):
    assert names(*demo_recognizer().identify(np.rot90(portrait("collins"), turns))) == ["Eileen"]
