"""The whole job in a browser: from `index` to a named group and its sheet."""

import os
from datetime import datetime

from playwright.sync_api import expect

from tests.support.browser import DESKTOP, PHONE, assert_fits, tab_at, viewing
from tests.support.cli import run
from tests.support.history import photo, shot, visits_of
from tests.support.page import ask
from tests.support.servers import MjpegServer

NAME = "=1+1 <b>Zoë</b>"


def test_from_index_to_a_named_group_and_its_sheet(browser, blank, tmp_path):
    days = {"05-03T09:00": ["collins"], "05-03T09:02": ["collins", "hopper"], "05-06T10:00": ["collins"]}
    for level, (when, names) in enumerate(days.items()):
        taken = datetime.fromisoformat(f"2026-{when}").timestamp()
        os.utime(photo(tmp_path / "album" / f"{level}.jpg", *names, level=level), (taken, taken))
    run("index", blank, tmp_path / "album")
    with viewing("review", blank) as link:
        with tab_at(browser, link, **PHONE) as tab:
            sizes, faces = tab.locator("#groups b"), tab.locator("#visit-faces li")
            expect(sizes).to_have_text(["3 visits", "1 visit"])
            tab.locator("#groups .name").first.click()
            tab.get_by_label("This is somebody else: 2026-05-06 10:00").click()
            expect(faces).to_have_count(2)
            assert_fits(tab)
            tab.locator("#visits .closes").click()
            expect(sizes).to_have_text(["2 visits", "1 visit", "1 visit"])
            for box in tab.locator("#groups input").all()[:2]:
                box.check()
            tab.get_by_role("button", name="Join", exact=True).click()
            tab.get_by_role("button", name="Join anyway").click()
            expect(sizes).to_have_text(["3 visits", "1 visit"])
            tab.get_by_role("button", name="Dismiss").last.click()
            expect(sizes).to_have_text(["3 visits"])
            tab.locator("#undo").click()
            expect(sizes).to_have_text(["3 visits", "1 visit"])
            assert_fits(tab)
        with tab_at(browser, link, **DESKTOP) as tab:
            tab.locator("#groups .name").first.click()
            tab.keyboard.type(NAME)
            tab.keyboard.press("Enter")
            expect(tab.locator("#people bdi")).to_have_text([NAME])
            expect(tab.locator("#groups b")).to_have_text(["1 visit"])
            tab.locator("#timeline-tab").click()
            expect(tab.locator("#day")).to_have_value("2026-05-06")
            tab.locator("#earlier").click()
            expect(tab.locator("#day-rows bdi")).to_contain_text([NAME, "Stranger"])
            expect(tab.locator("#day-rows img").first).to_have_js_property("naturalWidth", 112)
            with tab.expect_download() as download:
                tab.locator("#sheet-of-day").click()
            sheet = download.value.path().read_bytes()
        for path, body in [
            ("history/timeline", {"day": "9999-12-31"}),
            ("history/join", {"groups": [[], 1], "sure": True}),
            ("history/take_out", {"visit": 10**30}),
            ("history/name", {"group": 99, "name": "Ada", "sure": True}),
            ("history/visits", {"name": "\ud800", "group": 0, "count": 1}),
        ]:
            assert ask(link, path, body).status == 400, path
    assert sheet.decode("utf-8-sig").splitlines()[1:] == [f"2026-05-03,'{NAME},,09:00:00,09:02:00,0:02:00,120"]
    run("visits", blank, "--daily", "--to", "2026-05-03", "--csv", tmp_path / "sheet.csv")
    assert (tmp_path / "sheet.csv").read_bytes() == sheet


def test_the_live_page_has_the_same_view(browser, blank):
    with (
        MjpegServer([shot("hopper")], fps=10) as camera,
        viewing("watch", blank, camera.url, "--history") as link,
        tab_at(browser, link, **DESKTOP) as tab,
    ):
        tab.locator("#groups .name").first.click()
        tab.keyboard.type("Grace\n")
        expect(tab.locator("#faces bdi")).to_have_text(["Grace"])
    assert {visit.name for visit in visits_of(blank)} == {"Grace"}
