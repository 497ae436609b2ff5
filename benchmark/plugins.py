"""Users' own code, named as `module:attribute`."""

import re
import sys
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from compbench.benchmark.errors import CompbenchError


def is_import_path(name: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_][\w.]*:[A-Za-z_][\w.]*", name))


def import_object(path: str) -> Any:
    """The module may be installed, or lie in the current folder."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return resolve_name(path)
    except (ImportError, AttributeError) as error:
        raise CompbenchError(f"cannot import {path}: {error}") from None
