"""Errors that tell the user which extra to install when an optional dependency is missing."""

from collections.abc import Iterator
from contextlib import contextmanager

from compbench.utils.errors import CompbenchError

_EXTRA_BY_MODULE = {
    **dict.fromkeys(("safetensors", "torch", "transformers"), "baselines"),
    **dict.fromkeys(("dask", "distributed"), "distributed"),
    "open_clip": "open-clip",
    "timm": "timm",
}


@contextmanager
def optional_imports() -> Iterator[None]:
    """Turn a failed import of an optional dependency into a `CompbenchError` with the install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in _EXTRA_BY_MODULE:
            raise
        command = f'pip install ".[{_EXTRA_BY_MODULE[error.name]}]"'
        raise CompbenchError(f"this needs {error.name}. In your clone of compbench, run: {command}") from None
