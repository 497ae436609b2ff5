"""Time each command and Python entry point beside its baseline, and print a Markdown table.

Usage: python perf/run.py --coco FOLDER [--work FOLDER] [CASE ...]
"""

import argparse
import itertools
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from timing import Run, command, python

import inputs

HERE = Path(__file__).parent
SMALL, MEDIUM, LARGE = 20, 60, 1000
ENCODER = "facebook/dinov2-small"
RENDERED_FRAMES = 1400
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


class Cases:
    def __init__(self, work: Path, coco: Path) -> None:
        self._work, self._coco, self._scratch = work, coco, work / "scratch"

    def mujoco(self) -> Iterator[Row]:
        yield from self._generation("mujoco")

    def recipes(self) -> Iterator[Row]:
        """Each beside the recipe that it varies. A segmentation is not counted as a frame."""
        ant = self._input("ant", inputs.write_ant) / "ant.toml"
        costs = {}
        for name, frames in {**FRAMES_PER_SCENE, ant: 7}.items():
            scenes = min(RENDERED_FRAMES // frames, LARGE // 2)
            run = command("generate", name, "--scenes", scenes, "--out", self._fresh())
            costs[name] = 1e3 * run.seconds / (scenes * frames)
            work = f"`generate {Path(name).stem}`, {scenes:,} scenes, for each frame"
            yield work, f"{costs[name]:.1f} ms", f"{costs['mujoco']:.1f} ms", costs["mujoco"] / costs[name]

    def grids(self) -> Iterator[Row]:
        path = self._input("3dshapes.h5", inputs.write_shapes3d)
        wide, usual = (
            command("generate", name, "--input", path, "--out", self._fresh()) for name in ("shapes3d-3x5", "shapes3d")
        )
        yield _compared("`generate shapes3d-3x5`, against `shapes3d`", wide, usual)

    def coco(self) -> Iterator[Row]:
        yield from self._generation("coco", self._input("coco", lambda out: inputs.write_coco(out, self._coco)))

    def shapes3d(self) -> Iterator[Row]:
        yield from self._generation("shapes3d", self._input("3dshapes.h5", inputs.write_shapes3d))

    def train2017(self) -> Iterator[Row]:
        folder = self._input("train2017", lambda out: inputs.write_train2017(out, self._coco))
        path = folder / "annotations/instances_train2017.json"
        ours = command("generate", "coco", "--input", path, "--scenes", 3, "--out", self._fresh())
        plain = python("-c", f"from pycocotools.coco import COCO; COCO({str(path)!r})")
        yield _compared(
            f"`generate coco`, 3 scenes from {path.stat().st_size / 1e6:.0f} MB of annotations", ours, plain
        )

    def tenfold(self) -> Iterator[Row]:
        for scenes in (LARGE, 10 * LARGE):
            ours = command("generate", "--scenes", scenes, "--out", self._fresh())
            yield f"`generate mujoco`, {scenes:,} scenes", ours, "", None

    def score(self) -> Iterator[Row]:
        for scenes, seeds in ((SMALL, 1), (LARGE, 10)):
            data, path = self._dataset(scenes), self._submissions(scenes, 3, seeds) / "0.json"
            plain, size = python(HERE / "plain_score.py", path, data), f"{9 * seeds} fits × {27 * scenes // 10:,} pairs"
            yield _compared(f"`score`, {size}", command("score", path, "--data", data, repeat=5), plain)
            call = f"import compbench; compbench.score({str(path)!r}, {str(data)!r})"
            yield _compared(f"`compbench.score`, {size}", python("-c", call, repeat=5), plain)

    def leaderboard(self) -> Iterator[Row]:
        for count in (3, 200):
            folder, data = self._submissions(LARGE, count, 10), self._dataset(LARGE)
            parse = (
                f"import json, pathlib\nfor p in pathlib.Path({str(folder)!r}).iterdir(): json.loads(p.read_bytes())"
            )
            plain = python("-c", parse)
            ours = command("leaderboard", folder, "--data", data, "--out", self._fresh())
            yield _compared(f"`leaderboard`, {count} submissions", ours, plain)
            call = f"import compbench; compbench.rank({str(folder)!r}, {str(data)!r})"
            yield _compared(f"`compbench.rank`, {count} submissions", python("-c", call), plain)

    def loader(self) -> Iterator[Row]:
        for scenes, storage in ((SMALL, "webdataset"), (LARGE, "webdataset"), (LARGE, "parquet")):
            yield _in_process(f"reading a fold, {scenes:,} scenes, {storage}", "loader", self._dataset(scenes, storage))

    def others(self) -> Iterator[Row]:
        yield "`--help`", command("--help", repeat=9), "", None
        yield "`demo`", command("demo", "--out", self._fresh()), "", None
        for scenes in (SMALL, LARGE):
            yield f"`verify`, {scenes:,} scenes", command("verify", self._dataset(scenes)), "", None

    def run(self) -> Iterator[Row]:
        yield _in_process(f"encoding {10 * SMALL} images with DINOv2-small", "encoding", self._dataset(SMALL))
        yield _in_process("training 27 `so-opf` fits", "fits", self._dataset(SMALL))
        ours = command("run", self._dataset(SMALL), "--encoder", ENCODER, "--out", self._fresh() / "run.json")
        yield f"`run`, {SMALL} scenes, features cached", ours, "", None

    def companions(self) -> Iterator[Row]:
        small = self._dataset(SMALL)
        yield _in_process("9 `retrieval` fits", "retrieval", small)
        yield _in_process("50 steps of training slots", "slots", small)
        on_small = small, "--encoder", ENCODER
        for name, arguments in {
            f"`diagnose`, {SMALL} scenes": ("diagnose", *on_small, "--out", self._scratch / "page.html"),
            "`slots`, 1 seed": ("slots", *on_small, "--seeds", 1),
            "`pretrain`, 50 steps": ("pretrain", small, "--steps", 50, "--out", self._fresh() / "encoder"),
        }.items():
            yield name, command(*arguments), "", None

    def _generation(self, source: str, path: Path | None = None) -> Iterator[Row]:
        """The baseline's time for the large run is extrapolated from two shorter ones: it would take minutes."""
        plain = {n: python(HERE / "plain_generate.py", source, n, self._fresh(), path or "") for n in (SMALL, MEDIUM)}
        slope = (plain[MEDIUM].seconds - plain[SMALL].seconds) / (MEDIUM - SMALL)
        plain[LARGE] = plain[MEDIUM]._replace(seconds=plain[MEDIUM].seconds + slope * (LARGE - MEDIUM))
        options = ["--licenses", "all", *(["--input", path] if path else [])]
        for scenes in (SMALL, LARGE):
            ours = command("generate", source, "--scenes", scenes, "--out", self._fresh(), *options)
            assert f": {scenes:,} scenes" in ours.output, ours.output
            yield _compared(f"`generate {source}`, {scenes:,} scenes", ours, plain[scenes])
        recipe = f"compbench.load_recipe({source!r}, scenes={SMALL}, licenses='all')"
        call = f"import compbench; compbench.generate({recipe}, {str(self._fresh())!r}, input={path and str(path)!r})"
        yield _compared(f"`compbench.generate`, `{source}`, {SMALL} scenes", python("-c", call), plain[SMALL])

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


def _in_process(work: str, comparison: str, dataset: Path) -> Row:
    ours, plain = map(float, python(HERE / "in_process.py", comparison, dataset).output.split())
    return work, f"{ours:.2f} s", f"{plain:.2f} s", plain / ours


if __name__ == "__main__":
    names = [name for name in vars(Cases) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"by default all of: {', '.join(names)}")
    parser.add_argument("--coco", type=Path, required=True, help="a folder with val2017/ and annotations/, or a part")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "compbench-perf"), help="takes 9 GB")
    arguments = parser.parse_args()
    cases = Cases(arguments.work.absolute(), arguments.coco)
    print("| work | compbench | baseline | times as fast |\n|---|--:|--:|--:|")
    for work, ours, plain, ratio in itertools.chain(*(getattr(cases, name)() for name in arguments.cases or names)):
        print(f"| {work} | {ours} | {plain} | {f'{ratio:.2f}' if ratio else ''} |", flush=True)
