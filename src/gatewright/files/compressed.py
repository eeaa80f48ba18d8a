"""Files compressed with gzip or zstd, and the bound on what they unpack to."""

import gzip
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from gatewright.core.errors import InputError

Opener = Callable[[Path], IO[bytes]]

# Up to this size a file may be compressed by any factor.
FREELY_UNPACKED_BYTES = 256_000_000
_MAX_RATIO = 200
_BLOCK_BYTES = 1 << 20


def open_plain(path: Path) -> IO[bytes]:
    return path.open("rb")


def opener_for(path: Path) -> Opener:
    """A compressed file is unpacked once here, so that readers meet no damage and no bomb."""
    with path.open("rb") as packed:
        signature = packed.read(4)
        packed.seek(0)
        if signature.startswith(b"\x1f\x8b"):
            _check(path, packed, gzip.open, zlib.error)
            return gzip.open  # type: ignore[return-value]
        if signature == b"\x28\xb5\x2f\xfd":
            if sys.version_info >= (3, 14):
                from compression import zstd
            else:
                from backports import zstd
            _check(path, packed, zstd.open, zstd.ZstdError)
            return zstd.open  # type: ignore[return-value]
    return open_plain


def _check(path: Path, packed: IO[bytes], unpack: Any, damage: type[Exception]) -> None:
    try:
        with unpack(packed) as file:
            while file.read(_BLOCK_BYTES):
                if file.tell() > max(FREELY_UNPACKED_BYTES, _MAX_RATIO * packed.tell()):
                    raise InputError(
                        f"{path} unpacks to more than {FREELY_UNPACKED_BYTES:,} bytes and "
                        f"{_MAX_RATIO} times its size. If that is right, unpack it first."
                    )
    except (EOFError, gzip.BadGzipFile, damage) as error:
        raise InputError(
            f"{path} is cut short or damaged ({error}). Download or compress it again."
        ) from error
