"""Configuration files as people write and save them."""

import math
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamfaces.errors import ArgumentError
from streamfaces.service.config_file import TABLES, read_config
from streamfaces.system.urls import parse_url
from tests.support.service import toml

LEAST = 'model = "home.h5"\n[cameras.door]\nsource = "rtsp://me:hunter2@127.0.0.1/stream"\n'


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "home.toml"

    def read(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_config(path)

    read.folder = path.parent
    return read


def test_paths_follow_the_file_and_defaults_keep_faces_at_home(read):
    (read.folder / "clip.mp4").touch()
    config = read(
        LEAST + '[cameras.a]\nsource = "clip.mp4"\nrecord = "a.h5"\nkeep_size = "2GB"\n[cameras.b]\nsource = 0'
    )
    assert config.model == read.folder / "home.h5" and Path(config.cameras["a"].source) == read.folder / "clip.mp4"
    assert config.cameras["a"].recording_options == {"keep_size": 2 * 10**9} and config.cameras["b"].source == 0
    assert (config.server.host, config.history, config.mqtt, config.webhooks) == ("127.0.0.1", None, None, [])
    assert read(LEAST + '[history]\nkeep = "forever"').history.keep == math.inf
    assert read("wrong_names = 1\n" + LEAST).wrong_names == 0.01
    assert read("wrong_names = 0.00001\n" + LEAST).wrong_names == pytest.approx(1e-7)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_it_is_read_as_windows_editors_save_it(read, encoding):
    text = "\ufeff" * (encoding == "utf-16-be") + f"# Küche\n{LEAST}".replace("\n", "\r\n")
    assert read(text.encode(encoding)) == read(LEAST)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LEAST.replace("source", "sorce"), "cameras.door.sorce: no such key. Did you mean source?"),
        (LEAST.replace("cameras", "camera"), "camera: no such key. Did you mean cameras?"),
        (LEAST + "[MQTT]", "Did you mean mqtt?"),
        (LEAST + 'token = "hunter2"', "belongs under [server]"),
        (LEAST + "[server]\nport = 80000", "server.port: Expected a whole number <= 65535"),
        (LEAST + '[server]\nport = "hunter2"', "server.port: Expected a whole number"),
        (LEAST + '[server]\nkey = "key.pem"', "server.key: it goes with `certificate`"),
        (LEAST + '[server]\ntoken = "${NO_SUCH_VARIABLE}"', "variable NO_SUCH_VARIABLE is not set"),
        (LEAST + "[server]\ntoken = hunter2", "line 5"),
        (LEAST + "[history]\nkeep = 30", "history.keep: Expected a time with a unit"),
        (LEAST + "[mqtt]", "mqtt.url: this key is missing"),
        (LEAST + '[mqtt]\nurl = "me:hunter2@broker"', "mqtt, mqtts"),
        (LEAST + '[mqtt]\nurl = "mqtt://broker"\ntopic = "a/#"', "mqtt.topic"),
        (LEAST + '[webhooks]\nurl = "http://hub/hunter2"', "[[webhooks]], with two pairs"),
        (LEAST + '[[webhooks]]\nurl = "http://hub"\nevents = ["hunter2"]', "begin|end|online|offline"),
        (LEAST + "around_faces = true", "it goes with `record`"),
        (LEAST + 'record = "home.h5"', "that file is used already"),
        (LEAST.replace("rtsp://", "rtsp:/"), "cameras.door.source: Expected a camera number"),
        (LEAST.replace("home.h5", r"C:\Users\home.h5"), "single quotes"),
        (LEAST.replace("home.h5", r"C:\temp\new.h5"), "single quotes"),
        (LEAST.replace("home.h5", "nowhere/home.h5"), "model: Its folder does not exist"),
        (LEAST.replace("door", '"Küche"').encode("cp1252"), "Save the file as UTF-8"),
        ('model = "home.h5"\n[cameras]', "cameras: there is none"),
    ],
    ids=lambda value: value if "\n" not in str(value).replace("\\n", "\n") else "",
)
def test_a_mistake_is_named_and_no_secret(read, content, message):
    with pytest.raises(ArgumentError) as caught:
        read(content)
    assert message in str(caught.value) and "hunter2" not in str(caught.value)


def test_all_mistakes_are_told_at_once(read):
    with pytest.raises(ArgumentError, match=r"(?s)lern.*server.prot.*webhooks\[2\].url"):
        read(f'lern = false\n{LEAST}[server]\nprot = 1\n[[webhooks]]\nurl = "http://a"\n[[webhooks]]\nurl = "b"')


@given(st.text(st.characters(categories=["L", "N", "P", "S", "Zs"]), min_size=1))
def test_any_password_survives_the_environment(read, password):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SECRET", password)
        patch.setenv("PORT", "8000")
        config = read(LEAST.replace("hunter2", "${SECRET}") + '[server]\nport = "${PORT}"\ntoken = "$${A}${SECRET}"')
    assert parse_url(config.cameras["door"].source).credentials == ("me", password)
    assert (config.server.port, config.server.token) == (8000, "${A}" + password)


keys = st.sampled_from([key for table in TABLES.values() for key in table.__struct_fields__])
values = st.recursive(
    st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.text(st.characters(codec="utf-8", exclude_characters="\x7f")),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=4),
    max_leaves=4,
)


@settings(max_examples=60)
@given(st.sampled_from(["cameras", "server", "history", "mqtt", "webhooks", "model"]), values)
def test_any_table_is_read_or_refused_with_a_message(read, key, value):
    try:
        assert read(toml({"model": "home.h5", "cameras": {"a": {"source": 0}}, key: value})).cameras
    except ArgumentError as error:
        assert key in str(error)
