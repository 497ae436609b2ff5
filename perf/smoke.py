"""Run every case on tiny inputs, to show that none is broken. The times mean nothing.

Usage: python perf/smoke.py COCO_FOLDER WORK_FOLDER [CASE ...]
"""

import contextlib
import io
import os
import runpy
import sys
from pathlib import Path
from unittest import mock

import run
import timing
import transformers

from compbench.baselines.companions.slot_contrast import training as slot_training
from compbench.baselines.readouts import training
from compbench.cli import app

as_a_process = timing.run_process


def run_here(arguments: list[str]) -> timing.Run:
    """Run compbench in this process, as importing it and torch for each command would take minutes in all."""
    if Path(arguments[1]).name.startswith("plain_"):
        return as_a_process(arguments)
    with contextlib.redirect_stdout(io.StringIO()) as output:
        elapsed = timing.seconds(lambda: execute(*arguments[1:]))
    return timing.Run(elapsed, 0.0, output.getvalue())


def execute(first: str, *rest: str) -> None:
    if first == "-c":
        exec(rest[0], {})
    elif first == "-m":
        # The demo has no tiny form, and other tests run it.
        app([*rest[1:], *(["--help"] if rest[1] == "demo" else [])], standalone_mode=False)
    else:
        with mock.patch("sys.argv", [first, *rest]):
            runpy.run_path(first, run_name="__main__")


if __name__ == "__main__":
    coco, work, *names = sys.argv[1:]
    encoder = f"{work}/encoder"
    config = transformers.Dinov2Config(hidden_size=16, num_hidden_layers=2, num_attention_heads=1, patch_size=56)
    transformers.set_seed(0)
    transformers.Dinov2Model(config).save_pretrained(encoder)
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"  # Starting workers is most of the cost of a tiny dataset.
    timing.run_process = run_here
    mock.patch.object(training.TrainingSettings, "steps", return_value=2).start()
    mock.patch.object(slot_training, "STEPS", 2).start()
    run.SETTINGS = run.Settings(
        encoder=encoder,
        small=5,
        medium=6,
        large=8,
        rendered_frames=70,
        submissions=4,
        pretraining_steps=2,
        repeats=1,
        input_scale=0.002,
        suite="core-lite",
        suite_scenes=4,
        plain_suite_scenes=(1, 2),
    )
    run.print_table(run.Cases(Path(work).absolute(), Path(coco)), names)
