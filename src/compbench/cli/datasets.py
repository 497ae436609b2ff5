"""The commands that make, check and share datasets."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import compbench
from compbench.cli import reports
from compbench.cli.options import Data
from compbench.utils.errors import CompbenchError
from compbench.utils.markup import text_table


def generate(
    recipes: Annotated[
        list[str] | None,
        Argument(help="Recipes or suites: names from `compbench recipes`, or TOML files. By default, mujoco."),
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
        print(reports.describe_dataset(dataset), flush=True)


def recipes(name: Annotated[str | None, Argument(help="Print this one as TOML, to start from.")] = None) -> None:
    """List the built-in recipes and suites, or print a recipe."""
    from compbench.benchmark.datasets.suites import SUITES

    if name is None:
        print(reports.describe_recipes(compbench.built_in_recipes()))
        print("\nSuites, which stand for their datasets in generate, verify and run:")
        print(text_table([(suite.name, ", ".join(suite.datasets)) for suite in SUITES.values()], "<<"))
    else:
        print(compbench.recipe_text(name), end="")


def verify(
    datasets: Annotated[list[str], Argument(help="Folders, names of datasets or suites, or hf://datasets/OWNER/NAME.")],
    data: Data = Path("data"),
) -> None:
    """Check datasets' checksums and promises, and audit them for shortcuts."""
    folders = dict.fromkeys(folder for name in datasets for folder in _folders(name, data))
    failures = []
    for folder in folders:
        audit = compbench.verify(folder)
        heading = f"{reports.shown(folder)}:\n" if len(folders) > 1 else ""
        print(heading + reports.describe_audit(audit), flush=True)
        if not audit.passed:
            failed = ", ".join(check.name for check in audit.checks if check.fault_count)
            failures.append(f"{reports.shown(folder)} fails these checks: {failed}.")
    if failures:
        raise CompbenchError(" ".join(failures))


def _folders(name: str, data: Path) -> list[Path]:
    """Find the datasets that a name stands for. A dataset's own folder comes before a suite of the same name."""
    from compbench.benchmark.datasets.catalog import Catalog
    from compbench.benchmark.datasets.manifest import MANIFEST_FILE
    from compbench.benchmark.datasets.suites import expand_suites

    if Path(name, MANIFEST_FILE).is_file():
        return [Path(name)]
    return [Catalog(data).open(request.dataset).folder for request in expand_suites([name])]


def publish(
    dataset: Annotated[str, Argument(help="A dataset's name or folder.")],
    repo: Annotated[str, Argument(help="The repository on the Hub, as OWNER/NAME.")],
    data: Data = Path("data"),
    creator: Annotated[
        list[str] | None, Option(help="A person to name in croissant.json. By default, the repository's owner.")
    ] = None,
    private: Annotated[bool, Option("--private", help="Keep the repository private.")] = False,
) -> None:
    """Verify a dataset and upload it to the Hugging Face Hub."""
    print(f"Published as {compbench.publish(dataset, repo, data=data, creators=creator or (), private=private)}")
