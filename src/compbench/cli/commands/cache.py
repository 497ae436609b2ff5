"""The `cache` command."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Option

import compbench
from compbench.utils.errors import CompbenchError
from compbench.utils.formatting import format_gigabytes, text_table

if TYPE_CHECKING:
    from compbench.baselines.features.cache import CachedFeatures

HEADER = ["encoder", "model id", "layer", "precision", "images", "size", "last used"]


def cache(
    clear: Annotated[bool, Option("--clear", help="Delete the cached features.")] = False,
    encoder: Annotated[
        str | None, Option(metavar="NAME", help="With --clear, delete only the features of this encoder or model id.")
    ] = None,
) -> None:
    """List or delete the cached encoder features."""
    if clear:
        print(f"Freed {format_gigabytes(compbench.clear_features(encoder))}.")
    elif encoder is not None:
        raise CompbenchError("--encoder applies only together with --clear.")
    else:
        print(_describe_cache(compbench.cached_features()))


def _describe_cache(entries: Sequence[CachedFeatures]) -> str:
    from compbench.baselines.features.cache import cache_limit, features_folder

    if not entries:
        return "No features are cached."
    total = format_gigabytes(sum(entry.bytes for entry in entries))
    rows = text_table([HEADER, *map(_row, reversed(entries))], "<<><>><")
    return f"{total} of features in {features_folder()}, with a limit of {format_gigabytes(cache_limit())}\n{rows}"


def _row(entry: CachedFeatures) -> list[str]:
    label = entry.label
    return [
        label.encoder,
        label.model,
        "" if label.layer is None else str(label.layer),
        label.precision,
        "" if label.image_size is None else f"{label.image_size} px",
        format_gigabytes(entry.bytes),
        f"{entry.last_used:%Y-%m-%d %H:%M}",
    ]
