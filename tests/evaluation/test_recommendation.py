import json
import shlex
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

from streamfaces import Recognizer
from streamfaces.evaluation.model_trials import Decisions
from streamfaces.evaluation.recommendation import DEFAULT, Choice, recommended
from streamfaces.evaluation.tables import MEANINGS
from tests.support.browser import PHONE, assert_fits, tab_at
from tests.support.cli import run


def decisions(missed, strangers_named=0):
    margins, strangers = np.where(np.arange(200) < missed, -1.0, 1.0), np.arange(400) < strangers_named
    return Decisions(margins, np.ones(200, bool), np.where(strangers, 1.0, -1.0))


@pytest.mark.parametrize(
    ("rival", "method", "reason"),
    [
        (decisions(30), "ica", "No other model that was tried does better"),
        (decisions(27), "ica", "too little to count"),
        (decisions(5, strangers_named=4), "ica", "gives more false names"),
        (Decisions(np.ones(200), np.ones(200, bool), None), "ica", "could be tried in full"),
        (decisions(15), "lda", "names 185 of 200 test faces rightly"),
    ],
)
def test_the_default_stays_unless_another_is_clearly_better(rival, method, reason):
    choice, why = recommended({DEFAULT: decisions(30), Choice("gabor", "lda"): rival})
    assert choice.method == method and reason in why


@pytest.fixture(scope="module")
def evaluated(data, tmp_path_factory):
    """Three people, of whom half are too few for lda."""
    folder = tmp_path_factory.mktemp("evaluated")
    for person in ("s1", "s31", "s35"):
        shutil.copytree(data / "orl" / person, folder / "my faces" / person, copy_function=shutil.copyfile)
    options = "--train 4 --features gabor --methods eigenfaces,lda --network none".split()  # noqa: SIM905
    run("evaluate", "my faces", *options, cwd=folder)
    return folder, json.loads((folder / "evaluation.json").read_text())


def test_the_figures_are_those_of_a_real_model_and_the_command_makes_it(evaluated):
    folder, comparison = evaluated
    people = sorted((folder / "my faces").iterdir())
    for model in comparison["models"]:
        recognizer = Recognizer.create(method=model["method"], network="none")
        recognizer.enroll_many({person.name: [person / f"{n}.pgm" for n in range(1, 5)] for person in people})
        right = [
            next(recognizer.identify(person / f"{number}.pgm")).faces[0].name == person.name
            for person in people
            for number in range(5, 11)
        ]
        assert 0 < model["open_set"]["right_names"] == pytest.approx(np.mean(right), abs=1.01 / len(right))
    run(*shlex.split(comparison["recommendation"]["command"])[1:], cwd=folder)
    facts = Recognizer.load(folder / "people.h5").info()
    assert (facts["method"], facts["network"], len(facts["people"])) == ("ica", None, 3)


def test_on_a_phone_the_report_leads_with_one_recommendation_and_explains_each_cell(evaluated, browser):
    with tab_at(browser, (evaluated[0] / "evaluation.html").as_uri(), **PHONE) as tab:
        expect(tab.locator("#recommendation pre")).to_be_in_viewport()
        expect(tab.locator(".best th")).to_have_text(["ica"])
        assert {*tab.locator("thead th").all_inner_texts()} - {"gabor"} == {*MEANINGS}
        assert {*tab.locator("dt").all_inner_texts()} >= {*MEANINGS}
        expect(tab.get_by_text("- under strangers")).to_be_visible()
        table = tab.locator(".wide").last
        table.scroll_into_view_if_needed()
        table.evaluate("table => table.scrollLeft = 1000")
        expect(table.locator("tbody th").first).to_be_in_viewport(ratio=1)
        assert_fits(tab)
