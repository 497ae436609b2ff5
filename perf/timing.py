"""Timing whole processes, with the peak memory of each and all its children."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple
from unittest import mock

import psutil

MEMORY_POLL_SECONDS = 0.2


class Run(NamedTuple):
    seconds: float
    gigabytes: float
    output: str

    def __str__(self) -> str:
        memory = f", {self.gigabytes:.2f} GB" if self.seconds > 2 else ""  # A short run has too few samples.
        return f"{self.seconds:.2f} s{memory}"


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


@contextlib.contextmanager
def empty_cache() -> Iterator[None]:
    """Give compbench an empty feature cache, in this process and in any that it starts."""
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, COMPBENCH_CACHE=folder):
        yield


def python(*arguments: object, repeat: int = 1) -> Run:
    """The median of `repeat` runs."""
    return sorted(run_process([sys.executable, *map(str, arguments)]) for _ in range(repeat))[repeat // 2]


def command(*arguments: object, repeat: int = 1) -> Run:
    return python("-m", "compbench", *arguments, repeat=repeat)


def run_process(arguments: list[str]) -> Run:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(arguments, stdout=output, stderr=errors)
        while not _ends_within(process, MEMORY_POLL_SECONDS):
            with contextlib.suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
        elapsed = time.perf_counter() - start
        for file in (output, errors):
            file.seek(0)
        if process.returncode:
            raise subprocess.SubprocessError(f"{arguments} failed:\n{errors.read()[-2000:]}")
        return Run(elapsed, peak / 1e9, output.read())


def _ends_within(process: psutil.Popen, seconds: float) -> bool:
    deadline = time.perf_counter() + seconds
    while process.poll() is None and time.perf_counter() < deadline:
        time.sleep(0.005)
    return process.returncode is not None
