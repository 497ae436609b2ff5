"""This module gives one interface to files on disk and files inside a zip."""

import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath

from compbench.generators.sources.coco.pixels import is_image
from compbench.generators.sources.downloads import NotFoundError, download, downloads_folder
from compbench.utils.errors import CompbenchError
from compbench.utils.files import atomic_path

_IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".gif")


@dataclass(frozen=True)
class Location:
    """A file or folder, either on disk or inside a zip."""

    path: Path
    inner_path: PurePosixPath | None = None
    """The path inside the zip, if `path` is a zip."""
    url: str | None = None
    """The address to download the image from, if it is not at `path` yet."""

    @classmethod
    def zip_root(cls, path: Path) -> Location:
        """Return the top folder inside a zip."""
        return cls(path, PurePosixPath())

    def __truediv__(self, below: str | PurePosixPath) -> Location:
        return Location(self.path / below) if self.inner_path is None else Location(self.path, self.inner_path / below)

    def __str__(self) -> str:
        return str(self.path / (self.inner_path or ""))

    @property
    def name(self) -> str:
        """The last component of the path."""
        return (self.path if self.inner_path is None else self.inner_path).name

    @property
    def parent(self) -> Location:
        """The folder that contains this location."""
        return Location(self.path.parent) if self.inner_path is None else Location(self.path, self.inner_path.parent)

    def is_file(self) -> bool:
        """Return whether this is an existing file."""
        if self.inner_path is None:
            return os.path.isfile(self.path)  # noqa: PTH113 - Path.is_file raises on a name that is too long.
        return self.path.is_file() and str(self.inner_path) in self._archive.NameToInfo

    def is_folder(self) -> bool:
        """Return whether this is an existing folder."""
        if self.inner_path is None:
            return self.path.is_dir()
        prefix = f"{self.inner_path}/" if self.inner_path.name else ""
        return self.path.is_file() and any(name.startswith(prefix) for name in self._archive.NameToInfo)

    def has_images(self) -> bool:
        """Return whether this folder has image files directly in it."""
        if self.inner_path is None:
            return any(path.suffix.lower() in _IMAGE_SUFFIXES for path in self.path.iterdir())
        paths = map(PurePosixPath, self._archive.namelist())
        return any(path.suffix.lower() in _IMAGE_SUFFIXES and path.parent == self.inner_path for path in paths)

    def zip_contents(self) -> list[Location]:
        """Return the location of everything in the zip."""
        return [Location(self.path, PurePosixPath(name)) for name in self._archive.namelist()]

    def size(self) -> int:
        """Return the file's size in bytes, after decompression."""
        return (
            self.path.stat().st_size
            if self.inner_path is None
            else self._archive.getinfo(str(self.inner_path)).file_size
        )

    def read(self) -> bytes:
        """Return the file's content, downloading it first if it has a URL and is not there yet."""
        if self.inner_path is not None:
            with _zip_errors(self.path):
                return self._archive.read(str(self.inner_path))
        if self.url is not None and not is_image(self.path):
            try:
                download(self.url, self.path, is_valid=is_image)
            except NotFoundError:
                raise
            except CompbenchError as error:
                raise CompbenchError(
                    f"{error}\nRun again to resume, or pass a folder with the images to --input."
                ) from None
        return self.path.read_bytes()

    def as_zip_root(self) -> Location:
        """Return the top folder inside this file, which is a zip.

        A zip inside a zip allows no random access, so it is copied to the cache once.
        """
        if self.inner_path is None:
            return Location.zip_root(self.path)
        info = self._archive.getinfo(str(self.inner_path))
        copy = downloads_folder() / "inner" / f"{info.CRC:08x}-{info.file_size}.zip"
        if not copy.exists():
            with _zip_errors(self.path), atomic_path(copy) as temporary, temporary.open("wb") as file:
                shutil.copyfileobj(self._archive.open(info), file)
        return Location.zip_root(copy)

    @property
    def _archive(self) -> zipfile.ZipFile:
        return _open_zip(self.path, self.path.stat().st_mtime_ns)


@lru_cache(maxsize=8)
def _open_zip(path: Path, modified_ns: int) -> zipfile.ZipFile:
    with _zip_errors(path):
        return zipfile.ZipFile(path)


@contextmanager
def _zip_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
        raise CompbenchError(f"cannot read the zip {path}: {error}. Download or pack it again.") from None
