"""This module holds `publish`, which verifies a dataset and uploads it to the Hugging Face Hub."""

import datetime
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from huggingface_hub import CommitOperation, CommitOperationAdd, CommitOperationDelete, HfApi

from compbench.benchmark.datasets.catalog import as_dataset
from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.datasets.hub import hub_errors, parse_address
from compbench.benchmark.datasets.labels import GROUPS_FILE, LABELS_FILE, AnswerKey
from compbench.benchmark.datasets.manifest import MANIFEST_FILE, SPLITS
from compbench.generators.audit import verify
from compbench.utils.errors import CompbenchError
from compbench.utils.files import PathLike, content_checksum, pretty_json, read_checked
from compbench.utils.text import read_text

MAX_DESCRIPTION_BYTES = 2**26

# If an earlier upload left such files behind, loaders would mix them into this dataset.
_DATA_FILE = re.compile(rf"({'|'.join(SPLITS)})/.*\.(tar|parquet)|{re.escape(LABELS_FILE)}|{re.escape(GROUPS_FILE)}")


def publish(
    dataset: Dataset | PathLike,
    repo: str,
    *,
    data: PathLike = "data",
    creators: Sequence[str] = (),
    private: bool = False,
) -> str:
    """Verify a dataset, and upload it to the Hugging Face Hub.

    The upload is one commit, which also removes stale shards. Only the files that the manifest lists are uploaded,
    and the local folder is not changed.

    Args:
        dataset: A name in the folder `data`, a folder, or an open dataset.
        repo: The dataset repository, as `OWNER/NAME`. It is created if it does not exist.
        data: The folder that holds the datasets.
        creators: The people to name in `croissant.json`. The default is the repository's owner.
        private: Whether the repository must be private.

    Returns:
        The address of the uploaded commit, `hf://datasets/OWNER/NAME@COMMIT`.

    Raises:
        CompbenchError: The dataset fails `verify`, its folder holds an answer key, it was made with `--licenses all`,
            or the Hub refuses the upload.
    """
    repo, branch = parse_address(repo)
    dataset, api = as_dataset(dataset, data), HfApi()
    _check_publishable(dataset)
    files = _files(dataset, repo, f"{api.endpoint}/datasets/{repo}", creators)
    with hub_errors(f"cannot publish to hf://datasets/{repo}"):
        api.create_repo(repo, repo_type="dataset", private=private, exist_ok=True)
        if private and not api.dataset_info(repo).private:
            raise CompbenchError(f"{repo} exists and is public. Make it private on the Hub, or leave out --private.")
        uploaded = api.list_repo_files(repo, repo_type="dataset", revision=branch)
        operations: list[CommitOperation] = [
            *(CommitOperationDelete(name) for name in uploaded if name not in files and _DATA_FILE.fullmatch(name)),
            *(CommitOperationAdd(name, content) for name, content in files.items()),
        ]
        message = f"Upload {dataset.name} with the fingerprint {dataset.fingerprint[:12]}"
        commit = api.create_commit(repo, operations, commit_message=message, repo_type="dataset", revision=branch)
    return f"hf://datasets/{repo}@{commit.oid}"


def _check_publishable(dataset: Dataset) -> None:
    if dataset.manifest.recipe["source"].get("licenses") == "all":
        raise CompbenchError(
            f"{dataset.name} was made with --licenses all, so it may have edits of photographs whose licence forbids "
            "them. Generate it again without that option."
        )
    if key := next(filter(_is_answer_key, dataset.folder.rglob("*.json")), None):
        raise CompbenchError(f"{key} is an answer key. Move it out of the dataset's folder, and keep it safe.")
    if failed := [check for check in verify(dataset.folder).checks if check.n_faults]:
        raise CompbenchError(
            f"{dataset.folder} fails the check {failed[0].name}: {failed[0].faults[0]}. See `compbench verify`."
        )


def _is_answer_key(path: Path) -> bool:
    try:
        msgspec.json.decode(path.read_bytes(), type=AnswerKey)
    except OSError, ValueError, RecursionError, msgspec.DecodeError:
        return False
    return True


def _files(dataset: Dataset, repo: str, url: str, creators: Sequence[str]) -> dict[str, Path | bytes]:
    """Return the files to upload, by their path in the repository.

    The card and the Croissant file are changed to name the repository, so the manifest gets their new checksums.
    """
    folder, manifest = dataset.folder, dataset.manifest
    card = _read_editable(folder / "README.md")
    small = {
        name: content for name, sha256 in manifest.files.items() if (content := read_checked(folder / name, sha256))
    }
    small["README.md"] = card.replace(f'"path/to/{dataset.name}"', f'"{repo}"').encode()
    small["croissant.json"] = _croissant(folder / "croissant.json", repo.partition("/")[0], url, creators)
    checksums = {name: content_checksum(content) for name, content in sorted(small.items())}
    small[MANIFEST_FILE] = pretty_json(msgspec.structs.replace(manifest, files=checksums))
    return {**small, **{shard.path: folder / shard.path for shard in manifest.shards}}


def _read_editable(path: Path) -> str:
    try:
        return read_text(path, MAX_DESCRIPTION_BYTES).replace("\r\n", "\n")
    except CompbenchError as error:
        raise CompbenchError(f"{path}: {error}") from None


def _croissant(path: Path, owner: str, url: str, creators: Sequence[str]) -> bytes:
    """Fill in the Croissant fields that are known only at publication.

    A creator that the user wrote into the file is kept, unless `creators` is given.
    """
    try:
        description = msgspec.json.decode(_read_editable(path), type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError) as error:
        raise CompbenchError(f"{path} is not a valid JSON object: {error}") from None
    people = [{"@type": "sc:Person", "name": name} for name in creators]
    creator = people or description.get("creator") or {"@type": "sc:Organization", "name": owner}
    today = datetime.datetime.now(datetime.UTC).date().isoformat()
    return pretty_json(description | {"creator": creator, "url": url, "datePublished": today})
