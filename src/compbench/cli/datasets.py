"""The commands that make and check datasets."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import compbench
from compbench.benchmark.errors import CompbenchError
from compbench.cli import reports


def generate(
    recipes: Annotated[
        list[str] | None,
        Argument(help="Names from `compbench recipes`, or TOML files. By default, mujoco."),
    ] = None,
    out: Annotated[Path, Option(help="Each dataset goes in OUT/<recipe>.")] = Path("data"),
    input: Annotated[
        Path | None, Option(help="COCO files, an .h5 or an MJCF model. Official files are otherwise downloaded.")
    ] = None,
    scenes: Annotated[int | None, Option(help="How many scenes, in place of the recipe's number.")] = None,
    seed: Annotated[int | None, Option(help="The seed, in place of the recipe's.")] = None,
    size: Annotated[int | None, Option(help="The images' side in pixels, in place of the recipe's 224.")] = None,
    licenses: Annotated[
        Literal["derivatives", "all"] | None, Option(help="With all, keep photographs whose licence forbids edits.")
    ] = None,
    fetch_images: Annotated[
        bool, Option("--fetch-images", help="Fetch photographs that --input lacks from their coco_url.")
    ] = False,
    storage: Annotated[Literal["webdataset", "parquet"], Option("--format", help="The shards' format.")] = "webdataset",
    private_test: Annotated[
        bool, Option("--private-test", help="Hide the test labels, and write an answer key beside the dataset.")
    ] = False,
    key: Annotated[
        Path | None, Option(help="The answer key to rebuild a private test from, if it is not in OUT/answer-keys.")
    ] = None,
    new_secret: Annotated[
        bool, Option("--new-secret", help="Start a new private test, even though an earlier one has a key.")
    ] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a dataset that is already there.")] = False,
    workers: Annotated[int | None, Option(help="How many processes. By default, one for each core.")] = None,
    scheduler: Annotated[str | None, Option(help="The address of a Dask scheduler to run on.")] = None,
) -> None:
    """Build datasets of image pairs."""
    loaded = [
        compbench.load_recipe(
            name, scenes=scenes, seed=seed, size=size, licenses=licenses, private_test=private_test or None
        )
        for name in recipes or ["mujoco"]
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
        print(reports.describe_dataset(dataset), flush=True)


def recipes(name: Annotated[str | None, Argument(help="Print this one as TOML, to start from.")] = None) -> None:
    """List the built-in recipes, or print one."""
    if name is None:
        print(reports.describe_recipes(compbench.built_in_recipes()))
    else:
        print(compbench.recipe_text(name), end="")


def verify(folder: Annotated[Path, Argument(help="A dataset's folder.")]) -> None:
    """Check a dataset's checksums and promises, and audit it for shortcuts."""
    audit = compbench.verify(folder)
    print(reports.describe_audit(audit))
    if not audit.passed:
        failed = ", ".join(check.name for check in audit.checks if check.fault_count)
        raise CompbenchError(f"{folder} fails these checks: {failed}.")
