"""This module writes the dataset card, which has a YAML header for `load_dataset` and a datasheet for people."""

import tomllib
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import jinja2
import msgspec
import yaml

from compbench.benchmark.datasets.manifest import Manifest
from compbench.benchmark.datasets.storage import image_columns
from compbench.generators.editing.thresholds import format_percent
from compbench.generators.recipes.recipe import Recipe
from compbench.generators.writing.shards import SUFFIXES
from compbench.utils.files import digest
from compbench.utils.formatting import markdown_text

FULL_CONFIG = "full"
_TEXTS = files("compbench.data_cards")


class Datasheet(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The text that describes every dataset of one kind of scene, from `data_cards/<name>.toml`."""

    method: str
    license_id: str
    license_url: str
    license: str
    derived_from: list[str]
    limitations: list[str]
    biases: list[str]
    personal_information: str
    citation: str


def load_datasheet(name: str) -> Datasheet:
    """Read the datasheet `data_cards/<name>.toml`."""
    return msgspec.convert(_datasheet_fields(name), Datasheet)


def _datasheet_fields(name: str) -> dict[str, Any]:
    """Read a datasheet's fields, including those that it inherits from the datasheet named by `like`."""
    fields = tomllib.loads((_TEXTS / f"{name}.toml").read_text("utf-8"))
    return _datasheet_fields(fields.pop("like")) | fields if "like" in fields else fields


def load_common_texts() -> dict[str, Any]:
    """Read the text that all dataset cards share."""
    return tomllib.loads((_TEXTS / "common.toml").read_text("utf-8"))


def render_card(manifest: Manifest, datasheet_name: str, recipe: Recipe, preview_credits: Sequence[str]) -> str:
    """Return the text of a dataset's `README.md`."""
    datasheet = load_datasheet(datasheet_name)
    environment = jinja2.Environment(
        undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
    )
    environment.filters |= {"plain": markdown_text, "count": "{:,}".format, "percent": format_percent}
    template = environment.from_string((_TEXTS / "card.md.jinja").read_text("utf-8"))
    operations = {name: (recipe.edit_kind(name), recipe.summary_of(name)) for name in recipe.operations}
    body = template.render(
        manifest=manifest,
        recipe=recipe,
        datasheet=datasheet,
        common=load_common_texts(),
        operations=operations,
        preview_credits=preview_credits,
    )
    header = yaml.dump(_header(manifest, datasheet), Dumper=_DumperWithoutAliases, sort_keys=False)
    return f"---\n{header}---\n\n{body}"


class _DumperWithoutAliases(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def _header(manifest: Manifest, datasheet: Datasheet) -> dict[str, Any]:
    configs = {FULL_CONFIG: (), **manifest.fold_cells}
    return {
        "pretty_name": f"compbench {manifest.name}",
        "license": datasheet.license_id,
        "task_categories": ["image-classification"],
        "tags": ["compbench", "compositional-generalization"],
        "configs": [_config(manifest, name, held_out_cells) for name, held_out_cells in configs.items()],
        "dataset_info": [{"config_name": name, "features": _features(manifest)} for name in configs],
    }


def _config(manifest: Manifest, name: str, held_out_cells: tuple[int, ...]) -> dict[str, Any]:
    pattern = f"*.{SUFFIXES[manifest.storage]}"
    seen = [part for number, part in enumerate(manifest.parts) if number not in held_out_cells]
    return {
        "config_name": name,
        "default": name == FULL_CONFIG,
        # `load_dataset` keys its cache on this header, not on the files, so the header has to change with them.
        "description": f"shards {digest([shard.sha256 for shard in manifest.shards])}",
        "data_files": [
            {"split": "train", "path": [f"train/{part}/{pattern}" for part in seen]},
            {"split": "validation", "path": [f"validation/{part}/{pattern}" for part in seen]},
            {"split": "test", "path": [f"test/{pattern}"]},
        ],
    }


def _features(manifest: Manifest) -> list[dict[str, Any]]:
    def labels(values: tuple[str, ...]) -> dict[str, Any]:
        return {"class_label": {"names": {str(index): name for index, name in enumerate(values)}}}

    types: dict[str, object] = {
        **dict.fromkeys(image_columns(manifest.columns), "image"),
        "support.cls": labels(manifest.supports),
        "operation.cls": labels(manifest.operations),
        # This stays text, because its keys vary between pairs, and torch cannot collate dictionaries like that.
        "json": {"json": {"decode": False}},
        "__key__": "string",
        "__url__": "string",
    }
    return [{"name": name, "dtype": dtype} for name, dtype in types.items()]
