"""This module manages a dataset's folder, which changes only once the new dataset is complete."""

import filecmp
import itertools
import logging
import re
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from compbench.benchmark.datasets.labels import GROUPS_FILE, LABELS_FILE
from compbench.benchmark.datasets.manifest import MANIFEST_FILE, SPLITS, Manifest, read_manifest
from compbench.utils.errors import CompbenchError
from compbench.utils.files import has_checksum, remove_temporary_files

EDITABLE_FILES = ("README.md", "croissant.json")
"""The files that describe a dataset. Users may edit them, and no loader or score depends on their checksums."""

_SHARD_PATH = re.compile(rf"({'|'.join(SPLITS)})/([^/]+/)?\d{{5}}-of-\d{{5}}\.(tar|parquet)")

logger = logging.getLogger(__name__)


class OutputFolder:
    """A dataset's folder, and the hidden work folder beside it where a new version is prepared.

    Attributes:
        folder: The dataset's final place.
        staging_folder: Where finished scenes are kept until the shards are written.
        secret: The file that holds a private test's seed, so that an interrupted run can resume.
        draft: Where the new dataset is written before it is moved into place.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        # The work folder is beside the dataset, so that a rename can move the draft into place.
        self._work = self.folder.with_name(f".{self.folder.name}.unfinished")
        self.staging_folder = self._work / "scenes"
        self.secret = self._work / "secret"
        self.draft = self._work / "draft"
        self._replaced = self._work / "replaced"

    @property
    def is_occupied(self) -> bool:
        """Whether the folder exists and is not empty."""
        return self.folder.exists() and any(self.folder.iterdir())

    def manifest(self) -> Manifest | None:
        """Return the manifest of the dataset in the folder, or None if it is missing or damaged."""
        try:
            return read_manifest(self.folder)
        except CompbenchError:
            return None

    def is_intact(self) -> bool:
        """Return whether the folder has every file of its manifest, and only the editable ones have changed."""
        manifest = self.manifest()
        return manifest is not None and all(
            (self.folder / name).is_file() if name in EDITABLE_FILES else has_checksum(self.folder / name, sha256)
            for name, sha256 in manifest.checksums.items()
        )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out, and clean up after any run that was killed during `commit`."""
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder.with_name(f".{self.folder.name}.lock"), timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise CompbenchError(f"another run is writing {self.folder}. Wait for it, or use another --out.") from None
        try:
            if self._replaced.exists() and self.draft.exists() and not self.is_occupied:
                self._move_in(self._replaced)
            for leftover in (self._replaced, self.draft):
                _remove(leftover)
            yield
        finally:
            lock.release()

    def commit(self) -> None:
        """Move the draft into place, keeping the user's own files and any edits to the card."""
        remove_temporary_files(self.draft)  # A killed cluster worker leaves its half-written shard behind.
        if self.is_occupied:
            self._copy_users_files()
            self.folder.rename(self._replaced)
        self._move_in(self.draft)
        self.discard_work()

    def discard_work(self) -> None:
        """Delete the work folder."""
        # Deleting a gigabyte of scenes in one thread would take a tenth of the time that it took to make them.
        with ThreadPoolExecutor() as threads:
            list(threads.map(shutil.rmtree, self.staging_folder.glob("*/")))
        _remove(self._work)

    def _move_in(self, source: Path) -> None:
        if self.folder.exists():
            self.folder.rmdir()
        source.rename(self.folder)

    def _copy_users_files(self) -> None:
        generated = self._generated_files()
        ours = {self.folder / name for name in generated}
        our_folders = {parent for path in ours for parent in path.parents}
        for path in sorted(self.folder.rglob("*")):
            if path in ours or path in our_folders:
                continue
            copy = self.draft / path.relative_to(self.folder)
            if path.is_dir() and not path.is_symlink():
                copy.mkdir(parents=True, exist_ok=True)
            elif copy.exists():
                raise CompbenchError(
                    f"{path} would be overwritten, but compbench did not write it. Move it, and run again."
                )
            else:
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(path, copy, follow_symlinks=False)
        for name in generated.keys() & EDITABLE_FILES:
            self._keep_if_edited(self.folder / name, generated[name])

    def _generated_files(self) -> dict[str, str]:
        """Return the files that compbench wrote into the folder, with their checksums where those are known."""
        if manifest := self.manifest():
            return manifest.checksums | {MANIFEST_FILE: ""}
        # The manifest is damaged, or this is no dataset at all. Only a dataset has shards with these names.
        paths = (path.relative_to(self.folder).as_posix() for path in self.folder.rglob("*"))
        shards = list(filter(_SHARD_PATH.fullmatch, paths))
        # A public test's labels must be removed even if the draft is private, and so lists none.
        others = [MANIFEST_FILE, LABELS_FILE, GROUPS_FILE, *read_manifest(self.draft).files]
        return dict.fromkeys(shards + others, "") if shards else {}

    def _keep_if_edited(self, path: Path, sha256: str) -> None:
        """Copy a description file into the draft under another name, if the user has edited it.

        It cannot keep its name, because the new card must describe the new files.
        """
        if not path.is_file() or has_checksum(path, sha256) or filecmp.cmp(path, self.draft / path.name, shallow=False):
            return
        numbers = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
        names = (f"{path.stem}.edited{number}{path.suffix}" for number in numbers)
        copy = next(self.draft / name for name in names if not (self.draft / name).exists())
        shutil.copy2(path, copy)
        logger.warning("%s had been edited, so it is kept as %s. Copy your edits into the new file.", path, copy.name)


def _remove(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)
