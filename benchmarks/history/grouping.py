"""How well `index` groups strangers, and how many earlier visits one enrolled photo names."""

import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from benchmarks.common import table
from benchmarks.measured import run
from benchmarks.protocols import People, lfw_split, signers
from streamfaces import Recognizer, StreamfacesError
from streamfaces.history import History

PHOTOS, SINGLES = 10, 800
NETWORKS = {"sface": "SFace", "none": "None"}


def pairs_among(labels: Iterable[object]) -> int:
    return sum(count * (count - 1) // 2 for count in Counter(labels).values())


def labelled_visits(model: Path, people: People) -> dict[int, str]:
    """Who each visit is. A news photo may have further faces at its edge, and is of the most central one."""
    owners = {str(path): name for name, paths in people.items() for path in paths}
    with History(model) as history:
        off_centre_first = sorted(history.visits(), key=lambda visit: -abs(visit.box[0] + visit.box[2] / 2 - 85))
    subjects = {visit.source if visit.ended == visit.began else visit.id: visit for visit in off_centre_first}
    return {visit.id: owners[visit.source] for visit in subjects.values()}


def grouped(model: Path, people: People, network: str) -> list[object]:
    """Indexes their files, and gives the figures of a row."""
    run("index", model, *(path for paths in people.values() for path in paths), "--network", network)
    truth = labelled_visits(model, people)
    with History(model) as history:
        groups = {visit.id: visit.group for visit in history.visits(among=truth)}
    right = pairs_among((truth[visit], group) for visit, group in groups.items())
    precision, recall = right / max(pairs_among(groups.values()), 1), right / pairs_among(truth.values())
    return [NETWORKS[network], len(truth), len(people), len(set(groups.values())), f"{precision:.3f}", f"{recall:.3f}"]


def named_afterwards(model: Path, people: People, photos: People) -> list[object]:
    """Each person is enrolled alone, from a photo that was not indexed, and then taken out of the model again."""
    truth, nobody = labelled_visits(model, people), model.read_bytes()
    enrolled, right, wrong = set(), 0, []
    for name, (photo,) in photos.items():
        recognizer = Recognizer.load(model)
        try:
            recognizer.enroll(name, photo)
        except StreamfacesError:  # the photo is too poor
            continue
        enrolled.add(name)
        recognizer.save()
        with History(model) as history:
            visits = list(history.visits(name=name, among=truth))
        right += sum(truth[visit.id] == name for visit in visits)
        wrong += [f"`{Path(visit.source).name}`" for visit in visits if truth[visit.id] != name]
        model.write_bytes(nobody)
    theirs = sum(name in enrolled for name in truth.values())
    return [len(enrolled), f"{right / theirs:.1%} of {theirs:,}", ", ".join(wrong) or "None"]


def report() -> str:
    split = lfw_split()
    singles = {name: photos[:1] for name, photos in list(split.strangers.items())[:SINGLES]}
    mix = {name: photos[:PHOTOS] for name, photos in split.enrolled.items()} | singles
    further = {name: photos[PHOTOS : PHOTOS + 1] for name, photos in split.enrolled.items() if len(photos) > PHOTOS}
    groups, named = [], []
    for network, title in NETWORKS.items():
        with tempfile.TemporaryDirectory() as folder:
            lfw, clips = Path(folder, "lfw.h5"), Path(folder, "signers.h5")
            groups += [["LFW", *grouped(lfw, mix, network)], ["Signers", *grouped(clips, signers(), network)]]
            named.append([title, *named_afterwards(lfw, mix, further)])
    return f"""## Groups of strangers

`index` gets {PHOTOS} LFW photos each of {len(split.enrolled)} people and one each of {len(singles)}, or the signers' \
clips. Nobody is enrolled. *Precision* is the share of pairs in one group that are one person. *Recall* is the share \
of one person's pairs that are in one group. The way of joining groups was chosen on these two sets.

{table(["Set", "Network", "Visits", "People", "Groups", "Precision", "Recall"], groups)}

Then LFW people are enrolled, each alone and from one further photo.

{table(["Network", "People", "Their earlier visits that got the name", "So did, filed under somebody else"], named)}"""


if __name__ == "__main__":
    print(report())
