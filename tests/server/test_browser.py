"""The page in real Chromium, against the real command."""

import re
from urllib.parse import urlsplit

import numpy as np
from playwright.sync_api import expect

from streamfaces import Recognizer
from streamfaces.demo import portrait
from streamfaces.live.visits import Visits
from streamfaces.server.live_page import LivePage
from streamfaces.server.page import Page
from tests.support.browser import tab_at, type_name, viewing
from tests.support.cli import info, run
from tests.support.media import write_video

MARKUP = '<img src=x onerror="document.title=1">李 ليلى &amp;'


def click_face(tab, place):
    """The first or second from the left. The boxes never stand still, which Playwright would wait for."""
    boxes = tab.locator("#faces button")
    expect(boxes).to_have_count(2)
    sorted(boxes.all(), key=lambda box: box.bounding_box()["x"])[place].click(force=True)


def test_from_nothing_to_a_name_then_rename_and_forget(browser, camera, tmp_path):
    model = tmp_path / "home.h5"
    with viewing("watch", model, camera.url) as link, tab_at(browser, link) as tab:
        expect(tab.locator("#hint")).to_contain_text("Nobody is enrolled yet")
        expect(tab.locator("#eigenfaces img")).to_have_count(8)
        first_eigenface = tab.locator("#eigenfaces img").last.get_attribute("src")
        click_face(tab, 0)
        type_name(tab, "Eileen")
        expect(tab.locator("#faces .named")).to_have_text(["Eileen"])
        expect(tab.locator("#faces .unknown")).to_have_count(1)
        expect(tab.locator("#present .named bdi")).to_have_text(["Eileen"])
        expect(tab.locator("#lately li")).to_have_count(0)
        expect(tab.locator("#figures")).to_have_text(re.compile(r"\d+ frames/s\d+ ms delay"))
        expect(tab.locator("#toast")).to_contain_text("Saved")
        samples = Recognizer.load(model).people["Eileen"]
        assert samples > 3

        tab.locator("#people button").click()
        tab.get_by_label("Remove sample 2", exact=True).click()
        expect(tab.locator("#samples li:not(.removed)")).to_have_count(samples - 1)
        tab.get_by_label("New name").fill(MARKUP)
        tab.keyboard.press("Enter")
        for place in ("#faces .named", "#present .named bdi", "#people bdi"):
            expect(tab.locator(place)).to_have_text([MARKUP])
        assert tab.locator("img[src=x]").count() == 0 and tab.title() == "streamfaces"
        expect(tab.locator("#toast")).to_contain_text(MARKUP)
        assert Recognizer.load(model).people == {MARKUP: samples - 1}

        tab.locator("#people button").click()
        expect(tab.locator("#person-name")).to_have_text(MARKUP)
        tab.get_by_role("button", name="Forget…").click()
        tab.get_by_role("button", name="Forget for good").click()
        expect(tab.locator("#faces .unknown")).to_have_count(2)
        expect(tab.locator("main")).not_to_contain_text("李")
        camera.fps = 60
        expect(tab.locator("#eigenfaces img").last).not_to_have_attribute("src", first_eigenface)
    assert info(model)["people"] == {}


def test_by_keyboard_on_a_narrow_screen_a_face_that_has_left(browser, camera, pictures, tmp_path):
    with (
        viewing("watch", tmp_path / "home.h5", camera.url) as link,
        tab_at(browser, link, viewport={"width": 320, "height": 640}) as tab,
    ):
        expect(tab.locator("#present li")).to_have_count(2)
        tab.keyboard.press("Tab")
        chosen = tab.locator("#faces :focus").bounding_box()["x"]
        tab.keyboard.press("Enter")
        expect(tab.locator("#naming-face")).to_have_attribute("src", re.compile("held"))
        camera.play([np.zeros_like(pictures[0])])
        expect(tab.locator("#lately li")).to_have_count(2)
        type_name(tab, " ")
        expect(tab.locator("#naming-error")).to_contain_text("The name is empty")
        type_name(tab, "W" * 150)
        expect(tab.locator("#people li")).to_have_count(1)
        camera.play(pictures)
        expect(tab.locator("#faces .named")).to_have_count(1)
        assert (tab.locator("#faces .named").bounding_box()["x"] < 160) == (chosen < 160)
        assert tab.evaluate("document.documentElement.scrollWidth") <= 320
        camera.stall()
        expect(tab.locator("#status")).to_have_text("No signal")
        expect(tab.locator("#present li")).to_have_count(0)
        expect(tab.locator("#lately li")).to_have_count(2)


def test_correcting_a_wrong_name_and_the_end_of_the_run(browser, camera, tmp_path):
    recognizer = Recognizer.create()
    recognizer.enroll("Wrong", portrait("hopper"))
    recognizer.save(model := tmp_path / "home.h5")
    with browser.new_page() as tab:
        with viewing("watch", model, camera.url) as link:
            tab.goto(link)
            tab.locator("#present .named button").click()
            expect(tab.locator("#naming-title")).to_contain_text("Wrong")
            type_name(tab, "Grace")
            tab.get_by_role("button", name="This is someone else").click()
            expect(tab.locator("#faces .named")).to_have_text(["Grace"])

            for path in ("", "people", "guess/"):
                with browser.new_page() as stranger:
                    assert stranger.goto(f"http://{urlsplit(link).netloc}/{path}").status == 403
        expect(tab.locator("#status")).to_have_text("Stopped")


def test_the_private_file_leads_to_the_page(browser, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("BROWSER", "true")
    with Page(LivePage(Recognizer.create(detector="cascade"), Visits(), live=True)) as page, browser.new_page() as tab:
        page.start()
        page.open_in_browser()
        tab.goto(next(tmp_path.glob("*.html")).as_uri(), wait_until="commit")
        expect(tab.locator("#notice")).to_contain_text("Waiting for the first frame")
    assert not list(tmp_path.glob("*.html"))


def test_a_replay_pauses_steps_seeks_and_explains_and_edits_nothing(browser, pictures, tmp_path):
    recognizer = Recognizer.create()
    recognizer.enroll("Eileen", portrait("collins"))
    recognizer.save(model := tmp_path / "home.h5")
    video = write_video(tmp_path / "door.avi", [np.zeros_like(pictures[0])] * 60 + pictures[:100])
    run("watch", model, video, "--record", recording := tmp_path / "door.h5")
    with viewing("replay", recording, "--speed", "0.2") as link, tab_at(browser, link) as tab:
        place = tab.locator("#place")
        tab.get_by_role("button", name="Pause").click()
        expect(tab.locator("#play")).to_have_text("Play")
        tab.locator("#seek").fill("140")
        expect(place).to_contain_text("frame 140")
        expect(tab.locator("#faces .named")).to_have_text(["Eileen"])
        expect(tab.locator("#present li")).to_have_count(2)
        tab.keyboard.press("ArrowLeft")
        expect(place).to_contain_text("frame 139")
        click_face(tab, 0)
        expect(tab.locator("#explanation")).to_be_visible()
        expect(tab.locator("#explanation")).to_contain_text("Frame 139")
        tab.keyboard.press("Escape")

        tab.locator("#seek").fill("10")
        expect(place).to_contain_text("frame 10")
        expect(tab.locator("#faces button, #present li")).to_have_count(0)
        tab.get_by_label("One frame forward").click()
        expect(place).to_contain_text("frame 11")
        tab.locator("#seek").fill("156")
        expect(place).to_contain_text("frame 156")
        tab.get_by_role("button", name="Play").click()
        expect(place).to_contain_text("frame 159")
        expect(tab.locator("#play")).to_have_text("Play")

        tab.locator("#people button").click()
        expect(tab.locator("#samples img")).to_have_count(1)
        expect(tab.locator("#person").get_by_role("button")).to_have_text(["Close"])
        assert tab.request.post(link + "forget", data={"name": "Eileen"}).status == 404
