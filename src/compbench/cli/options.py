"""Options that several commands have."""

from pathlib import Path
from typing import Annotated

from typer import Option

Data = Annotated[Path, Option(help="The folder that holds the datasets, one dataset's folder, or hf://datasets/O/N.")]
Key = Annotated[Path | None, Option(help="A private test's answer key, or a folder of keys.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]
