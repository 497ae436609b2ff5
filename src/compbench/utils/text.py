"""Size-limited readers for text files that users supply.

Error messages call the file "it", and callers put its path in front.
"""

import gzip
import re
import tomllib
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

from compbench.utils.errors import CompbenchError

MAX_TOML_BYTES = 2**20

_GZIP_MAGIC = b"\x1f\x8b"
_ZIP_MAGIC = b"PK\x03\x04", b"PK\x05\x06"
_BLOCK_BYTES = 2**24


def read_text(path: Path, max_bytes: int) -> str:
    """Read a UTF-8 file that is plain, gzipped or the only file in a zip, up to `max_bytes` of content."""
    content = bytearray()
    try:
        with _decompressed(path) as stream:
            while len(content) <= max_bytes and (block := stream.read(_BLOCK_BYTES)):
                content += block
    except (gzip.BadGzipFile, zipfile.BadZipFile, EOFError, zlib.error) as error:
        raise CompbenchError(f"its zip or gzip data is damaged or truncated ({error}).") from None
    except OSError as error:
        raise CompbenchError(f"{error.strerror or error}.") from None
    if len(content) > max_bytes:
        raise CompbenchError(f"it holds more than {max_bytes // 2**20} MiB, which is the limit.")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise CompbenchError(
            f'it is not UTF-8 text (byte {error.start}). Save it as UTF-8; in a spreadsheet, as "CSV UTF-8".'
        ) from None


def read_toml(path: Path) -> dict[str, Any]:
    """Read a TOML file that may have any line endings."""
    try:
        return tomllib.loads(re.sub(r"\r\n?", "\n", read_text(path, MAX_TOML_BYTES)))
    except tomllib.TOMLDecodeError as error:
        raise CompbenchError(f"it is not valid TOML: {error}") from None
    except RecursionError:
        raise CompbenchError("it is nested too deeply.") from None


@contextmanager
def _decompressed(path: Path) -> Iterator[IO[bytes] | gzip.GzipFile]:
    with path.open("rb") as file:
        if file.peek(4).startswith(_ZIP_MAGIC):
            with zipfile.ZipFile(file) as archive, archive.open(_only_member(archive)) as member:
                yield gzip.GzipFile(fileobj=member) if member.name.lower().endswith(".gz") else member
        else:
            yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MAGIC) else file


def _only_member(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    # macOS adds hidden files such as __MACOSX/._preds.csv to every zip that it makes.
    members = [
        each for each in archive.infolist() if not (each.is_dir() or PurePosixPath(each.filename).name[:1] == ".")
    ]
    if "[Content_Types].xml" in archive.namelist() or "content.xml" in archive.namelist():
        raise CompbenchError('it is an office document, not text. In a spreadsheet, save it as "CSV UTF-8".')
    if len(members) != 1:
        raise CompbenchError(f"it is a zip of {len(members)} files. Zip only one file, or unzip it.")
    if members[0].flag_bits & 1 or members[0].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise CompbenchError("it is a zip with a password or an unusual compression method. Unzip it first.")
    return members[0]
