"""Files as format version 1 wrote them, from the demo's portraits. Every later version must open them."""

from pathlib import Path

import pytest

from streamfaces import Recognizer, open_source
from streamfaces.demo import portrait
from tests.support import cli
from tests.support.faces import names

FIXTURES = Path(__file__).with_name("fixtures") / "version-1"
EILEEN, GRACE = "Eileen Collins", "Grace Hopper"


@pytest.mark.parametrize(
    "file, people",
    [("one-person.h5", {EILEEN: 1}), ("two-people-lda.h5", {EILEEN: 3, GRACE: 3})],
    ids=["default", "lda"],
)
def test_a_stored_model_knows_its_people_by_its_templates_and_by_its_crops(file, people):
    recognizer = Recognizer.load(FIXTURES / file)
    assert recognizer.people == people
    for _ in range(2):
        said = [names(result) for result in recognizer.identify(portrait("collins"), portrait("hopper"))]
        assert said == [[EILEEN], [GRACE if GRACE in people else None]]
        recognizer.rebuild(features="gabor")


def test_a_stored_recording_gives_its_frames_and_results_and_replays():
    path = FIXTURES / "recording.h5"
    assert [frame.image.shape for frame in open_source(path)] == [(270, 480, 3)] * 6
    for way in (["--recorded"], []):
        lines = cli.json_lines(cli.run("replay", path, "--jsonl", "-", *way).stdout)
        said = [{face["name"] for face in line["faces"]} for line in lines]
        assert said == [{EILEEN, None}] * 3 + [{EILEEN, GRACE}] * 3
