"""This module downloads the sources' official files into the cache, once."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from compbench.utils.errors import CompbenchError
from compbench.utils.files import atomic_path, cache_folder

TIMEOUT_SECONDS = 60
RETRY_SECONDS = (0.5, 2.0, 6.0)  # The wait before each further attempt.


class NotFoundError(CompbenchError):
    """The server says that it has no such file."""


class _TransientError(CompbenchError):
    """A download failed, and may succeed if it is tried again."""


_ERROR_OF_STATUS: dict[int, type[CompbenchError]] = {
    **dict.fromkeys((404, 410), NotFoundError),
    **dict.fromkeys((408, 429, 500, 502, 503, 504), _TransientError),
}


class OfficialFile(NamedTuple):
    """The address and the published checksum of an official file."""

    url: str
    sha256: str


OFFICIAL_FILES = {
    "3dshapes.h5": OfficialFile(
        "https://storage.googleapis.com/3d-shapes/3dshapes.h5",
        "0a0f6ed98baff276a50f3a081a7434d788da63cb135a98189b2a5b5769be1785",
    ),
    "val2017.zip": OfficialFile(
        "http://images.cocodataset.org/zips/val2017.zip",
        "4f7e2ccb2866ec5041993c9cf2a952bbed69647b115d0f74da7ce8f4bef82f05",
    ),
    "annotations_trainval2017.zip": OfficialFile(
        "http://images.cocodataset.org/annotations/annotations_trainval2017.zip",
        "113a836d90195ee1f884e704da6304dfaaecff1f023f49b6ca93c4aaae470268",
    ),
    "panoptic_annotations_trainval2017.zip": OfficialFile(
        "http://images.cocodataset.org/annotations/panoptic_annotations_trainval2017.zip",
        "c05f76d2129b6b561eb70efe16e7006df62f73fb92889132d373b9d90e31a370",
    ),
}


def downloads_folder() -> Path:
    """Return the folder of the cache that holds downloads."""
    return cache_folder() / "downloads"


def fetch_official(names: list[str], how_to_pass: str) -> list[Path]:
    """Return the paths of some official files, downloading those that are not in the cache.

    If a download fails, the error tells the user to fetch the files and then `how_to_pass`.
    """
    paths = [downloads_folder() / name for name in names]
    downloads_folder().mkdir(parents=True, exist_ok=True)
    for path in paths:
        with FileLock(f"{path}.lock"):
            if not path.exists():
                try:
                    download(OFFICIAL_FILES[path.name].url, path, OFFICIAL_FILES[path.name].sha256)
                except CompbenchError as error:
                    urls = " and ".join(OFFICIAL_FILES[name].url for name in names)
                    raise CompbenchError(f"{error}\nFetch {urls} yourself, and {how_to_pass}.") from None
    return paths


def download(
    url: str, path: Path, sha256: str | None = None, is_valid: Callable[[Path], bool] = lambda _: True
) -> None:
    """Download a file, retrying after temporary failures. The file appears only once it is complete and valid.

    Args:
        url: The file's address.
        path: Where to save it.
        sha256: Its published checksum, if it has one.
        is_valid: A test that tells the real file from an error page, which a proxy may send with status 200.

    Raises:
        NotFoundError: The server says that it has no such file.
    """
    for seconds in RETRY_SECONDS:
        with suppress(_TransientError):
            return _download_once(url, path, sha256, is_valid)
        time.sleep(seconds)
    return _download_once(url, path, sha256, is_valid)


def _download_once(url: str, path: Path, sha256: str | None, is_valid: Callable[[Path], bool]) -> None:
    import pooch
    import requests

    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(progressbar=sha256 is not None, timeout=TIMEOUT_SECONDS, chunk_size=2**18)
    failure = f"could not download {url}"
    try:
        with atomic_path(path) as temporary:
            pooch.retrieve(url, sha256, temporary.name, temporary.parent, downloader=downloader)
            if not is_valid(temporary):
                raise _TransientError(f"{failure}: the server sent something else, such as a proxy's login page.")
    except requests.HTTPError as error:
        status = error.response.status_code
        raise _ERROR_OF_STATUS.get(status, CompbenchError)(f"{failure}: the server answered {status}.") from None
    except requests.RequestException as error:
        raise _TransientError(f"{failure}: the connection failed ({type(error).__name__}).") from None
    except ValueError:
        raise CompbenchError(f"the download of {url} does not have the official checksum.") from None
