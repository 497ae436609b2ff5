import contextlib
import functools
import hashlib
import http.server
import os
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import compbench

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "compbench"]


def cli(*arguments, cwd=None, env=None, **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=os.environ | (env or {}), capture_output=True, text=True, **options)


def error_of(process):
    """The message of a command that failed as it should: briefly, and with no traceback."""
    assert process.returncode != 0
    assert "Traceback" not in process.stderr, process.stderr
    message = process.stderr[process.stderr.index("error: ") :]
    assert len(message.splitlines()) <= 2, message
    return message


def build(recipe, out, source=None, *, scenes=None, size=64, seed=None, licenses=None, workers=1, **options):
    loaded = compbench.load_recipe(recipe, scenes=scenes, size=size, seed=seed, licenses=licenses)
    return compbench.generate(loaded, out, input=source, workers=workers, **options)


def recipe_like(name, folder, lines):
    """A built-in recipe with more keys, as a file."""
    (path := Path(folder, "mine.toml")).write_text(f"{lines}\n{compbench.recipe_text(name)}")
    return path


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def check_out_with_crlf(folder):
    """Change the text files as Git on Windows does."""
    for path in folder.rglob("*"):
        if path.suffix in (".csv", ".json", ".md"):
            path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))


def scenes_of(dataset):
    """Each scene's metadata, split and first pair, by its name."""
    found = {}
    for split in ("train", "validation", "test"):
        pairs = dataset.pairs(split)
        pairs = pairs.select(pairs.cells == 0)
        for position, pair in enumerate(pairs):
            metadata = pairs.metadata(position)
            found[metadata["scene"]] = metadata | {"split": split, "pair": pair}
    return found


def predicted(dataset, predictor, method="method", seeds=(0,), folds=None, about=None):
    """`predictor(cells, held_out, rng)` gives a cell for each test pair; `held_out` is a tuple of cells."""
    submission = compbench.Submission(dataset, method, about)
    test = dataset.pairs("test")
    for name in folds or dataset.fold_cells:
        held_out = dataset.fold_cells[name]
        for seed in seeds:
            cells = predictor(test.cells, held_out, np.random.default_rng([*held_out, seed, *method.encode()]))
            submission.add(name, test.ids, *np.unravel_index(cells, dataset.grid.shape), seed=seed)
    return submission


def noisy(accuracy):
    return lambda cells, _, rng: np.where(rng.random(len(cells)) < accuracy, cells, rng.integers(9, size=len(cells)))


def train_briefly(monkeypatch, steps):
    monkeypatch.setattr("compbench.baselines.readouts.training.TrainingSettings.steps", lambda *_: steps)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


def sample(name):
    """Real data is not in the repository. COMPBENCH_SAMPLES names a folder of it."""
    path = Path(os.environ.get("COMPBENCH_SAMPLES", "")) / name
    if not path.exists():
        pytest.skip(f"COMPBENCH_SAMPLES does not name a folder with the real {name}")
    return path


@contextlib.contextmanager
def serving(folder, failures=()):
    """Give the address of a server on loopback, and the list of paths that it is asked for.

    Each request takes the first status from the list `failures`, while it has any, and gets an HTML page with it.
    """
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            return self.send_error(failures.pop(0)) if failures else super().do_GET()

        def log_request(self, *_):
            requests.append(self.path)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


def code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.DOTALL | re.MULTILINE)


def run_example(folder, *command):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    settings = {"PATH": path, "HF_DATASETS_CACHE": str(folder / "cache")}
    process = subprocess.run(
        command, cwd=folder, env=os.environ | settings, capture_output=True, text=True, check=False
    )
    assert process.returncode == 0, process.stderr[-2000:]
    return process.stdout
