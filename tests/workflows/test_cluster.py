"""A real Dask scheduler with two worker processes, on loopback."""

import os
import signal
import socket
import subprocess

import distributed
import pytest

import compbench
from helpers import COMMAND, build, contents, wait_until


@pytest.fixture
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=2, processes=True, **options) as local,
        distributed.Client(local) as client,
    ):
        yield client


def test_renders_are_byte_identical_to_a_local_runs(cluster, built, tmp_path):
    made = build("mujoco", tmp_path, scenes=40, workers=None, scheduler=cluster.scheduler.address)
    assert contents(made.folder) == contents(built("mujoco", scenes=40).folder)
    assert all(cluster.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.mark.parametrize("stage", [".*/scenes/*/[!.]*", ".*/draft/train/*/*"])
def test_a_worker_killed_halfway_changes_nothing(stage, cluster, built, source_inputs, tmp_path):
    victim = next(iter(cluster.run(os.getpid).values()))
    arguments = ["generate", "shapes3d", "--input", source_inputs["shapes3d"], "--scenes", "200", "--out", tmp_path]
    with subprocess.Popen([*COMMAND, *arguments, "--scheduler", cluster.scheduler.address]) as process:
        wait_until(lambda: any(tmp_path.glob(stage)))
        os.kill(victim, signal.SIGKILL)
        assert not (tmp_path / "shapes3d").exists()
    assert process.returncode == 0
    assert contents(tmp_path / "shapes3d") == contents(built("shapes3d", scenes=200, size=224).folder)


def test_a_scheduler_that_is_not_there_is_explained(tmp_path, monkeypatch):
    monkeypatch.setattr("compbench.parallel.cluster.CONNECT_SECONDS", 1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(compbench.CompbenchError, match="cannot reach a Dask scheduler"):
            compbench.generate("mujoco", tmp_path, scheduler=f"tcp://127.0.0.1:{closed.getsockname()[1]}")
