"""Saying what to install when an optional part is missing."""

from collections.abc import Iterator
from contextlib import contextmanager

from compbench.utils.errors import CompbenchError

_EXTRA_OF = {
    **dict.fromkeys(("safetensors", "torch", "transformers"), "baselines"),
    **dict.fromkeys(("dask", "distributed"), "distributed"),
    "open_clip": "open-clip",
    "timm": "timm",
}


@contextmanager
def optional_imports() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in _EXTRA_OF:
            raise
        raise CompbenchError(
            f'this needs {error.name}. In your clone of compbench, run: pip install ".[{_EXTRA_OF[error.name]}]"'
        ) from None
