"""Time each command and Python entry point beside its baseline, and print a Markdown table.

Usage: python perf/run.py [--coco FOLDER] [--data FOLDER] [--work FOLDER] [--warm-cache] [CASE ...]
"""

import argparse
import contextlib
import itertools
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from timing import Run, command, empty_cache, python

import compbench
import inputs

HERE = Path(__file__).parent
FRAMES_PER_SCENE = {
    "mujoco": 7,
    "mujoco-pixel": 1,
    "mujoco-material": 10,
    "mujoco-objects": 17,
    "mujoco-sparse": 7,
    "mujoco-random": 7,
}

Row = tuple[str, object, object, float | None]
"""The work, our figure, the baseline's, and how many times as fast ours is."""


@dataclass
class Settings:
    """How much work the cases do. The smoke test makes all of it tiny."""

    encoder: str = "facebook/dinov2-small"
    small: int = 20
    medium: int = 60
    large: int = 1000
    rendered_frames: int = 1400
    submissions: int = 200
    pretraining_steps: int = 50
    repeats: int = 5
    input_scale: float = 1.0
    suite: str = "core"
    suite_scenes: int | None = None
    plain_suite_scenes: tuple[int, int] = 2, 8


SETTINGS = Settings()


class Cases:
    def __init__(self, work: Path, coco: Path | None, data: Path | None = None, warm_cache: bool = False) -> None:
        self._work, self._scratch, self._data = work, work / "scratch", data or work / "data"
        self._coco, self._warm_cache = coco, warm_cache

    def generate_core(self) -> Iterator[Row]:
        """The plain script would take most of an hour, so its time is extrapolated from two short runs."""
        suite = SETTINGS.suite
        ours = self._generate_suite(suite, self._fresh())
        scenes = sum(compbench.open_dataset(next(self._scratch.glob("[!.]*"))).manifest.scenes.values())
        runs = {n: python(HERE / "plain_furniture.py", suite, n, self._fresh()) for n in SETTINGS.plain_suite_scenes}
        yield _compared(f"`generate {suite}`, against an extrapolation", ours, _extrapolated(runs, scenes))

    def run_core(self) -> Iterator[Row]:
        """With --warm-cache, core's features are in your cache already, and their encoding is extrapolated."""
        suite = SETTINGS.suite
        with empty_cache():
            lite, lite_parts = self._measure("run", "core-lite")
        with contextlib.nullcontext() if self._warm_cache else empty_cache():
            ours, parts = self._measure("run", suite)
            _, plain = self._measure("plain", suite)
        work, other = f"`run {suite}` in {parts['precision']}", ours.seconds - parts["encoding"]
        if self._warm_cache:
            encoding = lite_parts["encoding"] * parts["images"] / lite_parts["images"]
            ours = Run(other + encoding, max(ours.gigabytes, lite.gigabytes), "")
            work += ", its encoding extrapolated from `core-lite`"
        baseline = f"{plain['encoding']:.0f} s encoding, {plain['training']:.0f} s training"
        yield f"{work}, against an extrapolation", ours, baseline, sum(plain.values()) / ours.seconds
        yield "the same, outside encoding", f"{other:.2f} s, {other / ours.seconds:.0%}", "", None
        yield _compared(f"`run core-lite`, against `run {suite}`", lite, ours)

    def layers(self) -> Iterator[Row]:
        _, times = self._measure("layers", "core-lite")
        depth = times.pop("depth")
        for readout, (ours, plain) in times.items():
            yield _timed(f"all {depth} layers with `{readout}`, against separate runs, extrapolated", ours, plain)

    def depth(self) -> Iterator[Row]:
        _, times = self._measure("depth", "core-lite")
        depth = times["depth"]
        yield _timed(f"encoding up to layer {depth // 2}, against all {depth}", times["middle"], times["last"])

    def resident(self) -> Iterator[Row]:
        """This is meant for a GPU. On a CPU, compbench leaves the tokens to the system's file cache."""
        _, times = self._measure("resident", "core-lite")
        work = f"training with the tokens kept on {times['device']}, against reading each batch again"
        yield _timed(work, times["resident"], times["reread"])

    def mujoco(self) -> Iterator[Row]:
        yield from self._generation("mujoco")

    def recipes(self) -> Iterator[Row]:
        """Each beside the recipe that it varies. A segmentation is not counted as a frame."""
        ant = self._input("ant", inputs.write_ant) / "ant.toml"
        costs = {}
        for name, frames in {**FRAMES_PER_SCENE, ant: 7}.items():
            scenes = min(SETTINGS.rendered_frames // frames, SETTINGS.large // 2)
            run = command("generate", name, "--scenes", scenes, "--out", self._fresh())
            costs[name] = 1e3 * run.seconds / (scenes * frames)
            work = f"`generate {Path(name).stem}`, {scenes:,} scenes, for each frame"
            yield work, f"{costs[name]:.1f} ms", f"{costs['mujoco']:.1f} ms", costs["mujoco"] / costs[name]

    def grids(self) -> Iterator[Row]:
        path = self._shapes3d()
        wide, usual = (
            command("generate", name, "--input", path, "--scenes", SETTINGS.large, "--out", self._fresh())
            for name in ("shapes3d-3x5", "shapes3d")
        )
        yield _compared("`generate shapes3d-3x5`, against `shapes3d`", wide, usual)

    def coco(self) -> Iterator[Row]:
        folder = self._input("coco", lambda out: inputs.write_coco(out, self._real_coco(), 2 * SETTINGS.large))
        yield from self._generation("coco", folder)

    def shapes3d(self) -> Iterator[Row]:
        yield from self._generation("shapes3d", self._shapes3d())

    def train2017(self) -> Iterator[Row]:
        folder = self._input(
            "train2017", lambda out: inputs.write_train2017(out, self._real_coco(), SETTINGS.input_scale)
        )
        path = folder / "annotations/instances_train2017.json"
        ours = command("generate", "coco", "--input", path, "--scenes", 3, "--out", self._fresh())
        plain = python("-c", f"from pycocotools.coco import COCO; COCO({str(path)!r})")
        yield _compared(
            f"`generate coco`, 3 scenes from {path.stat().st_size / 1e6:.0f} MB of annotations", ours, plain
        )

    def tenfold(self) -> Iterator[Row]:
        for scenes in (SETTINGS.large, 10 * SETTINGS.large):
            ours = command("generate", "--scenes", scenes, "--out", self._fresh())
            yield f"`generate mujoco`, {scenes:,} scenes", ours, "", None

    def score(self) -> Iterator[Row]:
        for scenes, seeds in ((SETTINGS.small, 1), (SETTINGS.large, 10)):
            data, path = self._dataset(scenes), self._submissions(scenes, 3, seeds) / "0.json"
            plain, size = python(HERE / "plain_score.py", path, data), f"{9 * seeds} fits × {27 * scenes // 10:,} pairs"
            yield _compared(f"`score`, {size}", command("score", path, "--data", data, repeat=SETTINGS.repeats), plain)
            call = f"import compbench; compbench.score({str(path)!r}, {str(data)!r})"
            yield _compared(f"`compbench.score`, {size}", python("-c", call, repeat=SETTINGS.repeats), plain)

    def leaderboard(self) -> Iterator[Row]:
        for count in (3, SETTINGS.submissions):
            folder, data = self._submissions(SETTINGS.large, count, 10), self._dataset(SETTINGS.large)
            parse = (
                f"import json, pathlib\nfor p in pathlib.Path({str(folder)!r}).iterdir(): json.loads(p.read_bytes())"
            )
            plain = python("-c", parse)
            ours = command("leaderboard", folder, "--data", data, "--out", self._fresh())
            yield _compared(f"`leaderboard`, {count} submissions", ours, plain)
            call = f"import compbench; compbench.rank({str(folder)!r}, {str(data)!r})"
            yield _compared(f"`compbench.rank`, {count} submissions", python("-c", call), plain)

    def loader(self) -> Iterator[Row]:
        for scenes, storage in (
            (SETTINGS.small, "webdataset"),
            (SETTINGS.large, "webdataset"),
            (SETTINGS.large, "parquet"),
        ):
            yield _in_process(f"reading a fold, {scenes:,} scenes, {storage}", "loader", self._dataset(scenes, storage))

    def others(self) -> Iterator[Row]:
        yield "`--help`", command("--help", repeat=SETTINGS.repeats), "", None
        yield "`demo`", command("demo", "--out", self._fresh()), "", None
        for scenes in (SETTINGS.small, SETTINGS.large):
            yield f"`verify`, {scenes:,} scenes", command("verify", self._dataset(scenes)), "", None

    def run(self) -> Iterator[Row]:
        yield _in_process(
            f"encoding {9 * SETTINGS.small} images with DINOv2-small", "encoding", self._dataset(SETTINGS.small)
        )
        yield _in_process("training 27 `so-opf` fits", "fits", self._dataset(SETTINGS.small))
        ours = command(
            "run", self._dataset(SETTINGS.small), "--encoder", SETTINGS.encoder, "--out", self._fresh() / "run.json"
        )
        yield f"`run`, {SETTINGS.small} scenes, features cached", ours, "", None

    def companions(self) -> Iterator[Row]:
        small = self._dataset(SETTINGS.small)
        yield _in_process("9 `retrieval` fits", "retrieval", small)
        yield _in_process("50 steps of training slots", "slots", small)
        steps = SETTINGS.pretraining_steps
        on_small = small, "--encoder", SETTINGS.encoder
        for name, arguments in {
            f"`diagnose`, {SETTINGS.small} scenes": ("diagnose", *on_small, "--out", self._scratch / "page.html"),
            "`slots`, 1 seed": ("slots", *on_small, "--seeds", 1),
            f"`pretrain`, {steps} steps": ("pretrain", small, "--steps", steps, "--out", self._fresh() / "encoder"),
        }.items():
            yield name, command(*arguments), "", None

    def _generation(self, source: str, path: Path | None = None) -> Iterator[Row]:
        """The baseline's time for the large run is extrapolated from two shorter ones: it would take minutes."""
        sizes = SETTINGS.small, SETTINGS.medium
        plain = {n: python(HERE / "plain_generate.py", source, n, self._fresh(), path or "") for n in sizes}
        plain[SETTINGS.large] = _extrapolated(plain, SETTINGS.large)
        options = ["--licenses", "all", *(["--input", path] if path else [])]
        for scenes in (SETTINGS.small, SETTINGS.large):
            ours = command("generate", source, "--scenes", scenes, "--out", self._fresh(), *options)
            assert f": {scenes:,} scenes" in ours.output, ours.output
            yield _compared(f"`generate {source}`, {scenes:,} scenes", ours, plain[scenes])
        recipe = f"compbench.load_recipe({source!r}, scenes={SETTINGS.small}, licenses='all')"
        call = f"import compbench; compbench.generate({recipe}, {str(self._fresh())!r}, input={path and str(path)!r})"
        yield _compared(
            f"`compbench.generate`, `{source}`, {SETTINGS.small} scenes", python("-c", call), plain[SETTINGS.small]
        )

    def _generate_suite(self, suite: str, out: Path) -> Run:
        scenes = ("--scenes", SETTINGS.suite_scenes) if SETTINGS.suite_scenes else ()
        return command("generate", suite, "--out", out, *scenes)

    def _measure(self, measurement: str, suite: str) -> tuple[Run, dict]:
        """Run one function of suite_runs.py, after generating the suite if it is missing."""
        if not all((self._data / name).exists() for name in compbench.load_suite(suite).datasets):
            self._generate_suite(suite, self._data)
        run = python(HERE / "suite_runs.py", measurement, suite, self._data, SETTINGS.encoder)
        return run, json.loads(run.output)

    def _real_coco(self) -> Path:
        if self._coco is None:
            raise SystemExit("This case needs --coco.")
        return self._coco

    def _shapes3d(self) -> Path:
        return self._input("3dshapes.h5", lambda out: inputs.write_shapes3d(out, SETTINGS.input_scale))

    def _fresh(self) -> Path:
        shutil.rmtree(self._scratch, ignore_errors=True)
        return self._scratch

    def _input(self, name: str, write: Callable[[Path], object]) -> Path:
        if not (path := self._work / name).exists():
            self._fresh().mkdir(parents=True)
            write(self._scratch / name)
            (self._scratch / name).rename(path)
        return path

    def _dataset(self, scenes: int, storage: str = "webdataset") -> Path:
        options = "--scenes", scenes, "--format", storage
        return self._input(f"{storage}-{scenes}", lambda out: command("generate", *options, "--out", out)) / "mujoco"

    def _submissions(self, scenes: int, count: int, seeds: int) -> Path:
        data = self._dataset(scenes)
        return self._input(
            f"submissions-{scenes}-{count}", lambda out: inputs.write_submissions(out, data, count, seeds)
        )


def _compared(work: str, ours: Run, plain: Run) -> Row:
    return work, ours, plain, plain.seconds / ours.seconds


def _timed(work: str, ours: float, plain: float) -> Row:
    return work, f"{ours:.2f} s", f"{plain:.2f} s", plain / ours


def _extrapolated(runs: dict[int, Run], scenes: int) -> Run:
    """Extend the line through two runs, given by their numbers of scenes."""
    (few, short), (more, long) = runs.items()
    return long._replace(seconds=long.seconds + (long.seconds - short.seconds) * (scenes - more) / (more - few))


def _in_process(work: str, comparison: str, dataset: Path) -> Row:
    ours, plain = map(float, python(HERE / "in_process.py", comparison, dataset, SETTINGS.encoder).output.split())
    return _timed(work, ours, plain)


CASE_NAMES = [name.replace("_", "-") for name in vars(Cases) if not name.startswith("_")]


def print_table(cases: Cases, names: list[str]) -> None:
    rows = [getattr(cases, name.replace("-", "_"))() for name in names or CASE_NAMES]
    print("| work | compbench | baseline | times as fast |\n|---|--:|--:|--:|")
    for work, ours, plain, ratio in itertools.chain(*rows):
        print(f"| {work} | {ours} | {plain} | {f'{ratio:.2f}' if ratio else ''} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"by default all of: {', '.join(CASE_NAMES)}")
    parser.add_argument("--coco", type=Path, help="a folder with val2017/ and annotations/, or a part of them")
    parser.add_argument("--data", type=Path, help="a folder with core and core-lite; what it lacks is generated")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "compbench-perf"), help="takes 10 GB")
    parser.add_argument("--warm-cache", action="store_true", help="shorten run-core with the features in your cache")
    arguments = parser.parse_args()
    if unknown := sorted(set(arguments.cases) - set(CASE_NAMES)):
        parser.error(f"there is no case {unknown[0]}")
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # As the command line does.
    print_table(Cases(arguments.work.absolute(), arguments.coco, arguments.data, arguments.warm_cache), arguments.cases)
