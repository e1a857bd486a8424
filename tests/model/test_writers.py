"""Several writers of one model: nothing is lost, and nobody comes back."""

import errno
import itertools
import os
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from unittest.mock import patch

import h5py
import numpy as np
import pytest

from streamfaces import Recognizer, StreamfacesError
from streamfaces.demo import portrait, scene
from streamfaces.errors import StorageError
from streamfaces.faces.crops import encode_crop
from streamfaces.model import store
from streamfaces.model.edits import MAX_SAMPLES
from streamfaces.model.gallery import name_key
from tests.support import cli
from tests.support.faces import demo_recognizer, names
from tests.support.servers import wait_until

NAMES = ["Ada", "Bob", "Cy", "Di"]


def crop_of(number):
    return np.random.default_rng(number).integers(0, 256, (14, 14, 3), np.uint8).repeat(8, 0).repeat(8, 1)


def full_disk():
    return patch.object(os, "fsync", side_effect=OSError(errno.ENOSPC, "full"))


def samples_by_name(recognizer):
    return {person.name: set(person.samples) for person in recognizer.model.gallery}


@pytest.fixture
def path(tmp_path):
    """A small model in which Ada has sample 0 and Bob sample 1."""
    recognizer = Recognizer.create(detector="cascade", components=2, ica=0)
    for number, name in enumerate(NAMES[:2]):
        recognizer.enroll_crops(name, [crop_of(number)])
    recognizer.save(tmp_path / "model.h5")
    return tmp_path / "model.h5"


@contextmanager
def two_writers(path, order):
    """Both load the model now, and save it after the block, in this order."""
    writers = Recognizer.load(path), Recognizer.load(path)
    yield writers
    for place in order:
        writers[place].save()


either_order = pytest.mark.parametrize("order", [(0, 1), (1, 0)])


class Race:
    """Random edits by three writers, and what must hold afterwards. It knows samples only, and no ids."""

    def __init__(self, path, seed):
        self.path, self.dice, self.numbers = path, random.Random(seed), itertools.count(2)
        self.writers = [Recognizer.load(path) for _ in range(3)]
        self.enrolled = set(self.writers[0].model.gallery.samples())
        self.forgotten = [set() for _ in self.writers]  # by each writer, and not yet saved
        self.gone = set()  # forgotten and saved
        # Samples that some writer has seen as one person's, or under one name. Only those may ever be joined.
        self.groups = [{*person.samples, name_key(person.name)} for person in self.writers[0].model.gallery]

    def step(self):
        place = self.dice.randrange(3)
        action = self.dice.choice([self.enrol, self.enrol, self.rename, self.merge, self.forget, self.save, self.save])
        at_once = self.dice.random() < 0.3
        if self.dice.random() < 0.2 and (at_once or action == self.save):
            self.fail(place, action)
            return
        with suppress(StreamfacesError):  # as for a name that is unknown or taken
            action(place, at_once)
            if at_once or action == self.save:
                self.gone |= self.forgotten[place]
                assert not self.gone & set(Recognizer.load(self.path).model.gallery.samples())
        for person in self.writers[place].model.gallery:
            self.join({*person.samples, name_key(person.name)})

    def fail(self, place, action):
        writer, content = self.writers[place], self.path.read_bytes()
        writer.store.refresh()
        before = writer.model.gallery
        with full_disk(), suppress(StreamfacesError):
            action(place, True)
        assert writer.model.gallery == before and self.path.read_bytes() == content

    def enrol(self, place, save):
        crop = crop_of(next(self.numbers))
        self.writers[place].enroll_crops(self.dice.choice(NAMES), [crop], save=save)
        self.enrolled.add(encode_crop(crop))

    def rename(self, place, save):
        self.writers[place].rename(*self.dice.sample(NAMES, 2), save=save)

    def merge(self, place, save):
        self.writers[place].merge(*self.dice.sample(NAMES, 2), save=save)

    def forget(self, place, save):
        writer, name = self.writers[place], self.dice.choice(NAMES)
        if save:
            writer.store.refresh()
        samples = writer.model.gallery.person(name).samples
        writer.forget(name, save=save)
        self.forgotten[place] |= set(samples)

    def save(self, place, _):
        self.writers[place].save()

    def join(self, members):
        touched = [group for group in self.groups if group & members]
        self.groups = [group for group in self.groups if not group & members] + [members.union(*touched)]


@pytest.mark.parametrize("seed", range(25))
def test_racing_editors_lose_nothing_and_bring_nobody_back(path, seed):
    race = Race(path, seed)
    for _ in range(14):
        race.step()
    for writer in race.writers * 2:
        writer.save()
    gallery = Recognizer.load(path).model.gallery
    kept, forgotten = list(gallery.samples()), set().union(*race.forgotten)
    assert all(writer.model.gallery == gallery for writer in race.writers)
    assert len({name_key(person.name) for person in gallery}) == len(gallery)
    assert len(kept) == len(set(kept)) and not forgotten & set(kept)
    # A person who is forgotten goes whole, also with samples that the one who forgot them had not seen yet.
    with_the_forgotten = set().union(*(group for group in race.groups if group & forgotten))
    assert race.enrolled - with_the_forgotten <= set(kept)
    assert all(any(group >= set(person.samples) for group in race.groups) for person in gallery)


@either_order
def test_a_rename_brings_back_nobody_who_was_forgotten(path, order):
    with two_writers(path, order) as (one, other):
        one.rename("Ada", "Lovelace")
        other.forget("Ada")
    assert Recognizer.load(path).people == {"Bob": 1}
    assert encode_crop(crop_of(0)) not in path.read_bytes()


@either_order
def test_an_enrolment_follows_its_person_through_a_rename_and_a_merge(path, order):
    with two_writers(path, order) as (one, other):
        one.enroll_crops("Ada", [crop_of(2)])
        other.merge("Ada", "Bob")
        other.rename("Bob", "Robert")
    assert Recognizer.load(path).people == {"Robert": 3}


def test_an_enrolment_finds_its_person_after_a_rename_on_another_thread():
    recognizer = demo_recognizer()

    def pictures():
        recognizer.rename("Eileen", "Commander")
        yield portrait("collins")[:, ::-1]

    assert recognizer.enroll("Eileen", pictures()).name == "Commander"
    assert recognizer.people == {"Commander": 2}


@either_order
def test_two_enrolments_of_a_new_name_are_one_person(path, order):
    with two_writers(path, order) as writers:
        for number, writer in enumerate(writers, 2):
            writer.enroll_crops("Cy", [crop_of(number)])
    assert Recognizer.load(path).people == {"Ada": 1, "Bob": 1, "Cy": 2}


def test_two_renames_to_one_name_keep_two_people(path, caplog):
    with two_writers(path, (0, 1)) as (one, other):
        one.rename("Ada", "Cy")
        other.rename("Bob", "Cy")
    assert Recognizer.load(path).people == {"Cy": 1, "Cy (2)": 1}
    assert "Cy (2)" in caplog.text


def test_an_enrolment_after_a_forget_holds_only_its_own_samples(path):
    with two_writers(path, (0, 1)) as (one, other):
        one.forget("Ada")
        other.enroll_crops("Ada", [crop_of(2)])
    assert samples_by_name(Recognizer.load(path))["Ada"] == {encode_crop(crop_of(2))}


@either_order
def test_forgetting_an_entry_that_was_merged_away_takes_only_its_own_samples(path, order):
    with two_writers(path, order) as (one, other):
        one.merge("Ada", "Bob")
        other.forget("Ada")
    assert samples_by_name(Recognizer.load(path)) == {"Bob": {encode_crop(crop_of(1))}}


@pytest.mark.parametrize("way", ["enrol", "merge", "two writers"])
def test_past_the_limit_a_person_keeps_their_most_varied_samples(path, way):
    alike = [np.clip(crop_of(5).astype(int) + shift, 0, 255).astype(np.uint8) for shift in range(MAX_SAMPLES - 1)]
    varied = [crop_of(number) for number in range(6, 12)]
    with two_writers(path, (0, 1)) as (one, other):
        one.enroll_crops("Ada", alike)
        (other if way == "two writers" else one).enroll_crops("Cy" if way == "merge" else "Ada", varied)
        if way == "merge":
            one.merge("Cy", "Ada")
    samples = samples_by_name(Recognizer.load(path))["Ada"]
    assert len(samples) <= MAX_SAMPLES and samples >= {*map(encode_crop, [crop_of(0), *varied])}


def test_an_edit_that_cannot_be_saved_at_once_has_not_happened_and_others_wait(path):
    recognizer = Recognizer.load(path)
    recognizer.rename("Bob", "Robert")
    with full_disk():
        for attempt in (lambda: recognizer.forget("Ada", save=True), recognizer.save):
            with pytest.raises(StorageError, match="No space"):
                attempt()
    assert list(recognizer.people) == ["Ada", "Robert"]
    recognizer.save()
    assert list(Recognizer.load(path).people) == ["Ada", "Robert"]


def test_threads_that_edit_and_save_while_it_learns_lose_nothing(path):
    recognizer = Recognizer.load(path)

    def edit(number):
        recognizer.enroll_crops(f"new {number}", [crop_of(number)], save=number % 2 == 0)
        recognizer.rename(f"new {number}", str(number))

    with ThreadPoolExecutor(4) as pool:
        watching = pool.submit(lambda: list(recognizer.watch(scene(40), autosave=True)))
        list(pool.map(edit, range(2, 14)))
        watching.result()
    recognizer.save()
    assert set(Recognizer.load(path).people) == {"Ada", "Bob", *map(str, range(2, 14))}
    assert Recognizer.load(path).info()["faces_seen"]


def test_following_the_file_outlives_any_error_and_tells_of_it_each_time(path, monkeypatch, caplog):
    def forget_while_it_fails(name):
        caplog.clear()
        with monkeypatch.context() as broken:
            broken.setattr(store, "reconciled", lambda *_: 1 / 0)
            Recognizer.load(path).forget(name, save=True)
            wait_until(lambda: "Watching goes on" in caplog.text)
        wait_until(lambda: name not in recognizer.people)

    recognizer = Recognizer.load(path)
    with recognizer.stream():
        forget_while_it_fails("Ada")
        forget_while_it_fails("Bob")


@either_order
def test_two_first_enrolments_that_frame_faces_differently_both_work(data, tmp_path, order):
    with h5py.File(data / "yaleb.h5") as file:
        frontal = file["light_angle"][:] <= 12
        tight, labels = file["images"][:][frontal], file["labels"][:][frontal]
    own, strangers = tight[labels == labels[0]], tight[labels != labels[0]][::7]
    writers = [Recognizer.open(tmp_path / "new.h5") for _ in range(2)]
    writers[0].enroll("Ada", data / "london" / "001" / "neutral.jpg")
    writers[1].enroll("Bob", *own[:3])
    for place in order:
        writers[place].save()
    results = Recognizer.load(tmp_path / "new.h5").identify(data / "london" / "001" / "smiling.jpg", own[5], *strangers)
    said = [name for result in results for name in names(result)]
    assert said[:2] == ["Ada", "Bob"]
    # Under two framings every tight crop would pass for Bob. One of these strangers does look like him to the network.
    assert said[2:].count(None) >= len(strangers) - 1


def test_the_merge_command(path):
    person = Recognizer.load(path).model.gallery.person("Bob")
    assert "Bob, who now has 2 samples" in cli.run("merge", path, "ada", "bob").stderr
    assert [(other.id, other.name) for other in Recognizer.load(path).model.gallery] == [(person.id, "Bob")]
    assert "same entry" in cli.run("merge", path, "Bob", "BOB", status=1).stderr
    assert "Nobody is enrolled as 'Ada'" in cli.run("merge", path, "Bob", "Ada", status=1).stderr
