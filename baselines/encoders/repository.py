"""Finding and naming a model's files, in a local folder or in a repository on the Hugging Face Hub."""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub import errors

from compbench.utils.errors import CompbenchError
from compbench.utils.files import PathLike, digest

CONFIG, OPEN_CLIP_CONFIG = "config.json", "open_clip_config.json"
_USUAL_FILES = [CONFIG, OPEN_CLIP_CONFIG, "model.safetensors", "open_clip_model.safetensors", "pytorch_model.bin"]
_MAX_MESSAGE_LENGTH = 600


class Repository:
    """A model's name or folder. A folder takes precedence, and nothing is downloaded until a file is read."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.folder = Path(name) if Path(name).is_dir() else None

    @cached_property
    def config(self) -> dict[str, Any]:
        """The contents of `config.json`, or else of `open_clip_config.json`."""
        offline = None
        for file in (CONFIG, OPEN_CLIP_CONFIG):
            try:
                if (config := self.read_json(file)) is not None:
                    return config
            except errors.LocalEntryNotFoundError as error:
                offline = error
        raise offline or FileNotFoundError(f"it has no {CONFIG}.")

    def read_json(self, file: str) -> dict[str, Any] | None:
        """Return a file's contents, or None only if the file certainly does not exist."""
        path = self._path(file)
        if path is None:
            return None
        try:
            content = json.loads(path.read_bytes())
        except (OSError, ValueError) as error:
            raise CompbenchError(f"cannot read {file} of {self.name}: {error}") from None
        if not isinstance(content, dict):
            raise CompbenchError(f"{file} of {self.name} must hold a JSON object.")
        return content

    def revision(self) -> str | None:
        """Return the commit of the files that have been downloaded, or None for a folder."""
        cached = [] if self.folder else [huggingface_hub.try_to_load_from_cache(self.name, f) for f in _USUAL_FILES]
        return next((Path(path).parent.name for path in cached if isinstance(path, str)), None)

    def _path(self, file: str) -> Path | None:
        if self.folder:
            return self.folder / file if os.path.lexists(self.folder / file) else None
        try:
            return Path(huggingface_hub.hf_hub_download(self.name, file))
        except errors.RemoteEntryNotFoundError:
            return None
        except errors.LocalEntryNotFoundError:
            if huggingface_hub.try_to_load_from_cache(self.name, file) is huggingface_hub._CACHED_NO_EXIST:
                return None
            raise


@contextmanager
def quietly() -> Iterator[None]:
    """Silence the libraries, which report at length on text towers and heads that are not used here."""
    disabled = logging.root.manager.disable
    logging.disable(max(disabled, logging.WARNING))
    try:
        yield
    finally:
        logging.disable(disabled)


@contextmanager
def loading(what: str) -> Iterator[None]:
    """Silence the libraries while they load something, and turn any error that they raise into a `CompbenchError`."""
    try:
        with quietly():
            yield
    except CompbenchError:
        raise
    except Exception as error:
        raise CompbenchError(f"cannot load {what}: {_explain(error)}") from error


def _explain(error: BaseException) -> str:
    """Return a short explanation of a library's error, with the fix where it is known."""
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, errors.RepositoryNotFoundError | errors.HFValidationError):
        cause = cause.__cause__
    if isinstance(cause, errors.GatedRepoError):
        page = str(cause.response.url).partition("/resolve/")[0].replace("/api/models/", "/").partition("/revision/")[0]
        return f"it is gated. Request access at {page}, then log in with `hf auth login`."
    if cause is not None:
        return "there is no such folder, and no such model on the Hub. For a private one, run `hf auth login`."
    if "trust_remote_code" in str(error):
        return "it runs code of its own. If you have read that code and trust it, pass --trust-remote-code."
    return " ".join(str(error).split())[:_MAX_MESSAGE_LENGTH] or type(error).__name__


def public_name(model: PathLike) -> str:
    """Return a name for a local file or folder that can be published without revealing where it is on the machine.

    The name is the path relative to the current folder. For a path outside that folder, it is the last component and a
    short hash of the whole path. Anything that is not a local path, such as a Hub name, is returned unchanged.
    """
    if not Path(model).exists():
        return os.fspath(model)
    path, here = Path(os.path.abspath(model)), Path.cwd()  # noqa: PTH100 (`resolve` would follow links)
    if here in path.parents and here.name:
        return path.relative_to(here).as_posix()
    return f"{path.name}@{digest(os.fsencode(path))[:8]}"
