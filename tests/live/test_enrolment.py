import shutil
from itertools import islice

import cv2
import numpy as np
import pytest

from benchmarks.clip_trials import frames_of
from streamfaces import Recognizer, StreamfacesError
from streamfaces.demo import portrait, scene
from streamfaces.faces.crops import decode_crops
from streamfaces.limits import MAX_FACES_PER_FRAME, MAX_NAME_LENGTH
from streamfaces.live.enrolment.guide import STEPS, Guide
from streamfaces.model.edits import MAX_SAMPLES
from streamfaces.sources.arrays import ArraySource
from tests.support.faces import demo_recognizer, head, names, stage


def test_one_photo_makes_a_working_model():
    for result in demo_recognizer().identify(islice(scene(), 0, None, 30)):
        assert [face.name for face in sorted(result.faces, key=lambda face: face.box)] == ["Eileen", None]


def test_the_dominant_face_is_taken_and_two_equals_are_passed_over(data):
    recognizer, small = Recognizer.create(), cv2.resize(head(data, "002"), None, fx=0.55, fy=0.55)
    clear, equals = (
        stage((head(data, "001"), 250, 90), (small, 20, 20)),
        stage((head(data, "001"), 150, 90), (head(data, "002"), 350, 90)),
    )
    enrolment = recognizer.enroll("001", clear, equals, stage())
    assert enrolment.added == 1
    assert [reason.split(": ")[1][:13] for reason in enrolment.passed_over] == ["several faces", "no face found"]
    assert names(next(recognizer.identify(data / "london" / "001" / "neutral.jpg"))) == ["001"]


def test_a_clip_that_cuts_to_someone_else_enrols_only_its_main_person(data):
    main, other = (frames_of(data / "signers" / clip) for clip in ("book.mkv", "eat.mkv"))
    recognizer = Recognizer.create()
    enrolment = recognizer.enroll("C", other + main)
    assert "someone else" in enrolment.passed_over[0]
    assert not any(any(names(result)) for result in recognizer.identify(other[::6]))


def test_samples_are_capped_colour_crops_and_a_repeat_adds_nothing(data):
    recognizer = Recognizer.create()
    for clip in ("again", "yes", "no"):
        recognizer.enroll("A", frames_of(data / "signers" / f"{clip}.mkv"))
    assert decode_crops(recognizer.model.gallery.person("A").samples).shape == (MAX_SAMPLES, 112, 112, 3)
    assert [recognizer.enroll("E", portrait("collins")).added for _ in range(2)] == [1, 0]


def test_a_photo_of_someone_already_enrolled_is_pointed_out(data):
    recognizer, london = Recognizer.create(), data / "london"
    recognizer.enroll("first", london / "001" / "neutral.jpg")
    enrolment = recognizer.enroll("second", london / "002" / "neutral.jpg", london / "001" / "smiling.jpg")
    assert enrolment.lookalikes == {str(london / "001" / "smiling.jpg"): "first"}


def test_a_folder_gives_its_clips_too(data, tmp_path):
    shutil.copy(data / "signers" / "eat.mkv", tmp_path)
    assert Recognizer.create().enroll("D", tmp_path).added > 5


def test_names_that_differ_by_case_or_form_are_one_person():
    recognizer = demo_recognizer()
    recognizer.enroll("Zo\u00eb", portrait("hopper"))
    recognizer.enroll(" ZOE\u0308 ", cv2.flip(portrait("hopper"), 1))
    assert recognizer.people == {"Eileen": 1, "Zo\u00eb": 2}
    recognizer.rename("zo\u00eb", "ZO\u00cb")
    with pytest.raises(StreamfacesError, match="enrolled already"):
        recognizer.rename("ZO\u00cb", "eileen")
    assert list(recognizer.people) == ["Eileen", "ZO\u00cb"]


@pytest.mark.parametrize("name", ["", "  ", "a\x1b[2Jb", "\udce9", "x" * (MAX_NAME_LENGTH + 1)])
def test_a_name_that_cannot_be_shown_is_refused(name):
    with pytest.raises(StreamfacesError, match="name"):
        demo_recognizer().enroll(name, portrait("hopper"))


@pytest.mark.parametrize("detector", ["yunet", "cascade"])
def test_awkward_files_and_sizes_give_the_same_person(data, detector):
    recognizer, plain = Recognizer.create(detector=detector), cv2.imread(str(data / "awkward" / "plain.jpg"))
    recognizer.enroll("her", plain)
    files = [path for path in (data / "awkward").iterdir() if not path.name.startswith(("bad_", "."))]
    x, y, width, height = next(recognizer.identify(plain)).faces[0].box
    tight = plain[y : y + height, x : x + width]
    sizes = [cv2.resize(plain, None, fx=16, fy=16), cv2.resize(tight, None, fx=6, fy=6), tight]
    sizes += [cv2.resize(tight, None, fx=100 / height, fy=100 / height, interpolation=cv2.INTER_AREA)]
    sizes += [cv2.copyMakeBorder(plain, 900, 1500, 2500, 900, cv2.BORDER_REPLICATE)]
    assert [names(result) for result in recognizer.identify(*files, *sizes)] == [["her"]] * (len(files) + len(sizes))


def test_faces_past_the_limit_are_left_out(data):
    crowd = np.tile(cv2.resize(head(data, "001"), (52, 68), interpolation=cv2.INTER_AREA), (16, 20, 1))
    assert len(next(Recognizer.create().identify(crowd)).faces) == MAX_FACES_PER_FRAME


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (3000, 2), (129, 129)])
@pytest.mark.parametrize("cropped", [None, True, False])
def test_odd_shapes_name_nobody(shape, cropped):
    picture = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    assert not any(any(names(result)) for result in demo_recognizer().watch([picture] * 8, cropped=cropped))


def test_a_camera_enrolment_guides_and_ends_by_itself(data):
    clip, instructions = frames_of(data / "signers" / "book.mkv"), []
    source = ArraySource([stage()] * 30 + (clip + clip[::-1]) * 3)
    source.live = True

    def report(result, guide):
        instructions.append(guide.instruction)

    (enrolment,) = Recognizer.create().enroll_many({"C": [source]}, report=report)
    assert set(instructions) == {"Face the camera", *STEPS}
    assert len(instructions) < 400
    assert enrolment.added >= 10


def test_the_guide_gives_up_without_a_face():
    guide = Guide()
    for second in range(32):
        assert not guide.finished
        guide.observe(second, "the face is too dark")
    assert (guide.finished, guide.instruction) == (True, "Turn on a light")
