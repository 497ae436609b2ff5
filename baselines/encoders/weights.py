"""Loading a user's checkpoint into an architecture, and describing a model's weights."""

import argparse
import copy
import hashlib
import os
import pickle
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from compbench.baselines.encoders.repository import loading
from compbench.utils.errors import CompbenchError
from compbench.utils.files import PathLike

StateDict = dict[str, Tensor]

MAX_NESTING = 8
# Training scripts save their arguments and NumPy metrics beside the weights. Unpickling these runs no code.
_PLAIN_DATA = [
    argparse.Namespace,
    np.float64().__reduce__()[0],
    np.dtype,
    *(type(np.dtype(kind)) for kind in ("float32", "float64", "int64")),
]


class LoadResult(NamedTuple):
    """The result of loading a state dict into a model.

    Attributes:
        model: The model with the weights loaded.
        missing: The model's keys that were absent from the state dict, or had another shape there.
        unexpected: The state dict's keys that the model does not have.
    """

    model: nn.Module
    missing: list[str]
    unexpected: list[str]


@dataclass(frozen=True)
class Checkpoint:
    """The tensors of a file. Nested dictionaries are flattened, with dots between their keys."""

    path: Path
    prefix: str
    tensors: StateDict

    @classmethod
    def read(cls, weights: PathLike) -> Self:
        """Read `FILE` or `FILE#PREFIX` without running any code in it."""
        file, prefix = os.fspath(weights), ""
        if "#" in file and not Path(file).exists():
            file, _, prefix = file.rpartition("#")
        if not Path(file).is_file():
            raise CompbenchError(f"--weights must be a file, and {file} is not one.")
        with loading(f"the checkpoint {file}"):
            content = safetensors.torch.load_file(file) if file.endswith(".safetensors") else _unpickle(file)
        tensors = _with_prefix(dict(_flatten(content)), prefix)
        if not tensors:
            raise CompbenchError(f"{file} has no weights{f' under {prefix!r}' if prefix else ''}.")
        return cls(Path(file), prefix, tensors)

    def load_into(self, model: nn.Module, load: Callable[[StateDict], LoadResult] | None = None) -> nn.Module:
        """Return a copy of a model with all its weights from this checkpoint, under whatever prefix they were saved.

        Args:
            model: The architecture, without the heads that are not used.
            load: Loads one state dict, for a library that renames weights as it loads them.
        """
        complete: dict[str, tuple[str, LoadResult]] = {}
        missing_by_prefix: list[list[str]] = []
        for prefix in self._prefixes(model):
            state = _with_prefix(self.tensors, prefix)
            loaded = load(state) if load else _load_copy(model, state)
            if loaded.missing:
                missing_by_prefix.append(loaded.missing)
            else:
                complete[weights_digest(loaded.model)] = prefix, loaded
        if not complete:
            check_none_missing(f"{self.path}", min(missing_by_prefix, key=len))
        (_, loaded), *others = complete.values()
        if others:
            choices = " or ".join(f"'{self.path}#{_join(self.prefix, prefix)}'" for prefix, _ in complete.values())
            raise CompbenchError(f"{self.path} holds {len(complete)} such models. Choose one with --weights {choices}.")
        if unused := [key for key in loaded.unexpected if _belongs_in(loaded.model, key)]:
            raise CompbenchError(
                f"{self.path} has {len(unused)} weights that this architecture has no place for, such as "
                f"{min(unused)}. Name the architecture that it was trained with."
            )
        return loaded.model

    def _prefixes(self, model: nn.Module) -> list[str]:
        """Return the key prefixes that hold more than half as many values as the model has, shortest first."""
        sizes: Counter[str] = Counter()
        for key, tensor in self.tensors.items():
            for dot in re.finditer(r"\.", key):
                sizes[key[: dot.start()]] += tensor.numel()
        enough = count_parameters(model) / 2
        return ["", *sorted((prefix for prefix, size in sizes.items() if size > enough), key=len)]


def check_none_missing(source: str, missing: list[str]) -> None:
    """Raise an error if any of a model's weights were not loaded from `source`."""
    if missing:
        raise CompbenchError(
            f"{source} lacks {len(missing)} of the model's weights or has them in another shape, such as "
            f"{min(missing)}; they would be random."
        )


def remove_heads(model: nn.Module, names: Iterable[str]) -> nn.Module:
    """Delete modules that follow the last block, so that they need no weights and do not affect the digest."""
    for name in names:
        if hasattr(model, name):
            delattr(model, name)
    return model


def weights_digest(module: nn.Module) -> str:
    """Return the SHA-256 of the names, types, shapes and values of a module's weights."""
    hashed = hashlib.sha256()
    for name, tensor in module.state_dict().items():
        if isinstance(tensor, Tensor):
            hashed.update(f"{name} {tensor.dtype} {tuple(tensor.shape)}".encode())
            hashed.update(tensor.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy().data)
    return hashed.hexdigest()


def count_parameters(module: nn.Module) -> int:
    """Return the number of values in a module's parameters."""
    return sum(parameter.numel() for parameter in module.parameters())


def _unpickle(file: str) -> object:
    try:
        with torch.serialization.safe_globals(_PLAIN_DATA):  # type: ignore[arg-type]
            return torch.load(file, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise CompbenchError(
            f"{file} is not a checkpoint of tensors and plain values, and loading other objects could run code. "
            "Save the weights alone, with torch.save(model.state_dict(), FILE)."
        ) from None


def _flatten(content: object, key: str = "", depth: int = 0) -> Iterator[tuple[str, Tensor]]:
    if isinstance(content, Tensor):
        yield key.replace("_orig_mod.", ""), content  # torch.compile adds this wherever it wraps a module.
    elif isinstance(content, Mapping) and depth < MAX_NESTING:
        for name, value in content.items():
            yield from _flatten(value, _join(key, str(name)), depth + 1)


def _join(*parts: str) -> str:
    return ".".join(filter(None, parts))


def _with_prefix(tensors: StateDict, prefix: str) -> StateDict:
    """Return the tensors whose keys start with a prefix, with the prefix removed."""
    start = prefix.rstrip(".") + "." if prefix else ""
    return {key.removeprefix(start): tensor for key, tensor in tensors.items() if key.startswith(start)}


def _load_copy(model: nn.Module, state: StateDict) -> LoadResult:
    shapes = {key.replace("_orig_mod.", ""): (key, tensor.shape) for key, tensor in model.state_dict().items()}
    matching = {
        key: state[name] for name, (key, shape) in shapes.items() if name in state and state[name].shape == shape
    }
    model = copy.deepcopy(model)
    return LoadResult(
        model, model.load_state_dict(matching, strict=False).missing_keys, list(state.keys() - shapes.keys())
    )


def _belongs_in(model: nn.Module, key: str) -> bool:
    """Return whether a key names part of the backbone, such as an extra block, and not of a head or a decoder."""
    if key in dict(model.named_buffers()) or key.endswith(("mask_token", "position_ids", "position_index", "_mask")):
        return False
    return key.partition(".")[0] in dict(model.named_children()) or key in ("reg_token", "register_tokens")
