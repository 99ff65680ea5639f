"""Finding the files of fields behind a path, a folder or a pattern. Formats are told by content."""

import shutil
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

from tcops.errors import InputError
from tcops.files import is_netcdf, matches

MAX_UNZIPPED_BYTES = 100 * 10**9
_FIELD_SUFFIXES = {".grib", ".grib1", ".grib2", ".grb", ".grb1", ".grb2", ".nc", ".nc4"}
_SIDE_SUFFIXES = {".idx", ".index", ".part", ".partial", ".tmp", ".crdownload"}


class FieldFile(NamedTuple):
    path: Path
    format: str
    """grib, or the name of an xarray engine."""
    origin: str
    stamp: tuple[object, ...]

    def check_unchanged(self) -> None:
        if self.origin == str(self.path) and self.path.is_file() and _stamp(self.path) != self.stamp:
            raise InputError("the file changed while it was being read")


def _is_zarr(folder: Path) -> bool:
    return any((folder / name).exists() for name in (".zgroup", ".zmetadata", "zarr.json"))


def _format(path: Path) -> str | None:
    with path.open("rb") as file:
        head = file.read(256)
    if is_netcdf(path):
        # The NetCDF library reads the missing end of a cut classic file as zeros. SciPy refuses it.
        return "scipy" if head[:4] in (b"CDF\x01", b"CDF\x02") else "netcdf4"
    if head.startswith(b"PK\x03\x04"):
        return "zip"
    at = head.find(b"GRIB")  # a bulletin header may come first
    return "grib" if at >= 0 and head[at + 7 : at + 8] in (b"\x01", b"\x02") else None


def _stamp(path: Path) -> tuple[object, ...]:
    stats = [file.stat() for file in ([path] if path.is_file() else path.rglob("*"))]
    return path.name, sum(stat.st_size for stat in stats), max(stat.st_mtime_ns for stat in stats)


def _unzip(path: Path, scratch: Path) -> Iterator[FieldFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = [m for m in archive.infolist() if not m.is_dir() and "/._" not in f"/{m.filename}"]
            if sum(member.file_size for member in members) > MAX_UNZIPPED_BYTES:
                raise InputError(f"{path} unpacks to over the limit of {MAX_UNZIPPED_BYTES // 10**9} GB")
            for member in members:
                copy = Path(mkdtemp(dir=scratch)) / "member"
                with archive.open(member) as packed, copy.open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
                if (kind := _format(copy)) and kind != "zip":
                    yield FieldFile(copy, kind, f"{path}:{member.filename}", _stamp(path))
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{path} is a damaged or cut ZIP file: {error}") from None


def _walk(path: Path, scratch: Path, *, named: bool) -> Iterator[FieldFile]:
    if not named and (path.name.startswith(".") or path.suffix.lower() in _SIDE_SUFFIXES):
        return
    if path.is_dir() and _is_zarr(path):
        yield FieldFile(path, "zarr", str(path), _stamp(path))
    elif path.is_dir():
        for child in sorted(path.iterdir()):
            yield from _walk(child, scratch, named=False)
    elif (kind := _format(path)) == "zip":
        yield from _unzip(path, scratch)
    elif kind:
        yield FieldFile(path, kind, str(path), _stamp(path))
    elif named or path.suffix.lower() in _FIELD_SUFFIXES:
        raise InputError(
            f"{path} is empty" if not path.stat().st_size else f"{path} is not GRIB, NetCDF or Zarr"
        )


def discover(location: str, scratch: Path) -> list[FieldFile]:
    """ZIP files are unpacked into `scratch`. Files of other kinds in a folder or pattern are passed over."""
    path = Path(location).expanduser()
    files = [file for found in matches(path) for file in _walk(found, scratch, named=found == path)]
    if not files:
        raise InputError(f"{location} holds no GRIB, NetCDF or Zarr data")
    return files
