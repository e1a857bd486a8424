"""Naming and correcting in Chromium. The tests push the frames themselves, so that no clock decides anything."""

from contextlib import ExitStack

import numpy as np
import pytest
from playwright.sync_api import expect

from streamfaces import Recognizer
from streamfaces.live.enrolment.naming import samples_showing
from streamfaces.live.views import View
from streamfaces.live.visits import Visits
from streamfaces.server.live_page import LivePage
from streamfaces.server.page import Page
from tests.support.browser import DESKTOP, PHONE, assert_fits, tab_at, type_name
from tests.support.faces import clip, head, stage

A, D = "signers/again.mkv", "signers/eat.mkv"


class Studio:
    """A page in a tab, and the stream behind it."""

    def __init__(self, stack, browser, path, screen, people, **settings):
        if settings.get("network") == "none":
            settings["components"] = 100  # which saves faster
        self.path, self.recognizer = path, Recognizer.open(path, **settings)
        if people:
            self.recognizer.enroll_many(people)
        self.recognizer.save()
        self._time, self._visits = 0.0, Visits()
        self._stream = stack.enter_context(self.recognizer.stream("door", learn=False))
        self._state = LivePage(self.recognizer, self._visits, live=False)
        self.wait(0.1)
        page = stack.enter_context(Page(self._state))
        page.start()
        self.tab = stack.enter_context(tab_at(browser, page.link, **screen))

    def play(self, frames, fps=15):
        for frame in frames:
            self._time += 1 / fps
            result = self._stream.update(frame, self._time)
            self._visits.update(result, self.recognizer.model)
            self._state.add(result)

    def wait(self, seconds):
        self.play([np.zeros((480, 640, 3), np.uint8)] * round(10 * seconds), fps=10)

    @property
    def saved(self):
        """The people that a restart would find."""
        return Recognizer.load(self.path).people

    def expect_rows(self, which, *names):
        expect(self.tab.locator(f"#{which} bdi")).to_have_text(list(names))

    def press(self, name):
        self.tab.get_by_role("button", name=name).click()

    def expect_toast(self, text):
        expect(self.tab.locator("#toast")).to_contain_text(text)


@pytest.fixture
def studio(browser, data, tmp_path):
    with ExitStack() as stack:
        yield lambda screen, people=None, **settings: Studio(
            stack, browser, tmp_path / "home.h5", screen, people, **settings
        )


@pytest.fixture(scope="module")
def frames(data):
    """Two seconds each of two people at one camera."""
    return {name: (clip(data, name) * 2)[:60:2] for name in (A, D)}


def test_two_strangers_are_two_rows_and_each_can_be_named_long_after(studio, frames, data):
    studio = studio(DESKTOP)
    tab = studio.tab
    studio.play(frames[A])
    studio.wait(1.2)
    studio.play(frames[D])
    studio.play(clip(data, "scenes/woman.gif") * 4, fps=4)
    studio.expect_rows("present", "Stranger")
    studio.expect_rows("lately", "Stranger", "Stranger")
    tab.locator("#lately button").last.click()
    expect(tab.locator("#naming-advice")).to_contain_text("the face is kept")
    assert_fits(tab)
    type_name(tab, "Ada")
    studio.expect_rows("lately", "Stranger", "Ada")
    expect(tab.locator("#lately button").last).to_be_focused()
    restarted = Recognizer.load(studio.path)
    assert restarted.people["Ada"] > 10
    assert [result.faces[0].name for result in restarted.identify([frames[A][9], frames[D][9]])] == ["Ada", None]

    tab.locator("#people button").click()
    tab.get_by_label("New name").fill("Ida")
    tab.keyboard.press("Enter")
    studio.expect_rows("lately", "Stranger", "Ida")
    studio.play(clip(data, "scenes/classroom.gif")[:12], fps=4)
    expect(tab.get_by_text("4 faces in view, but too small.")).to_be_visible()
    assert_fits(tab)


def test_a_head_that_turns_while_it_is_named_stays_in_view_and_gives_varied_samples(studio, data):
    studio, woman = studio(PHONE), clip(data, "scenes/woman.gif")
    studio.play(woman[:9], fps=12)
    studio.tab.locator("#faces button").click()
    expect(studio.tab.locator("#naming-views")).to_have_text("2 views")
    studio.play(woman[9:] + woman * 2, fps=12)
    expect(studio.tab.locator("#naming-views")).to_have_text("20 views")
    expect(studio.tab.locator("#naming-advice")).to_have_text("Gathering views of this face.")
    assert_fits(studio.tab)
    type_name(studio.tab, "Wanda")
    studio.expect_rows("present", "Wanda")
    assert studio.saved["Wanda"] >= 14


def test_a_misspelt_name_is_renamed_or_merged(studio, frames):
    studio = studio(PHONE, {"Adda": [frames[A][10]]}, network="none")
    tab = studio.tab
    studio.play(frames[A])
    tab.locator("#faces .named").click()
    type_name(tab, "Ada")
    expect(tab.locator("#question")).to_contain_text("Renames")
    assert_fits(tab)
    studio.press("The name was misspelt")
    studio.expect_rows("present", "Ada")
    assert studio.saved == {"Ada": 1}

    studio.recognizer.enroll("Ada L", frames[A][12])
    tab.locator("#present button").click()
    type_name(tab, "ada l")
    expect(tab.locator("#question")).to_contain_text("Merges")
    studio.press("The name was misspelt")
    studio.expect_rows("people", "Ada L")
    assert studio.saved == {"Ada L": 2}
    assert_fits(tab)
    studio.press("Undo")
    studio.expect_rows("people", "Ada", "Ada L")

    tab.locator("#people button").first.click()
    tab.get_by_label("New name").fill("Ada L")
    tab.keyboard.press("Enter")
    expect(tab.locator("#confirming")).to_contain_text("is enrolled already")
    assert_fits(tab)
    studio.press("Merge")
    studio.expect_rows("present", "Ada L")
    assert studio.saved == {"Ada L": 2}


def test_on_eigenfaces_alone_only_the_samples_of_one_face_would_move(frames):
    recognizer = Recognizer.create(network="none")
    recognizer.enroll("Ada", *frames[A][:10:5], *frames[D][:15:5])
    views = [View(face.crop, face.box) for result in recognizer.identify(frames[D][::4]) for face in result.faces]
    ada = recognizer.model.gallery.person("Ada")
    assert samples_showing(views, ada, recognizer.model) == ada.samples[2:]


def test_someone_else_takes_their_samples_out_of_the_wrong_person(studio, frames):
    studio = studio(DESKTOP, {"Ada": [*frames[A][:10:5], *frames[D][:15:5]]})
    adas = studio.recognizer.model.gallery.person("Ada").samples[:2]
    studio.play(frames[D])
    studio.tab.locator("#faces .named").click()
    type_name(studio.tab, "Dora")
    expect(studio.tab.locator("#question")).to_contain_text("3 samples of this face would move")
    assert_fits(studio.tab)
    studio.press("This is someone else")
    studio.expect_rows("people", "Ada", "Dora")
    assert Recognizer.load(studio.path).model.gallery.person("Ada").samples == adas
    studio.play(frames[D][:8])
    studio.expect_rows("faces", "Dora")
    studio.expect_rows("present", "Dora")
    studio.expect_rows("lately")


def test_another_persons_name_is_asked_about_first(studio, data):
    ada, bo, cy = (head(data, person) for person in ("001", "004", "005"))
    studio = studio(PHONE, {"Ada": [stage((ada, 250, 90))], "Cy": [stage((cy, 250, 90))]}, network="none")
    tab = studio.tab
    studio.play([stage((ada, 100, 90), (bo, 400, 90))] * 25)
    tab.locator("#faces .unknown").click()
    type_name(tab, "ada")
    expect(tab.locator("#question")).to_contain_text("is another face in the same picture")
    assert_fits(tab)
    tab.keyboard.press("Enter")
    studio.press("No, type another name")
    type_name(tab, "Cy")
    expect(tab.locator("#question")).to_contain_text("does not look like")
    assert studio.saved == {"Ada": 1, "Cy": 1}
    studio.press("Yes, add it")
    studio.expect_toast("Saved")
    assert studio.saved["Cy"] > 1
    studio.press("Undo")
    expect(tab.locator("#present .unknown")).to_have_count(1)
    assert studio.saved == {"Ada": 1, "Cy": 1}


def test_a_double_click_destroys_nothing_and_edits_from_elsewhere_are_told(studio, frames):
    studio = studio(PHONE, {"Ada": frames[A][:20:5], "Dora": frames[D][:1]}, network="none")
    tab, elsewhere = studio.tab, Recognizer.load(studio.path)
    tab.locator("#people button").first.click()
    tab.get_by_role("button", name="Forget…").dblclick()
    expect(tab.locator("#confirm")).to_be_enabled()
    assert_fits(tab)
    studio.press("Keep")
    tab.get_by_label("Remove sample 1").dblclick()
    tab.get_by_label("Remove sample 3").click()
    expect(tab.locator("#samples .removed")).to_have_count(2)
    assert_fits(tab)
    assert studio.saved == {"Ada": 2, "Dora": 1}
    tab.get_by_label("Restore sample 1").click()
    expect(tab.locator("#person-note")).to_contain_text("3 samples")

    elsewhere.rename("Ada", "Ida", save=True)
    expect(tab.locator("#person-news")).to_contain_text("renamed to")
    elsewhere.merge("Ida", "Dora", save=True)
    expect(tab.locator("#person-news")).to_contain_text("merged into")
    elsewhere.forget("Dora", save=True)
    expect(tab.locator("#person-news")).to_contain_text("has been forgotten")
    expect(tab.locator("#person").get_by_role("button")).to_have_text(["Close"])
    assert_fits(tab)


def test_an_edit_that_cannot_be_saved_says_why_and_does_not_happen(studio, frames, tmp_path):
    studio = studio(PHONE, {"Ada": frames[A][:20:5]}, network="none")
    tab = studio.tab
    studio.play(frames[D])
    tmp_path.rename(away := tmp_path.with_name("away"))
    try:
        tab.locator("#faces button").click()
        type_name(tab, "Dora")
        expect(tab.locator("#naming-error")).to_contain_text("home.h5")
        expect(tab.locator("#name")).to_have_value("Dora")
        assert_fits(tab)
        tab.locator("#people button").click()
        for buttons in (["Remove sample 1"], ["Rename"], ["Forget…", "Forget for good"]):
            for button in buttons:
                studio.press(button)
            expect(tab.locator("#person-error")).to_contain_text("home.h5")
            expect(tab.locator("#person-error")).to_be_in_viewport()
        assert_fits(tab)
    finally:
        away.rename(tmp_path)
    assert studio.recognizer.people == {"Ada": 4}


def test_an_unready_model_says_why_and_people_come_from_photos(studio, data):
    studio = studio(PHONE, method="kpca", network="none")
    tab, london = studio.tab, data / "london"
    expect(tab.locator("#unready")).to_contain_text("needs 6 enrolled samples")
    assert_fits(tab)
    studio.recognizer.rebuild(method="ica", network="sface", components=400, features="gabor")
    expect(tab.locator("#unready")).to_be_empty()

    def choose(button, *files):
        with tab.expect_file_chooser() as picker:
            studio.press(button)
        picker.value.set_files(files)
        expect(tab.get_by_text("can be used")).to_be_visible()

    choose("Add from photos…", data / "awkward" / "exif_rotated.JPG", data / "scenes" / "LICENSE")
    expect(tab.locator("#naming-problems")).to_contain_text("LICENSE")
    assert_fits(tab)
    type_name(tab, "Ada")
    studio.expect_rows("people", "Ada")
    choose("Add from photos…", london / "010" / "neutral.jpg")
    type_name(tab, "Bo")
    studio.expect_rows("people", "Ada", "Bo")
    for photo, told in (("010/smiling.jpg", "#toast"), ("020/smiling.jpg", "#question")):
        tab.locator("#people button").last.click()
        choose("Add photos…", london / photo)
        studio.press("Save")
        expect(tab.locator(told)).to_contain_text("2 samples" if told == "#toast" else "does not look like")
    assert studio.saved == {"Ada": 1, "Bo": 2}


def test_names_are_checked_found_and_suggested_and_escape_cancels(studio, frames):
    studio = studio(DESKTOP, network="none")
    tab, crop = studio.tab, next(studio.recognizer.identify(frames[A][0])).faces[0].crop
    for name in [*(f"Person {number}" for number in range(61)), "Zoë Østby"]:
        studio.recognizer.enroll_crops(name, [crop])
    tab.get_by_label("Find a person").fill("zoe ost")
    studio.expect_rows("people", "Zoë Østby")
    studio.play(frames[D][:8])
    tab.locator("#faces button").click()
    for name, error in (("\u200b\u3164", "can be seen"), ("UNKNOWN", "Choose another name")):
        type_name(tab, name)
        expect(tab.locator("#naming-error")).to_contain_text(error)
    tab.keyboard.type("zoe")
    expect(tab.locator("#suggestions button")).to_have_text(["Zoë Østby"])
    assert_fits(tab)
    tab.keyboard.press("Enter")
    tab.keyboard.press("Escape")
    studio.expect_toast("Nothing was saved")
    expect(tab.locator("#faces button")).to_be_focused()
    assert len(studio.recognizer.people) == 62

    def answer_late(route):
        """Escape comes when the server has saved already."""
        response = route.fetch()
        tab.keyboard.press("Escape")
        route.fulfill(response=response)

    studio.play(frames[D][8:])
    tab.route("**/enroll", answer_late)
    tab.locator("#faces button").click()
    with tab.expect_response("**/undo"):
        type_name(tab, "Ada")
    assert len(studio.saved) == 62
