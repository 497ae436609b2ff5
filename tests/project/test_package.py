"""The wheel that users install."""

import re
import shutil
import subprocess
import sys
import tomllib
import zipfile

from helpers import ROOT


def test_the_wheel_has_every_source_file_and_no_submission(tmp_path):
    folders = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["package-dir"]
    expected = set()
    for package, folder in folders.items():
        copy = shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__", ".*"))
        files = (path.relative_to(copy).as_posix() for path in copy.rglob("*") if path.is_file())
        expected |= {f"{package.replace('.', '/')}/{name}" for name in files}
    expected = {name for name in expected if not re.match("compbench/leaderboard/(submissions|studies)/", name)}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, capture_output=True, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("compbench/")} == expected
