"""Telling a copy of an indexed file from the file under a new name."""

from contextlib import closing

import pytest

from streamfaces.history.catalogue import Catalogue, MediaFile, Outcome
from streamfaces.history.database import Database


@pytest.mark.parametrize("dataset", [None, "/images"])
def test_a_file_has_moved_only_once_the_first_is_gone(tmp_path, dataset):
    first, second = (MediaFile(tmp_path / name, False, dataset) for name in ("a.h5", "b.h5"))
    for file in (first, second):
        file.path.write_bytes(b"the same")
    with closing(Database(tmp_path / "history")) as database:
        Catalogue(database).take(first)
        database.run("UPDATE sources SET name = ?, position = NULL", first.name)  # as when it is done
        assert Catalogue(database).take(second) is Outcome.COPY
        first.path.unlink()
        assert Catalogue(database).take(second) is Outcome.MOVED
