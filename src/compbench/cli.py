"""The command line. Each command is a thin call of a public function."""

import logging
import os
import re
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import compbench
from compbench import reports
from compbench.benchmark.errors import CompbenchError

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)

Data = Annotated[Path, Option(help="The folder that holds the datasets, or one dataset's own folder.")]
Key = Annotated[Path | None, Option(help="A private test's answer key, or a folder of keys.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]


def _print_version(asked: bool) -> None:
    if asked:
        print(f"compbench {compbench.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Can a vision encoder read out a combination of where and what that it was never trained on?"""


@app.command()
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
        )
        print(reports.describe_dataset(dataset), flush=True)


@app.command()
def recipes(name: Annotated[str | None, Argument(help="Print this one as TOML, to start from.")] = None) -> None:
    """List the built-in recipes, or print one."""
    if name is None:
        print(reports.describe_recipes(compbench.built_in_recipes()))
    else:
        print(compbench.recipe_text(name), end="")


@app.command()
def score(
    file: Annotated[Path, Argument(help="Predictions as JSON, JSON Lines or CSV, gzipped or not.")],
    data: Data = Path("data"),
    dataset: Annotated[str | None, Option(help="For a table: the dataset's name or folder.")] = None,
    method: Annotated[str | None, Option(help="For a table: the method's name.")] = None,
    key: Key = None,
    as_json: AsJson = False,
    report: Annotated[Path | None, Option(help="Also write a page with the pairs that it got wrong.")] = None,
) -> None:
    """Score a submission."""
    submission = compbench.load_submission(file, data, dataset=dataset, method=method, key=key)
    result = compbench.score(submission)
    print(reports.as_json(result) if as_json else reports.describe_result(result))
    if report:
        print(f"Report: {compbench.write_report(submission, report)}", file=sys.stderr)


@app.command()
def compare(
    first: Path,
    second: Path,
    data: Data = Path("data"),
    key: Key = None,
    as_json: AsJson = False,
    across_datasets: Annotated[
        bool, Option("--across-datasets", help="Allow two datasets that have the same test scenes and folds.")
    ] = False,
) -> None:
    """Give the difference between two submissions, with its interval."""
    one, other = (compbench.load_submission(file, data, key=key) for file in (first, second))
    comparison = compbench.compare(one, other, across_datasets=across_datasets)
    print(reports.as_json(comparison) if as_json else reports.describe_comparison(comparison))


@app.command()
def leaderboard(
    folder: Annotated[Path, Argument(help="The folder of submissions.")],
    data: Data = Path("data"),
    out: Annotated[Path, Option(help="Where the site and the exports go.")] = Path("site"),
    key: Key = None,
) -> None:
    """Score and rank a folder of submissions."""
    ranking = compbench.rank(folder, data, key=key)
    page = compbench.write_site(ranking, out)
    print(f"{reports.describe_leaderboard(ranking)}\n\nPage: {page}")


@app.command()
def run(
    dataset: Annotated[str, Argument(help="A dataset's name or folder.")],
    encoder: Annotated[
        str, Option(help="A Hugging Face ViT by name or folder, pixels, random-vit, or your own as module:attribute.")
    ],
    readout: Annotated[
        str,
        Option(
            help="so-opf, so-opf-learned, so-opf-learned-cold, so-opf-identity, so-opf-enhanced, dense, "
            "dense-enhanced, bilinear, mlp, attention, linear, or your own as module:attribute."
        ),
    ] = "so-opf",
    seeds: Annotated[int, Option(help="How many fits of each fold.")] = 3,
    data: Data = Path("data"),
    out: Annotated[Path | None, Option(help="By default, submissions/<dataset>/<method>.json.")] = None,
    method: Annotated[str | None, Option(help="The entry's name. By default, the encoder and the readout.")] = None,
    layer: Annotated[int | None, Option(help="Take the tokens after this block; 0 is the embeddings.")] = None,
    precision: Annotated[
        Literal["float32", "bfloat16"] | None, Option(help="By default, bfloat16 where the hardware has it.")
    ] = None,
    device: Annotated[str | None, Option(help="Such as cpu or cuda:1. By default, a GPU if there is one.")] = None,
    trust_remote_code: Annotated[
        bool, Option("--trust-remote-code", help="Let the model's repository run code of its own.")
    ] = False,
) -> None:
    """Train a readout on a frozen encoder, then save and score it."""
    # Has torch ask for huge pages. Without them, a batch of wide tokens spends as long in page faults as in sums.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    loaded = compbench.load_encoder(
        encoder, layer=layer, precision=precision, device=device, trust_remote_code=trust_remote_code
    )
    submission = compbench.run(dataset, loaded, readout, seeds=seeds, data=data, method=method)
    name = re.sub(r"[^\w-]+", "_", submission.method).strip("_")
    path = submission.save(out or Path("submissions", submission.dataset.name, f"{name}.json"))
    if submission.dataset.has_answers:
        print(reports.describe_result(compbench.score(submission)), end="\n\n")
    print(f"Submission: {path}")


@app.command()
def verify(folder: Annotated[Path, Argument(help="A dataset's folder.")]) -> None:
    """Check a dataset's checksums and promises, and audit it for shortcuts."""
    audit = compbench.verify(folder)
    print(reports.describe_audit(audit))
    if not audit.passed:
        failed = ", ".join(check.name for check in audit.checks if check.fault_count)
        raise CompbenchError(f"{folder} fails these checks: {failed}.")


@app.command()
def cache(clear: Annotated[bool, Option("--clear", help="Delete all cached features.")] = False) -> None:
    """Show the cached features, or delete them."""
    if clear:
        print(f"Freed {reports.gigabytes(compbench.clear_features())}.")
    else:
        print(reports.describe_cache(compbench.cached_features()))


@app.command()
def demo(out: Annotated[Path, Option(help="Where it all goes.")] = Path("compbench-demo")) -> None:
    """Generate a small dataset, then score and rank three simple baselines."""
    made = compbench.demo(out)
    print(reports.describe_dataset(made.dataset), end="\n\n")
    print(reports.describe_result(made.leaderboard.boards[0].ranked[0].result), end="\n\n")
    print(reports.describe_leaderboard(made.leaderboard), end="\n\n")
    print(f"Contact sheet: {reports.shown(made.dataset.folder / 'preview.png')}")
    print(f"Submissions:   {made.submissions[0].parent}\nPage:          {made.page}")


def main() -> None:
    logger = logging.getLogger("compbench")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    try:
        app(prog_name="compbench")
    except CompbenchError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except MemoryError:
        sys.exit("error: there is not enough memory.")
