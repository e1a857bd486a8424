"""What the page says about the real command, as that ends, hangs or is cut off."""

import signal

import pytest
from playwright.sync_api import expect

from streamfaces import Recognizer
from streamfaces.errors import SourceError
from streamfaces.live.visits import Visits
from streamfaces.server.live_page import LivePage
from streamfaces.server.page import Page
from tests.support.browser import DESKTOP, PHONE, assert_fits, started, tab_at, type_name
from tests.support.cli import json_lines
from tests.support.faces import demo_recognizer
from tests.support.media import write_video

QUICK = ("--network", "none", "--no-learn")
# Gives the test a hold on the page's connections.
KEEP_SOCKETS = "window.WebSocket = class extends WebSocket { constructor(to) { super(to); window.latest = this; } }"


def test_a_finished_file_stays_open_for_naming(browser, pictures, tmp_path):
    model, events, video = tmp_path / "m.h5", tmp_path / "events.jsonl", write_video(tmp_path / "a.avi", pictures[:60])
    with started("watch", model, video, "--events", events, *QUICK) as (process, link):
        with tab_at(browser, link, **PHONE) as tab:
            slow = []
            tab.route("**/hold_visit", lambda request: slow.append(request), times=1)
            with tab.expect_request("**/hold_visit"):
                tab.locator("#present button").first.click()
            tab.keyboard.type("Eil")  # before the server has answered
            slow[0].continue_()
            expect(tab.locator("#status")).to_have_text("End of the file")
            assert [event["event"] for event in json_lines(events.read_text())] == ["begin", "begin", "end", "end"]
            assert_fits(tab)
            type_name(tab, "een")
            expect(tab.locator("#lately .named bdi")).to_have_text(["Eileen"])
            expect(tab.locator("#faces .named")).to_have_text(["Eileen"])
            tab.reload()
            tab.locator("#lately .unknown button").click()
            type_name(tab, "Grace")
            expect(tab.locator("#people li")).to_have_count(2)
            assert_fits(tab)
            process.send_signal(signal.SIGINT)
            expect(tab.locator("#status")).to_have_text("Stopped")
        assert process.wait(30) == 0
    assert sorted(Recognizer.load(model).people) == ["Eileen", "Grace"]


@pytest.mark.skipif(not hasattr(signal, "SIGSTOP"), reason="needs a way to suspend a process")
def test_a_dropped_connection_a_suspended_program_and_a_killed_one(browser, camera, tmp_path):
    with (
        started("watch", tmp_path / "m.h5", camera.url, *QUICK) as (process, link),
        tab_at(browser, link, **DESKTOP) as tab,
    ):
        status = tab.locator("#status")
        tab.add_init_script(KEEP_SOCKETS)
        tab.reload()
        tab.locator("#present button").first.click()
        tab.locator("#name").fill("Eileen")
        tab.evaluate("latest.close()")
        expect(status).to_have_text("Reconnecting")
        expect(status).to_have_text("Live")
        process.send_signal(signal.SIGSTOP)
        expect(status).to_have_text("Not responding")
        expect(tab.locator("#figures")).to_have_text("")
        assert_fits(tab)
        process.send_signal(signal.SIGCONT)
        expect(status).to_have_text("Live")
        process.kill()
        expect(status).to_have_text("Not reachable")
        tab.locator("#naming-save").click()
        expect(tab.locator("#naming-error")).to_contain_text("does not answer")
        expect(tab.locator("#name")).to_have_value("Eileen")
        assert_fits(tab)


def test_an_error_that_ends_the_program_is_shown(browser):
    with browser.new_page(**PHONE) as tab:
        with pytest.raises(SourceError), Page(LivePage(demo_recognizer(), Visits(), live=True)) as page:
            page.start()
            tab.goto(page.link)
            expect(tab.locator("#status")).to_have_text("Starting")
            raise SourceError("The camera is on fire.")
        expect(tab.locator("#status")).to_have_text("Failed")
        expect(tab.locator("#notice")).to_contain_text("The camera is on fire.")
        assert_fits(tab)
