import os
import re
import stat
from copy import replace
from pathlib import Path

import cv2
import h5py
import numpy as np
import pytest

from streamfaces import Recognizer, StreamfacesError
from streamfaces.demo import portrait, scene
from streamfaces.faces.crops import decode_crops
from streamfaces.model import store
from streamfaces.model.gallery import Gallery
from streamfaces.model.matching.metric import Metric, unit
from tests.support import cli
from tests.support.faces import demo_recognizer, names, portrait_file
from tests.support.models import edit_json, model_arrays
from tests.support.servers import wait_until


@pytest.fixture
def path(tmp_path):
    demo_recognizer().save(tmp_path / "model.h5")
    return tmp_path / "model.h5"


def same(one, other):
    ours, theirs = model_arrays(one), model_arrays(other)
    return ours.keys() == theirs.keys() and all(np.array_equal(ours[name], theirs[name]) for name in ours)


def test_a_saved_model_is_private_and_decides_exactly_as_before(tmp_path):
    recognizer, path = demo_recognizer(), tmp_path / "Zoë 100%.h5"
    for _ in recognizer.watch(scene(20)):
        pass
    recognizer.save(path)
    assert all(stat.S_IMODE(file.stat().st_mode) == 0o600 for file in tmp_path.iterdir())
    assert list(Recognizer.load(path).watch(scene(10))) == list(recognizer.watch(scene(10)))


def test_watching_stores_no_face(path):
    before, recognizer = model_arrays(Recognizer.load(path).model), Recognizer.load(path)
    crops = [face.crop for result in recognizer.watch(scene(40), autosave=True) for face in result.faces]
    after = model_arrays(Recognizer.load(path).model)
    assert Recognizer.load(path).info()["faces_seen"] > 0
    assert {name: array.shape for name, array in after.items() if "facts" not in name} == {
        name: array.shape for name, array in before.items() if "facts" not in name
    }
    assert np.array_equal(after["gallery/crops"], before["gallery/crops"])
    faces = recognizer.model.features(np.array(crops)) - recognizer.model.basis.space.mean
    stored = np.vstack(
        [array for array in after.values() if array.shape[-1] == faces.shape[1] and array.dtype.kind == "f"]
    )
    assert np.abs(unit(stored.astype(np.float32)) @ unit(faces).T).max() < 0.7


def test_a_watch_saves_as_it_runs(path, monkeypatch):
    monkeypatch.setattr(store, "SAVE_SECONDS", 0)
    recognizer = Recognizer.load(path)
    results = recognizer.watch(scene(), autosave=True)
    next(results)
    recognizer.rename("Eileen", "Commander")
    wait_until(lambda: "Commander" in Recognizer.load(path).people)
    assert "Commander" in names(next(results))
    results.close()


def test_forget_leaves_nothing_in_the_bytes(path):
    recognizer = Recognizer.load(path)
    recognizer.enroll("Grace Hopper", portrait("hopper"))
    recognizer.save()
    sample, template = recognizer.model.gallery.person("Grace Hopper").samples[0], recognizer.model.matcher.templates[1]
    traces = [b"Grace Hopper", sample[1000:1064], template.tobytes()[:64]]
    assert all(trace in path.read_bytes() for trace in traces)
    path.with_name(".model.h5.12345678.draft.h5").write_bytes(path.read_bytes())  # as a killed save leaves it
    cli.run("forget", path, "grace hopper")
    assert not any(trace in file.read_bytes() for trace in traces for file in path.parent.iterdir())


def test_a_later_save_undoes_no_edit(path):
    first, second = Recognizer.load(path), Recognizer.load(path)
    for _ in first.watch(scene(20)):
        pass
    second.enroll("Grace", portrait("hopper"))
    second.forget("Eileen")
    second.save()
    first.save(path)
    second.save()
    assert list(Recognizer.load(path).people) == ["Grace"]
    assert Recognizer.load(path).info()["faces_seen"] == first.info()["faces_seen"] > 0


def test_a_rebuild_elsewhere_outranks_what_a_watch_has_learned(path):
    recognizer = Recognizer.load(path)
    for result in recognizer.watch(scene(40), autosave=True):
        if result.frame == 20:
            cli.run("rebuild", path, "--features", "lighting")
            wait_until(lambda: recognizer.info()["features"] == "lighting")
    assert len(result.faces) == 2
    assert Recognizer.load(path).info()["features"] == "lighting"


def test_save_replaces_only_a_model_and_keeps_a_link(path, tmp_path):
    notes, link = tmp_path / "notes.txt", tmp_path / "link.h5"
    notes.write_text("my thesis")
    with pytest.raises(StreamfacesError, match="not a streamfaces model"):
        demo_recognizer().save(notes)
    link.symlink_to(path)
    cli.run("rename", link, "Eileen", "Commander")
    assert (notes.read_text(), link.is_symlink(), list(Recognizer.load(path).people)) == (
        "my thesis",
        True,
        ["Commander"],
    )


def test_a_full_disk_loses_nothing(path, tmp_path):
    before, photo = path.read_bytes(), portrait_file(tmp_path, "hopper")
    done = cli.run("enroll", path, "Grace", photo, status=1, preexec_fn=cli.file_size_limit(len(before) // 2))
    assert "model.h5 cannot be written" in done.stderr
    assert path.read_bytes() == before
    assert not list(tmp_path.glob("*draft*"))


@pytest.mark.parametrize(
    "change, named",
    [
        (None, "format version 99"),
        (lambda settings: settings["features"].update(name="wavelets"), "'wavelets'"),
        (lambda settings: settings["features"].update(version=2), "version 2 of the gabor features"),
        (lambda settings: settings.update(detector="retina"), "'retina'"),
        (lambda settings: settings.update(method="nmf"), "'nmf'"),
    ],
)
def test_a_file_from_a_newer_release_says_so_and_is_left_alone(path, change, named):
    recognizer = Recognizer.load(path)
    if change:
        edit_json(path, "settings", change)
    else:
        with h5py.File(path, "r+") as file:
            file.attrs["version"] = 99
    os.utime(path, (1, 1))
    content = path.read_bytes()
    recognizer.rename("Eileen", "Commander")
    for attempt in (lambda: Recognizer.load(path), recognizer.save):
        with pytest.raises(StreamfacesError, match=f"{named}.*Install a newer") as refusal:
            attempt()
        assert "damaged" not in str(refusal.value)
    assert path.read_bytes() == content


def test_a_bug_of_ours_is_not_called_damage(path, monkeypatch):
    monkeypatch.setattr(Metric, "embed", lambda *_: None.missing)
    with pytest.raises(AttributeError):
        Recognizer.load(path)


def test_the_file_names_no_module_or_class(tmp_path):
    path = tmp_path / "model.h5"
    Recognizer.load(Path(__file__).parents[1] / "fixtures" / "version-1" / "kpca.h5").save(path)
    assert not re.search(rb"streamfaces\.|Eigenspace|KernelSpace|Blend|Record", path.read_bytes())


@pytest.mark.parametrize(
    "crop", [np.zeros((224, 224, 3), np.uint8), np.zeros((112, 112), np.uint8), np.zeros((112, 112, 3)), "a.jpg"]
)
def test_what_is_no_crop_is_not_enrolled(path, crop):
    recognizer = Recognizer.load(path)
    with pytest.raises(StreamfacesError, match=r"\(112, 112, 3\).*cropped=True"):
        recognizer.enroll_crops("Grace", [crop])
    recognizer.save()
    assert Recognizer.load(path).people == {"Eileen": 1}


@pytest.mark.parametrize("flaw", ["sample", "name", "numbers", "settings"])
def test_no_save_writes_what_load_would_refuse(path, flaw):
    model, content = Recognizer.load(path).model, path.read_bytes()
    (person,), space = model.gallery, model.basis.space
    parts = {
        "sample": {"gallery": Gallery((replace(person, samples=(encoded(224),)),))},
        "name": {"gallery": Gallery((replace(person, name=""),))},
        "numbers": {"basis": replace(model.basis, space=replace(space, mean=space.mean * np.nan))},
        "settings": {"settings": replace(model.settings, method="magic")},
    }
    with pytest.raises(StreamfacesError, match="was not saved"):
        Recognizer(replace(model, **parts[flaw])).save(path)
    assert path.read_bytes() == content


@pytest.mark.parametrize("length", [0, 5000])
def test_a_file_that_was_cut_short_is_saved_anew_and_nothing_is_lost(path, length):
    recognizer, kept = Recognizer.load(path), path.with_name("model.h5.damaged")
    recognizer.enroll("Grace", portrait("hopper"))
    os.truncate(path, length)
    recognizer.save()
    assert list(Recognizer.load(path).people) == ["Eileen", "Grace"]
    assert (kept.stat().st_size if kept.exists() else 0) == length
    recognizer.forget("Eileen", save=True)
    assert not kept.exists()


@pytest.mark.parametrize("change", ["huge", "link", "shape", "missing", "nan"])
def test_a_model_that_was_tampered_with_is_refused(path, change):
    with h5py.File(path, "r+") as file:
        del file["basis/mean"]
        if change == "huge":
            file.create_dataset("basis/mean", (2**40,), "f4", chunks=(1024,))
        elif change == "link":
            file["basis/mean"] = h5py.ExternalLink(os.devnull, "/")
        elif change != "missing":
            file["basis/mean"] = np.zeros(7) if change == "shape" else np.full(4096, np.nan)
    with pytest.raises(StreamfacesError, match="damaged"):
        Recognizer.load(path)


def test_damage_anywhere_gives_a_message_or_the_same_model(tmp_path):
    recognizer, path = Recognizer.create(detector="cascade", features="pixels", components=2), tmp_path / "model.h5"
    recognizer.enroll("Eileen", portrait("collins"), portrait("collins")[:, ::-1])
    recognizer.save(path)
    content, random, refused = path.read_bytes(), np.random.default_rng(0), 0
    for place in [*random.integers(0, 9000, 300), *random.integers(0, len(content), 150)]:
        damaged = bytearray(content)
        damaged[place] ^= int(random.integers(1, 256))
        path.write_bytes(damaged[:place] if place % 10 == 0 else damaged)
        try:
            assert same(Recognizer.load(path).model, recognizer.model)
        except StreamfacesError as error:
            assert str(path) in str(error)
            refused += 1
    assert refused > 200


@pytest.mark.parametrize("removal", ["forget", "last sample"])
def test_no_picture_stays_in_a_basis_that_enrolment_taught(removal):
    both, alone = (Recognizer.create(detector="cascade", features="pixels") for _ in range(2))
    both.enroll("Grace", portrait("hopper"))
    for recognizer in (both, alone):
        recognizer.enroll("Eileen", portrait("collins"))
    if removal == "forget":
        both.forget("Grace")
    else:
        both.remove_sample("Grace", *both.model.gallery.person("Grace").samples)
    for name in ("basis/mean", "basis/components", "metric/mean"):
        assert np.array_equal(model_arrays(both.model)[name], model_arrays(alone.model)[name])


def with_sample(path, sample):
    with h5py.File(path, "r+") as file:
        del file["gallery/crops"], file["gallery/sizes"]
        file["gallery/crops"], file["gallery/sizes"] = np.frombuffer(sample, np.uint8), np.array([len(sample)])


def encoded(side, ending=".jpg", *options):
    return cv2.imencode(ending, cv2.resize(portrait("collins"), (side, side)), options)[1].tobytes()


@pytest.mark.parametrize("kind", ["empty", "text", "cut off", "small", "large", "png", "no tables"])
def test_a_sample_that_is_no_crop_is_refused(path, kind):
    sound = encoded(112)
    samples = {"empty": b"", "text": b"hello", "cut off": sound[:-900], "small": encoded(56), "large": encoded(224)}
    samples |= {"png": encoded(112, ".png"), "no tables": sound[:20] + sound[158:]}
    with_sample(path, samples[kind])
    with pytest.raises(StreamfacesError, match=r"model\.h5 is damaged"):
        Recognizer.load(path)


def test_every_sample_that_loads_can_be_decoded(path):
    sound, random = encoded(112), np.random.default_rng(0)
    start = sound.index(b"\xff\xda") + 14
    markers = [bytes([255, code]) for code in (0x01, 0xC0, 0xC4, 0xD0, 0xD8, 0xDA, 0xE1, 0xFF)]
    samples = [sound[:start] + junk + b"\xff\xd9" for junk in (b"", random.bytes(3000), *markers)]
    for sample in (encoded(112, ".jpg", cv2.IMWRITE_JPEG_QUALITY, 60), *samples):
        with_sample(path, sample)
        assert decode_crops(Recognizer.load(path).model.gallery.people[0].samples).shape == (1, 112, 112, 3)


@pytest.mark.parametrize("name, cause", [("sface", "its basis has rows of 4,096"), (7, "Expected `str`")])
def test_features_that_do_not_give_the_stored_width_are_refused(path, name, cause):
    edit_json(path, "settings", lambda settings: settings["features"].update(name=name))
    with pytest.raises(StreamfacesError, match=rf"damaged \({cause}"):
        Recognizer.load(path)


def test_info_ends_on_a_flipped_superblock_byte(path):
    content = bytearray(path.read_bytes())
    content[30] ^= 1
    path.write_bytes(content)
    assert "model.h5" in cli.run("info", path, status=1).stderr
