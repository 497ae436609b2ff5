"""The `generate` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

import compbench
from compbench.cli import options
from compbench.cli.formatting import counted, short_path

if TYPE_CHECKING:
    from compbench import Dataset


def generate(
    recipes: Annotated[
        list[str] | None,
        Argument(help="Recipes or suites: names from `compbench recipes`, or TOML files. By default, mujoco."),
    ] = None,
    out: Annotated[Path, Option(help="The parent folder. Each dataset is written to OUT/RECIPE.")] = Path("data"),
    input: Annotated[
        Path | None,
        Option(
            help="The recipe's source data: files in COCO format, a Shapes3D .h5 file or an MJCF model. By default, "
            "the official COCO or Shapes3D files are downloaded."
        ),
    ] = None,
    scenes: Annotated[int | None, Option(help="The number of scenes. By default, the recipe's.")] = None,
    seed: Annotated[int | None, Option(help="The random seed. By default, the recipe's.")] = None,
    size: Annotated[
        int | None, Option(help="The width and height of the images in pixels. By default, the recipe's, usually 224.")
    ] = None,
    licenses: Annotated[
        Literal["derivatives", "all"] | None,
        Option(
            help="Which photographs to use: those whose licence allows edits (derivatives, the default), or all. A "
            "dataset made with all cannot be published."
        ),
    ] = None,
    fetch_images: Annotated[
        bool, Option("--fetch-images", help="Download photographs that are missing from --input, by their coco_url.")
    ] = False,
    storage: Annotated[
        Literal["webdataset", "parquet"], Option("--format", help="The file format of the shards.")
    ] = "webdataset",
    private_test: Annotated[
        bool, Option("--private-test", help="Hide the test labels, and write them to an answer key in OUT/answer-keys.")
    ] = False,
    key: Annotated[
        Path | None, Option(help="The answer key to rebuild a private test from, if it is not in OUT/answer-keys.")
    ] = None,
    new_secret: Annotated[
        bool, Option("--new-secret", help="Make a new private test, instead of rebuilding one from its answer key.")
    ] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a dataset that already exists.")] = False,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Generate datasets of image pairs from recipes."""
    from compbench.benchmark.datasets.suites import expand_suites

    loaded = [
        compbench.load_recipe(
            name, scenes=scenes, seed=seed, size=size, licenses=licenses, private_test=private_test or None
        )
        for name in dict.fromkeys(request.recipe for request in expand_suites(recipes or ["mujoco"]))
    ]
    for recipe in loaded:
        dataset = compbench.generate(
            recipe,
            out,
            input=input,
            fetch_images=fetch_images,
            storage=storage,
            overwrite=overwrite,
            workers=workers,
            scheduler=scheduler,
            key=key,
            new_secret=new_secret,
        )
        print(describe_dataset(dataset), flush=True)


def describe_dataset(dataset: Dataset) -> str:
    """Return a summary of a generated dataset: its size, its fingerprint and the scenes that were left out."""
    manifest = dataset.manifest
    n_scenes, n_requested = sum(manifest.scenes.values()), manifest.recipe.get("scenes")
    megabytes = sum(shard.bytes for shard in manifest.shards) / 1e6
    lines = [
        f"{short_path(dataset.folder)}: {counted(n_scenes, 'scene')}, {counted(sum(manifest.pairs.values()), 'pair')}, "
        f"{counted(len(manifest.shards), 'shard')}, {megabytes:,.0f} MB",
        "  scenes: " + ", ".join(f"{count:,} {split}" for split, count in manifest.scenes.items()),
        f"  fingerprint: {manifest.fingerprint}",
    ]
    if manifest.is_private:
        lines.append(f"  answer key (keep it secret): {short_path(dataset.key_file)}")
    if n_requested is not None and n_scenes < n_requested:
        lines.append(f"  fewer than requested: the input has only {n_scenes:,} usable scenes, not {n_requested:,}")
    lines.append(f"  left out: {counted(sum(manifest.left_out.values()), 'scene')}")
    lines += [f"  {count:>7,}  {reason}" for reason, count in manifest.left_out.items()]
    return "\n".join(lines)
