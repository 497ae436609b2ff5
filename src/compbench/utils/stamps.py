"""Stamps, by which compbench recognises a page that it wrote and that nobody has edited since.

Such a page can simply be made again, so a command may replace it without `--overwrite`. The stamp is a comment on the
page's last line. It also covers the files beside the page that cannot hold a comment, such as a site's exports.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from compbench.utils.files import check_output, content_checksum, write_whole

MAX_STAMPED_BYTES = 2**28

_STAMP = re.compile(rb"<!-- compbench ([0-9a-f ]+) -->\n")


def check_page(page: Path, overwrite: bool, companions: Sequence[str] = ()) -> None:
    """Refuse to replace a page, or the files of these names beside it, unless they are our own unedited output."""
    for path in (page, *map(page.with_name, companions)):
        check_output(path, overwrite, lambda existing: _is_unedited(existing, page))


def write_page(page: Path, content: str, overwrite: bool, companions: Mapping[str, str] | None = None) -> Path:
    """Write an HTML page with a stamp, after the check of `check_page`.

    Args:
        page: Where the page goes.
        content: The page.
        overwrite: Whether to replace files that compbench did not write, or that were edited.
        companions: The text of other files to write beside the page, by name.
    """
    companions, content = companions or {}, content.rstrip("\n") + "\n"
    check_page(page, overwrite, list(companions))
    for name, text in companions.items():
        write_whole(page.with_name(name), text)
    checksums = " ".join(content_checksum(_unix(text.encode())) for text in (content, *companions.values()))
    write_whole(page, f"{content}<!-- compbench {checksums} -->\n")
    return page


def _is_unedited(path: Path, page: Path) -> bool:
    """Return whether `path` is just as the stamp on `page` records it. `path` may be the page itself."""
    if not all(file.is_file() and file.stat().st_size <= MAX_STAMPED_BYTES for file in (path, page)):
        return False
    stamped = _unix(page.read_bytes())
    start = stamped.rfind(b"\n", 0, -1) + 1
    stamp = _STAMP.fullmatch(stamped, start)
    content = stamped[:start] if path == page else _unix(path.read_bytes())
    return stamp is not None and content_checksum(content).encode() in stamp[1].split()


def _unix(content: bytes) -> bytes:
    """A checkout with CRLF line endings is not an edit."""
    return content.replace(b"\r\n", b"\n")
