"""Can a vision encoder read out a combination of where and what that it was never trained on?

The public names are listed in `__init__.pyi`. Each is imported on first use, so that scoring never loads the libraries
that generation or training needs.
"""

import lazy_loader as _lazy_loader

from compbench.utils.extras import optional_imports as _optional_imports

__version__ = "0.3.0"

_import_name, _, __all__ = _lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    with _optional_imports():
        return _import_name(name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
