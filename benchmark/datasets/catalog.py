"""Lookup of datasets by name, by fingerprint or by the ids of their test pairs."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from compbench.benchmark.datasets.dataset import Dataset, open_dataset
from compbench.benchmark.datasets.hub import is_hub_address, local_folder
from compbench.benchmark.datasets.manifest import MANIFEST_FILE
from compbench.utils.errors import CompbenchError, quoted
from compbench.utils.files import PathLike


class Catalog:
    """A catalog holds the datasets in a data folder, and opens them on first use.

    Args:
        data: A folder of datasets, one dataset's own folder, or a dataset's address on the Hub.
        key: The answer key of a private test, or a folder of keys.
    """

    def __init__(self, data: PathLike, key: PathLike | None = None) -> None:
        self._data, self._key = data, key
        self._unreadable: list[str] = []

    @cached_property
    def folder(self) -> Path:
        """The local folder that is searched. A dataset on the Hub is downloaded first."""
        return local_folder(self._data)

    @cached_property
    def datasets(self) -> list[Dataset]:
        """The readable datasets in the folder and in its direct subfolders."""
        datasets = []
        for manifest in sorted([*self.folder.glob(MANIFEST_FILE), *self.folder.glob(f"[!.]*/{MANIFEST_FILE}")]):
            try:
                datasets.append(open_dataset(manifest.parent, self._key))
            except CompbenchError as error:  # It may belong to another tool, so report it only if nothing matches.
                self._unreadable.append(str(error))
        return datasets

    def open(self, dataset: PathLike) -> Dataset:
        """Open a dataset that the user gave by name, by folder or by its address on the Hub."""
        if is_hub_address(dataset):
            return open_dataset(dataset, self._key)
        for folder in (self.folder / dataset, Path(dataset)):
            if (folder / MANIFEST_FILE).is_file():
                return open_dataset(folder, self._key)
        if Path(dataset).is_dir() and not any(found.name == str(dataset) for found in self.datasets):
            return open_dataset(dataset)  # Its error says what the folder lacks.
        named = self._named(str(dataset))
        if len({found.fingerprint for found in named}) > 1:
            folders = ", ".join(str(found.folder) for found in named)
            raise CompbenchError(f"several datasets are named {quoted(str(dataset))}. Give one folder: {folders}")
        return named[0]

    def find(self, name: str | None, fingerprint: str | None, ids: Sequence[str]) -> Dataset:
        """Return the dataset that best matches a submission: by fingerprint, else by name, else by its ids.

        The match may be partial, so the caller still has to check the submission against the dataset.
        """
        for dataset in self.datasets:
            if dataset.fingerprint == fingerprint:
                return dataset
        if name is not None:
            return self._named(name)[0]
        given_ids = {pair_id.strip().casefold() for pair_id in ids}
        related = [dataset for dataset in self.datasets if not given_ids.isdisjoint(dataset.test_positions)]
        if not related:
            raise self._not_found("dataset with these ids", "Name it with --dataset")
        return min(related, key=lambda dataset: len(given_ids.symmetric_difference(dataset.test_positions)))

    def _named(self, name: str) -> list[Dataset]:
        named = [dataset for dataset in self.datasets if dataset.name == name.strip().casefold()]
        if not named:
            raise self._not_found(f"dataset {quoted(name)}", "Build it with `compbench generate`")
        return named

    def _not_found(self, what: str, advice: str) -> CompbenchError:
        present = ", ".join(dataset.name for dataset in self.datasets) or "none"
        message = f"no {what} in {self.folder} (it has: {present}). {advice}, or point --data at its folder."
        return CompbenchError(" ".join([message, *self._unreadable[:1]]))


def as_dataset(dataset: Dataset | PathLike, data: PathLike) -> Dataset:
    """Open a dataset given by its name in `data`, its folder or its Hub address, unless it is already open."""
    return dataset if isinstance(dataset, Dataset) else Catalog(data).open(dataset)
