"""Reading users' files within limits, and writing files whole or not at all."""

import glob
import gzip
import hashlib
import io
import json
import os
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tcops.errors import InputError

MAX_TABLE_BYTES = 1_000_000_000  # all of IBTrACS as CSV is a third of this
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def read_bytes(path: Path, limit: int = MAX_TABLE_BYTES) -> bytes:
    """A file's content, unpacked if it is gzipped."""
    try:
        if path.stat().st_size > limit:
            raise InputError(f"{path} is over the limit of {limit // 10**6:,} MB")
        return unpack(path.read_bytes(), str(path), limit)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def matches(location: Path) -> list[Path]:
    """The path itself if it exists, or else what it matches as a pattern."""
    path = location.expanduser()
    found = (
        [path] if path.exists() else [Path(match) for match in sorted(glob.glob(str(path), recursive=True))]
    )
    if not found:
        raise InputError(f"no file or folder matches {location}")
    return found


def expand(location: Path) -> list[Path]:
    """The files behind a path, a folder or a pattern."""
    paths = [
        file
        for path in matches(location)
        for file in (sorted(path.glob("[!.]*")) if path.is_dir() else [path])
    ]
    if not (files := [path for path in paths if not path.is_dir()]):
        raise InputError(f"{location} holds no file")
    return files


def is_netcdf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in (b"CDF\x01", b"CDF\x02", b"CDF\x05", b"\x89HDF")


def unpack(data: bytes, origin: str, limit: int) -> bytes:
    if data[:2] != b"\x1f\x8b":
        return data
    try:
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limit + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{origin} is a damaged gzip file: {error}") from None
    if len(data) > limit:
        raise InputError(f"{origin} unpacks to over the limit of {limit // 10**6:,} MB")
    return data


def decode(data: bytes, origin: str) -> str:
    """Text with plain line feeds."""
    from charset_normalizer import from_bytes

    match = from_bytes(data, cp_isolation=_ENCODINGS, threshold=10).best()
    if match is None:
        raise InputError(f"{origin} is not text")
    return str(match).replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def naming(origin: object) -> Iterator[None]:
    """Say in which file an `InputError` arose."""
    try:
        yield
    except InputError as error:
        if str(origin) in str(error):
            raise
        raise InputError(f"{origin}: {error}") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that becomes `path`, on disk, once the block has ended without error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(data)


def to_json(value: object) -> bytes:
    return (json.dumps(value, indent=2, allow_nan=False) + "\n").encode()


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(*parts: object) -> str:
    """A short name for whatever the parts' text identifies."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
