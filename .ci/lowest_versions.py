"""Install each required dependency at the lowest version that compbench declares."""

import subprocess
import sys
import tomllib
from pathlib import Path

root = Path(__file__).parents[1]
dependencies = tomllib.loads((root / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
pins = [dependency.replace(">=", "==") for dependency in dependencies]
subprocess.run([sys.executable, "-m", "pip", "install", "--no-compile", "--only-binary=:all:", *pins], check=True)
