"""Settings are checked at once, and change only when asked."""

import pytest

from streamfaces import Recognizer, StreamfacesError
from streamfaces.demo import portrait
from streamfaces.recording.recorder import Recorder
from tests.support import cli
from tests.support.faces import demo_recognizer


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"featurs": "pixels"}, "Did you mean 'features'"),
        ({"colour": True}, "The settings are features"),
        ({"features": "gabbor"}, "names no features"),
        ({"method": "fisher"}, "is no method"),
        ({"detector": 1}, "as text"),
        ({"components": 2.5}, "1 to 4096 components"),
        ({"ica": -1}, "0 or more"),
    ],
)
def test_a_wrong_setting_is_refused_wherever_settings_are_taken(tmp_path, settings, message):
    demo_recognizer().save(tmp_path / "old.h5")
    for call in (
        Recognizer.create,
        demo_recognizer().rebuild,
        lambda **given: Recognizer.open(tmp_path / "old.h5", **given),
        lambda **given: Recognizer.open(tmp_path / "new.h5", **given),
    ):
        with pytest.raises(StreamfacesError, match=message):
            call(**settings)


@pytest.mark.parametrize("share", [5, 0, -1, float("nan"), "1%", None])
@pytest.mark.parametrize("method", ["watch", "identify", "stream"])
def test_a_wrong_share_of_wrong_names_is_refused_by_the_call_itself(method, share):
    with pytest.raises(StreamfacesError, match=r"give 0\.005"):
        getattr(Recognizer.create(detector="cascade"), method)("door.mp4", wrong_names=share)


@pytest.mark.parametrize("options", [{"quality": 0}, {"roll_time": "1h"}, {"keep_size": -1}])
def test_a_wrong_recording_option_is_refused_at_once(tmp_path, options):
    with pytest.raises(StreamfacesError, match=f"{next(iter(options))}=.* is not possible"):
        Recorder(tmp_path / "a.h5", **options)


@pytest.mark.parametrize("change", [{"features": "gabor"}, {"features": "pixels"}, {"method": "pca"}])
def test_rebuild_keeps_the_sizes_that_were_chosen(change):
    recognizer = Recognizer.create(detector="cascade", components=100, ica=0)
    recognizer.enroll("Eileen", portrait("collins"))
    recognizer.rebuild(**change)
    assert (recognizer.model.settings.components, recognizer.model.settings.ica) == (100, 0)


def test_rebuild_says_when_default_sizes_follow_the_features_and_takes_new_ones(tmp_path):
    demo_recognizer().save(path := tmp_path / "model.h5")
    cli.run("rebuild", path, "--components", 50, "--ica", 0)
    assert (cli.info(path)["components"], cli.info(path)["independent_components"]) == (50, 0)
    demo_recognizer().save(path)
    assert "150 components, and 32 independent" in cli.run("rebuild", path, "--features", "pixels").stderr
