"""Checksum stamps, by which compbench recognises an HTML page that it wrote and that nobody has edited since.

Such a page can simply be made again, so a command may replace it without `--overwrite`. The stamp is a comment on the
page's last line. It also covers sidecar files that cannot hold a comment, such as a site's CSV exports.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from compbench.utils.files import check_output, content_checksum, write_atomically

MAX_STAMPED_BYTES = 2**28

_STAMP = re.compile(rb"<!-- compbench ([0-9a-f ]+) -->\n")


def check_page(page: Path, overwrite: bool, sidecars: Sequence[str] = ()) -> None:
    """Raise an error if writing a page or its sidecar files would replace anything but unedited output."""
    for path in (page, *map(page.with_name, sidecars)):
        check_output(path, overwrite, lambda existing: _is_unedited(existing, page))


def write_page(page: Path, content: str, overwrite: bool, sidecars: Mapping[str, str] | None = None) -> Path:
    """Write an HTML page with a stamp, after checking it with `check_page`, and return its path.

    Args:
        page: The path of the page.
        content: The HTML of the page.
        overwrite: Whether to replace files that compbench did not write, or that were edited.
        sidecars: The text of other files to write beside the page, by file name.
    """
    sidecars, content = sidecars or {}, content.rstrip("\n") + "\n"
    check_page(page, overwrite, list(sidecars))
    for name, text in sidecars.items():
        write_atomically(page.with_name(name), text)
    checksums = " ".join(content_checksum(_with_lf_endings(text.encode())) for text in (content, *sidecars.values()))
    write_atomically(page, f"{content}<!-- compbench {checksums} -->\n")
    return page


def _is_unedited(path: Path, page: Path) -> bool:
    """Return whether `path` has a checksum that the stamp on `page` records. `path` may be the page itself."""
    if not all(file.is_file() and file.stat().st_size <= MAX_STAMPED_BYTES for file in (path, page)):
        return False
    stamped = _with_lf_endings(page.read_bytes())
    start = stamped.rfind(b"\n", 0, -1) + 1
    stamp = _STAMP.fullmatch(stamped, start)
    content = stamped[:start] if path == page else _with_lf_endings(path.read_bytes())
    return stamp is not None and content_checksum(content).encode() in stamp[1].split()


def _with_lf_endings(content: bytes) -> bytes:
    """Convert CRLF line endings to LF, so that a Git checkout on Windows does not count as an edit."""
    return content.replace(b"\r\n", b"\n")
