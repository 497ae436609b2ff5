"""What `compbench cache` prints."""

from collections.abc import Sequence

from compbench.baselines.features.cache import CachedFeatures, cache_limit, features_folder
from compbench.utils.markup import text_table
from compbench.utils.names import gigabytes

HEADER = ["encoder", "model id", "layer", "precision", "images", "size", "last used"]


def describe_cache(entries: Sequence[CachedFeatures]) -> str:
    if not entries:
        return "No features are cached."
    total = gigabytes(sum(entry.bytes for entry in entries))
    rows = text_table([HEADER, *map(_row, reversed(entries))], "<<><>><")
    return f"{total} of features in {features_folder()}, with a limit of {gigabytes(cache_limit())}\n{rows}"


def _row(entry: CachedFeatures) -> list[str]:
    label = entry.label
    return [
        label.encoder,
        label.model,
        "" if label.layer is None else str(label.layer),
        label.precision,
        "" if label.image_size is None else f"{label.image_size} px",
        gigabytes(entry.bytes),
        f"{entry.last_used:%Y-%m-%d %H:%M}",
    ]
