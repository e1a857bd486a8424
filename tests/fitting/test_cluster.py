import socket
from contextlib import contextmanager

import cv2
import numpy as np
import psutil
import pytest

from streamfaces.errors import SourceError, StreamfacesError
from streamfaces.fitting import cluster
from streamfaces.model.storage.file import load_model
from tests.support.fitting import SMALL_ARGUMENTS, captured, fitted, paused_at_checkpoint, write_dataset

distributed = pytest.importorskip("distributed")


def test_a_local_cluster_stays_on_loopback_and_survives_a_killed_worker(tmp_path, faces):
    source, model = write_dataset(tmp_path / "faces.h5", np.tile(faces[:1200], (16, 1, 1))), tmp_path / "model.h5"
    process = paused_at_checkpoint(1, "fit", model, source, *SMALL_ARGUMENTS, "--memory", "4M", "--workers", 2)
    parent = psutil.Process(process.pid)
    children = parent.children(recursive=True)
    sockets = [connection for member in (parent, *children) for connection in member.net_connections()]
    max(children, key=lambda child: child.cpu_times().user).kill()
    _, errors = process.communicate(timeout=120)
    assert process.returncode == 0 and "Traceback" not in errors and "distributed" not in errors, errors
    assert {connection.laddr.ip for connection in sockets} == {"127.0.0.1"}
    result = load_model(model)
    assert result.basis.faces_seen == 19_200 and len(result.basis.unmixing) == 4
    assert captured(result, faces[:1200]) > 0.998


def test_joining_a_scheduler_for_several_passes_and_a_workers_error(tmp_path, faces):
    source = write_dataset(tmp_path / "faces.h5", faces[:1200], chunks=(64, 64, 64), fletcher32=True)
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp", "processes": False}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **local) as running:
        address = running.scheduler_address
        result = fitted(tmp_path / "a.h5", source, passes=3, cluster=cluster.dask_cluster(scheduler=address))
        assert result.basis.faces_seen == 1200 and captured(result, faces[:1200]) > 0.9999
        with source.open("r+b") as file:
            file.seek(4_000_000)
            file.write(b"damage")
        with pytest.raises(SourceError, match="rows 960 to 1023"):
            fitted(tmp_path / "b.h5", source, cluster=cluster.dask_cluster(scheduler=address))


def test_a_scheduler_that_does_not_answer(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(StreamfacesError, match="no Dask scheduler"), cluster.dask_cluster(scheduler=address):
            pass


def test_a_file_that_a_worker_lacks_is_an_error_and_the_fit_resumes(tmp_path, faces):
    (folder := tmp_path / "faces").mkdir()
    for number, face in enumerate(faces[:1200]):
        cv2.imwrite(str(folder / f"{number}.pgm"), face)
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp", "processes": False}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **local) as running:

        @contextmanager
        def workers_without(name):
            with cluster.dask_cluster(scheduler=running.scheduler_address) as runner:
                (folder / name).rename(tmp_path / name)
                try:
                    yield runner
                finally:
                    (tmp_path / name).rename(folder / name)

        with pytest.raises(SourceError, match=r"1100\.pgm: cannot be read.*Every worker"):
            fitted(tmp_path / "model.h5", folder, cluster=workers_without("1100.pgm"))
        assert not (tmp_path / "model.h5").exists()
        joined = cluster.dask_cluster(scheduler=running.scheduler_address)
        assert fitted(tmp_path / "model.h5", folder, cluster=joined, resume=True).basis.faces_seen == 1200
