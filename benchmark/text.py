"""Reading a text file that a user wrote, within a limit."""

import gzip
import zlib
from pathlib import Path

from compbench.benchmark.errors import CompbenchError

_GZIP_MAGIC = b"\x1f\x8b"
_BLOCK_BYTES = 2**24


def read_text(path: Path, max_bytes: int) -> str:
    """Read UTF-8, gzipped or not. The caller puts the path in front of any error."""
    content = bytearray()
    try:
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MAGIC) else file
            while len(content) <= max_bytes and (block := stream.read(_BLOCK_BYTES)):
                content += block
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise CompbenchError(f"its gzip data is damaged or cut short ({error}).") from None
    except OSError as error:
        raise CompbenchError(f"{error.strerror}.") from None
    if len(content) > max_bytes:
        raise CompbenchError(f"it holds more than {max_bytes // 2**20} MiB, which is the limit.")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise CompbenchError(
            f'it is not UTF-8 text (byte {error.start}). Save it as UTF-8; in a spreadsheet, as "CSV UTF-8".'
        ) from None
