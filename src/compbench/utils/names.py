"""File names and sizes as users see them."""

import re

MAX_SLUG_BYTES = 180


def slug(text: str) -> str:
    """Turn any text into a file name that is safe on every system."""
    return re.sub(r"[^\w-]+", "_", text).strip("_").encode()[:MAX_SLUG_BYTES].decode(errors="ignore")


def gigabytes(size: int) -> str:
    """Format a number of bytes, for example as "1.25 GB"."""
    return f"{size / 1e9:,.2f} GB"
