"""The folder that a dataset goes to. It changes only when the new data is whole."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from compbench.benchmark.errors import CompbenchError
from compbench.benchmark.files import remove_temporaries
from compbench.benchmark.manifest import MANIFEST_FILE, Manifest, read_manifest


class Destination:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        # Beside the folder, so that a rename moves the data into place.
        self._work = self.folder.with_name(f".{self.folder.name}.unfinished")
        self.spool = self._work / "scenes"
        self.secret = self._work / "secret"
        self.draft = self._work / "draft"
        self._replaced = self._work / "replaced"

    @property
    def is_occupied(self) -> bool:
        return self.folder.exists() and any(self.folder.iterdir())

    def manifest(self) -> Manifest | None:
        return read_manifest(self.folder) if (self.folder / MANIFEST_FILE).exists() else None

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other runs out, and tidy up after one that was killed while it published."""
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

    def publish(self) -> None:
        """Swap the draft in. Whatever else the user keeps in the folder goes along with it."""
        remove_temporaries(self.draft)  # A killed cluster worker leaves its half-written shard behind.
        if self.is_occupied:
            self._copy_foreign_files()
            self.folder.rename(self._replaced)
        self._move_in(self.draft)
        self.discard_work()

    def discard_work(self) -> None:
        _remove(self._work)

    def _move_in(self, source: Path) -> None:
        if self.folder.exists():
            self.folder.rmdir()
        source.rename(self.folder)

    def _copy_foreign_files(self) -> None:
        old = self.manifest()
        ours = {self.folder / name for name in (*old.checksums, MANIFEST_FILE)} if old else set()
        our_folders = {parent for path in ours for parent in path.parents}
        for path in sorted(self.folder.rglob("*")):
            if path in ours or path in our_folders:
                continue
            copy = self.draft / path.relative_to(self.folder)
            if path.is_dir() and not path.is_symlink():
                copy.mkdir(parents=True, exist_ok=True)
            elif copy.exists():
                raise CompbenchError(f"{path} is in the way, and compbench did not write it. Move it, and run again.")
            else:
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(path, copy, follow_symlinks=False)


def _remove(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)
