"""Datasets on the Hugging Face Hub, named as `hf://datasets/OWNER/NAME`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from compbench.benchmark.datasets.manifest import MANIFEST_FILE, read_manifest
from compbench.utils.errors import CompbenchError, quoted
from compbench.utils.files import PathLike

# `Path` turns the two slashes into one, or into a backslash.
_SCHEME = re.compile(r"hf:[/\\]", re.IGNORECASE)
_ADDRESS = re.compile(r"(?:hf:/+datasets/)?(\w[\w.-]*/\w[\w.-]*)(?:@([\w./-]+?))?/?", re.IGNORECASE | re.ASCII)


def is_hub_address(name: PathLike) -> bool:
    """Return whether a name starts with `hf://`."""
    return bool(_SCHEME.match(str(name)))


def parse_address(address: PathLike) -> tuple[str, str | None]:
    """Split `hf://datasets/OWNER/NAME@REVISION` into the repository and the revision.

    The prefix `hf://datasets/` and the suffix `@REVISION` are optional.
    """
    if not (match := _ADDRESS.fullmatch(str(address).strip().replace("\\", "/"))):
        raise CompbenchError(f"{quoted(str(address))} is not a dataset on the Hub. Write hf://datasets/OWNER/NAME.")
    return match[1], match[2]


def local_folder(location: PathLike) -> Path:
    """Return the local folder of a dataset. One on the Hub is downloaded into the Hub's cache first."""
    if not is_hub_address(location):
        return Path(location)
    from huggingface_hub import snapshot_download

    repo, revision = parse_address(location)

    def download(revision: str | None, files: list[str]) -> Path:
        with hub_errors(f"cannot download hf://datasets/{repo}"):
            return Path(snapshot_download(repo, repo_type="dataset", revision=revision, allow_patterns=files))

    snapshot = download(revision, [MANIFEST_FILE])
    if not (snapshot / MANIFEST_FILE).is_file():
        raise CompbenchError(f"hf://datasets/{repo} is not a compbench dataset: it has no {MANIFEST_FILE}.")
    # A snapshot's folder is named after its commit. Pinning it keeps a concurrent upload from being mixed in.
    return download(snapshot.name, [MANIFEST_FILE, *read_manifest(snapshot).checksums])


@contextmanager
def hub_errors(failure: str) -> Iterator[None]:
    """Turn any error of the Hub client into a one-line `CompbenchError` that starts with `failure`.

    Every exception is caught, because the client's exception classes depend on its version and its transport.
    """
    try:
        yield
    except CompbenchError:
        raise
    except Exception as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        advice = " Check the name, and log in with `hf auth login`." if status in (401, 403, 404) else ""
        raise CompbenchError(f"{failure}: {' '.join(str(error).split()).rstrip('.')}.{advice}") from error
