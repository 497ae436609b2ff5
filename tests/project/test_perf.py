"""The timing scripts still run. No time is checked."""

import os
import subprocess
import sys

import inputs
from helpers import ROOT


def test_every_case_runs_on_tiny_inputs(tmp_path):
    command = [sys.executable, ROOT / "perf/smoke.py", inputs.write_coco(tmp_path / "coco", 12), tmp_path / "work"]
    settings = os.environ | {"COMPBENCH_CACHE": str(tmp_path / "cache")}
    process = subprocess.run(command, env=settings, capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stderr[-3000:]
    for work in ("`generate coco`", "`generate core", "`score`", "`run core", "layers with `retrieval`", "`pretrain`"):
        assert work in process.stdout
