"""The defaults and limits that the manual quotes are those of the code."""

import re
from pathlib import Path
from pkgutil import resolve_name

import pytest

DOCS = Path(__file__).parents[1] / "docs"
MINUTE, DAY, PERCENT, KIB, MIB, GIB = 60, 86_400, 0.01, 2**10, 2**20, 2**30
# For each page: its words with # for the number, the constant, and the words' unit if that is not the constant's.
QUOTED = {
    "service": [
        ("127.0.0.1:#/>", "service.config:DEFAULT_PORT"),
        ("at most # s of learning", "model.store:SAVE_SECONDS"),
        ("drops #% of its frames", "service.camera:OVERLOADED", PERCENT),
    ],
    "history": [
        ("unseen for # minutes", "history.attendance:AWAY", MINUTE),
        ("kept for # days", "history.visit_log:DEFAULT_KEEP", DAY),
        ("A file over # MiB", "history.catalogue:READ_WHOLE", MIB),
        ("its size and # pieces", "history.catalogue:PIECES"),
        ("gives up after # s", "history.database:BUSY_SECONDS"),
        ("Up to # visits wait", "history.visit_log:MOST_WAITING"),
    ],
    "large-datasets": [
        ("#MB by default", "fitting.budget:DEFAULT_MEMORY", 10**6),
        ("gets up to # samples", "model.edits:MAX_SAMPLES"),
        ("shares # samples", "fitting.labels:SAMPLES_IN_ALL"),
        ("at least # each", "fitting.labels:FEWEST_SAMPLES"),
        ("more than # cropped pictures", "fitting.inputs:EACH_ALIGNED_UP_TO"),
    ],
    "replay": [
        ("from # s before a face", "recording.around_faces:BEFORE_FACES"),
        ("to # s after it", "recording.around_faces:AFTER_FACES"),
        ("quality, # by default", "recording.recorder:DEFAULT_QUALITY"),
        ("The default is # GB", "recording.rotation:DEFAULT_FLOOR", 10**9),
        ("to differ by #.", "recording.differences:TOLERANCE"),
    ],
    "reference": [
        ("Saves every # s", "model.store:SAVE_SECONDS"),
        ("up to # views", "live.enrolment.collector:SAMPLES_PER_CLIP"),
        ("their # most varied samples", "model.edits:MAX_SAMPLES"),
        ("up to # pixels a side", "faces.alignment:CROPPED_UP_TO"),
        ("It is #% by default", "model.matching.threshold:DEFAULT_WRONG_NAMES", PERCENT),
        ("must see # faces", "faces.features.classical:Pixels.least_faces"),
        ("A visit ends # s after", "live.visits.following:ABSENCE"),
        ("without a name for # s", "live.visits.following:STRANGER_AFTER"),
        ("a video at # frames a second", "sources.base:DEFAULT_FPS"),
    ],
    "service-reference": [
        ('`"127.0.0.1"`, `#`', "service.config:DEFAULT_PORT"),
        ('`wrong_names` | `"#%"`', "model.matching.threshold:DEFAULT_WRONG_NAMES", PERCENT),
        ("begins every # minutes", "service.config:DEFAULT_ROLL_TIME", MINUTE),
        ('At first `"#d"`', "history.visit_log:DEFAULT_KEEP", DAY),
        ("once, for # days", "server.login:LOGIN_SECONDS", DAY),
        ("After # wrong tokens", "server.login:GUESSES"),
        ("wrong tokens in # s", "server.login:GUESS_SECONDS"),
        ("at least # random characters", "server.access:SHORTEST_TOKEN"),
        ("The last # events", "service.events:KEPT_EVENTS"),
        ("or none in # s", "service.webhooks:TIMEOUT_SECONDS"),
    ],
    "sources": [
        ("falls # s behind", "sources.ffmpeg:LONGEST_LAG"),
        ("Opening waits up to # s", "sources.network:OPEN_SECONDS"),
        ("silent for # s", "sources.network:STALL_SECONDS"),
        ("`25`; the default is #", "sources.base:DEFAULT_FPS"),
        ("of over # MiB in Fortran order", "sources.datasets.numpy_file:BAND_BYTES", MIB),
        ("A picture | # million pixels", "limits:MAX_PICTURE_PIXELS", 10**6),
        ("million pixels, # GiB", "limits:MAX_PICTURE_BYTES", GIB),
        ("row | # million pixels", "limits:MAX_FRAME_PIXELS", 10**6),
        ("An MJPEG frame | # MiB", "limits:MAX_STREAM_FRAME_BYTES", MIB),
        ("# billion rows", "limits:MAX_DATASET_ROWS", 10**9),
        ("# million unwritten", "limits:MAX_UNWRITTEN_ROWS", 10**6),
        ("an archive's picture | # MiB", "limits:MAX_ROW_BYTES", MIB),
        ("chunk | # GiB", "limits:MAX_CHUNK_BYTES", GIB),
        ("Faces in a frame | #", "limits:MAX_FACES_PER_FRAME"),
        ("labels | #", "limits:MAX_PEOPLE"),
        ("Components | #", "limits:MAX_COMPONENTS"),
        ("network | # GiB", "limits:MAX_NETWORK_BYTES", GIB),
        ("# characters", "limits:MAX_NAME_LENGTH"),
        ("the page | # KiB", "limits:MAX_REQUEST_BYTES", KIB),
        ("photos | # at a time", "limits:MAX_UPLOADED_PHOTOS"),
        ("# MiB a request", "limits:MAX_UPLOAD_BYTES", MIB),
    ],
    "evaluate": [
        ("Kernel PCA | #", "model.matching.methods:LEAST_FACES"),
        ("at most # samples", "model.training:TRAINING_ROWS"),
        ("samples of # people", "model.training:TRAINING_PEOPLE"),
        ("up to # pictures", "evaluation.labelled:MAX_FACES"),
        ("up to # faces", "evaluation.classifiers:SVM_MAX_FACES"),
        ("faces of # people", "evaluation.classifiers:SVM_MAX_PEOPLE"),
        ("the first # people", "evaluation.model_trials:MOST_PEOPLE"),
        ("by #% of the test faces", "evaluation.recommendation:LEAST_GAIN", PERCENT),
    ],
    "privacy": [
        ("up to # pictures", "history.sighting:KEPT_VIEWS"),
        ("more than # faces", "model.forgetting:LARGE_FIT"),
    ],
    "formats": [
        ("`streamfaces-model`, `version` #.", "model.storage.file:VERSION"),
        ("`streamfaces-recording`, `version` #.", "recording.layout:VERSION"),
        ("`user_version` #;", "history.schema:VERSION"),
        ("along # directions", "history.search:BITS"),
    ],
}


def quoted_number(page, words):
    text = " ".join((DOCS / f"{page}.md").read_text("utf-8").split())
    before, after = map(re.escape, words.split("#"))
    (number,) = re.findall(rf"{before}(\d[\d,]*(?:\.\d+)?){after}", text)
    return float(number.replace(",", ""))


@pytest.mark.parametrize("page", QUOTED)
def test_a_page_quotes_the_constants_rightly(page):
    for words, constant, *unit in QUOTED[page]:
        quoted = quoted_number(page, words) * (unit[0] if unit else 1)
        assert quoted == pytest.approx(resolve_name(f"streamfaces.{constant}")), words


@pytest.mark.parametrize("kind, words", [("Gabor", "is # for Gabor features"), ("Pixels", "and # for pixels")])
def test_the_reference_quotes_the_default_size_of_a_basis(kind, words):
    features = resolve_name(f"streamfaces.faces.features.classical:{kind}")
    assert quoted_number("reference", words) == features.default_components(width=4096)
