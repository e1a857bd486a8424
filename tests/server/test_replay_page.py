"""The page of `replay`, in Chromium."""

from contextlib import ExitStack
from itertools import islice

import numpy as np
import pytest
from playwright.sync_api import expect

from streamfaces import Recognizer
from streamfaces.demo import portrait, scene
from streamfaces.recording.reader import Recording
from streamfaces.recording.recorder import Recorder
from streamfaces.system.clock import clock_text
from tests.support.browser import DESKTOP, PHONE, assert_fits, tab_at, viewing
from tests.support.faces import demo_recognizer
from tests.support.models import edit_json

NAME = "李明 <b>"
FRAMES = 140


@pytest.fixture(scope="module")
def two():
    return list(islice(scene(), 30))


@pytest.fixture(scope="module")
def recording(tmp_path_factory, two):
    """At ten frames a second: two people for 3 s, nobody for 8 s, a gap of a minute, and the two again."""
    path, recognizer = tmp_path_factory.mktemp("replay") / "door.h5", demo_recognizer()
    recognizer.rename("Eileen", NAME)
    recognizer.enroll("Somebody", portrait("collins")[:, ::-1].copy()[::-1][:128, :128], cropped=True)
    with recognizer.stream("door", learn=False, record=path) as stream:
        for index, frame in enumerate(two + [np.zeros_like(two[0])] * 80 + two):
            stream.update(frame, index / 10 + 60 * (index >= 110))
    return path


@pytest.fixture
def replaying(browser):
    with ExitStack() as stack:

        def opened(screen, *arguments):
            link = stack.enter_context(viewing("replay", *arguments))
            tab = stack.enter_context(tab_at(browser, link, **screen))
            expect(tab.locator("#status")).to_have_text("Replay")
            return tab

        yield opened


def go_to(tab, frame):
    tab.locator("#seek").fill(str(frame))
    expect_frame(tab, frame)


def expect_frame(tab, frame):
    tab.wait_for_function("frame => document.querySelector('#place').textContent.endsWith(` ${frame}`)", arg=frame)


def lists(tab):
    return tab.locator("#present, #lately").all_inner_texts()


def test_a_frame_has_one_state_and_the_controls_do_what_they_say(replaying, recording):
    tab = replaying(DESKTOP, recording, "--speed", "0.1")
    play = tab.locator("#play")
    play.click()
    expect(play).to_have_text("Play")
    seen = {}
    for frame in (139, 25, 100, 111, 26, 139, 100, 111, 25):
        go_to(tab, frame)
        assert seen.setdefault(frame, lists(tab)) == lists(tab)
    tab.keyboard.press("ArrowRight")
    expect_frame(tab, 26)
    assert lists(tab) == seen[26] and seen[26][0].count("for 2 s") == 2 and seen[100][1].count("left 7 s ago") == 2
    expect(tab.locator("#source")).to_have_text("door.h5")
    with Recording(recording) as file:
        expect(tab.locator("#place")).to_contain_text(clock_text(file.index["clock"][26])[11:19])
    expect(tab.locator("#marks .visit")).to_have_count(2)
    expect(tab.locator("#marks .gap")).to_have_count(1)
    expect(tab.locator("#caution")).to_be_empty()

    slider = tab.locator("#seek").bounding_box()
    tab.mouse.move(slider["x"] + 10, middle := slider["y"] + slider["height"] / 2)
    tab.mouse.down()
    tab.mouse.move(slider["x"] + slider["width"] / 2, middle, steps=5)
    expect_frame(tab, tab.locator("#seek").input_value())
    tab.mouse.up()
    assert_fits(tab)
    for focused, after in (("#back", "Pause"), ("#people button >> nth=0", "Play")):
        tab.locator(focused).focus()
        tab.keyboard.press("Space")
        expect(play).to_have_text(after)
    expect(tab.locator("dialog[open]")).to_have_count(0)

    tab.locator("#lately .named button").click()
    expect(tab.locator("#explanation")).to_contain_text("Frame 29")
    tab.keyboard.press("Space")
    expect(play).to_have_text("Pause")
    go_to(tab, FRAMES - 1)
    expect(tab.locator("#ending")).to_have_text("The recording ends here.")


def test_the_explanation_is_text_and_a_differing_rerun_and_a_damaged_frame_are_named(replaying, recording, tmp_path):
    with Recording(recording) as file:
        piece = file.picture(20)[9000:9064]
    content = bytearray(recording.read_bytes())
    content[content.index(piece)] ^= 1
    (damaged := tmp_path / "damaged.h5").write_bytes(content)
    edit_json(damaged, "about", lambda about: about["options"].update(wrong_names=0.0001))
    tab = replaying(PHONE, damaged, "--speed", "10")
    expect(tab.locator("#caution")).to_contain_text("differs from the recorded run")
    expect(tab.locator("#ending")).to_contain_text("at frame 20")
    assert_fits(tab)
    tab.locator("#faces .named").click()
    expect(tab.locator("#explaining-title")).to_contain_text(f"{NAME}: the track's vote")
    expect(tab.locator("#explanation li bdi")).to_have_text([NAME, "Somebody"])
    expect(tab.locator("#explanation .votes .score")).to_have_count(20)
    assert_fits(tab)


def test_another_model_is_pointed_out(replaying, recording, tmp_path):
    demo_recognizer().save(other := tmp_path / "other.h5")
    tab = replaying(PHONE, recording, "--model", other, "--to", "1", "--speed", "10")
    expect(tab.locator("#ending")).to_contain_text("The recording goes on")
    expect(tab.locator("#caution")).to_contain_text("other.h5, not from the recorded run")
    expect(tab.locator("#changed")).to_contain_text(f"was recorded as \u2068{NAME}")
    assert_fits(tab)


def test_the_end_says_that_more_has_been_recorded_or_where_the_series_goes_on(replaying, two, tmp_path):
    recorder = Recorder(path := tmp_path / "door.h5", roll_time=1)
    with Recognizer.create(detector="cascade", network="none").stream(learn=False, record=recorder) as stream:
        stream.update(two[0], 0)
        first = replaying(DESKTOP, path)
        expect(first.locator("#ending")).to_have_text("The recording ends here.")
        for index in range(1, 15):
            stream.update(two[index], index / 10)
        expect(first.locator("#ending")).to_contain_text("More has been recorded")
    expect(replaying(PHONE, path, "--speed", "10").locator("#ending")).to_contain_text("goes on in door.0002.h5")
