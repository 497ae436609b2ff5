"""The executor that `generate` and `run` share, with local processes."""

import os
import time
from concurrent.futures import as_completed

import pytest

from compbench import CompbenchError
from compbench.parallel.executor import Executor


def test_each_worker_sees_its_own_gpu_among_those_that_the_job_was_given(monkeypatch, tmp_path):
    def device_once_both_run():
        (tmp_path / str(os.getpid())).touch()
        while len(list(tmp_path.iterdir())) < 2:
            time.sleep(0.01)
        return os.environ["CUDA_VISIBLE_DEVICES"]

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6,7")
    with Executor(gpus=[0, 2]).start(long_tasks=True) as workers:
        tasks = [workers.submit(device_once_both_run) for _ in range(2)]
        assert sorted(workers.result(task) for task in as_completed(tasks, timeout=120)) == ["4", "7"]
    with pytest.raises(CompbenchError, match="no GPU 3"), Executor(gpus=[3]).start():
        pass


def test_a_crash_fails_one_task_and_its_worker_comes_back_on_the_same_gpu(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    with Executor(gpus=[1]).start() as workers:
        crash, after = workers.submit(os._exit, 1), workers.submit(os.getenv, "CUDA_VISIBLE_DEVICES")
        with pytest.raises(CompbenchError, match="crashed"):
            workers.result(crash)
        assert workers.result(after) == "1"


def test_workers_stop_on_a_machine_without_pgrep(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with Executor(1).start() as workers:
        pid = workers.result(workers.submit(os.getpid))
        workers.submit(time.sleep, 3600)
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
