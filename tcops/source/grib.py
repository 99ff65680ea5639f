"""GRIB 1 and 2 messages: what each holds, and its values."""

import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

import eccodes
import numpy as np

from tcops.errors import InputError
from tcops.fields import MSL, OROGRAPHY, T2M, TP, U10, V10, Field
from tcops.grid import Layer, check_size, orient
from tcops.source.base import Memo, Record
from tcops.units import GRAVITY

Pieces = list[tuple[int, int]]
Buffer = bytes | mmap.mmap
_HEADER_BYTES = 4096
# Short name: field, factor to tcops's unit, rank. FuXi's authors take MSLET from GFS, not PRMSL.
_ON_LEVELS = {"gh": ("z", GRAVITY, 1)} | {name: (name, 1.0, 0) for name in "ztuvrq"}
_SINGLE_LEVEL = {
    "2t": (T2M, 1.0, 0),
    "10u": (U10, 1.0, 0),
    "10v": (V10, 1.0, 0),
    "msl": (MSL, 1.0, 0),
    "mslet": (MSL, 1.0, 0),
    "prmsl": (MSL, 1.0, 1),
    "tp": (TP, 1.0, 0),
    "orog": (OROGRAPHY, 1.0, 0),
}


class Identity(NamedTuple):
    field: Field
    valid: datetime
    step_h: float
    span_h: float
    factor: float
    rank: int


@contextmanager
def _opened(message: bytes, *, header_only: bool = False) -> Iterator[int]:
    try:
        handle = eccodes.codes_new_from_message(message, partial=header_only)
        try:
            yield handle
        finally:
            eccodes.codes_release(handle)
    except (eccodes.CodesInternalError, ValueError) as error:
        raise InputError(f"a GRIB message cannot be decoded: {error}") from None


def _identify(handle: int) -> Identity | None:
    get = partial(eccodes.codes_get, handle)
    name, kind = get("shortName"), get("typeOfLevel")
    if kind == "isobaricInhPa" and name in _ON_LEVELS:
        name, factor, rank = _ON_LEVELS[name]
        field = Field(name, get("level", int))
        if name == "r" and get("centre") != "ecmf":  # other centres define humidity over ice otherwise
            rank = 1
    elif kind == "surface" and name == "z":
        field, factor, rank = OROGRAPHY, 1 / GRAVITY, 1
    elif name in _SINGLE_LEVEL:
        field, factor, rank = _SINGLE_LEVEL[name]
    else:
        return None
    valid = datetime.strptime(f"{get('validityDate'):08d}{get('validityTime'):04d}", "%Y%m%d%H%M")
    run = datetime.strptime(f"{get('dataDate'):08d}{get('dataTime'):04d}", "%Y%m%d%H%M")
    step_h, span_h = (valid - run).total_seconds() / 3600, 0.0
    if field == TP:
        start, end = get("startStep", int), get("endStep", int)
        # ECMWF's GRIB 1 forecasts label a total since the run's start as instantaneous.
        span_h = step_h * (end - start) / end if end > start else step_h
        factor = 1000.0 if get("units") == "m" else 1.0
    elif get("stepType") != "instant":
        return None
    return Identity(field, valid, step_h, span_h, factor, rank)


def _decode(handle: int, factor: float) -> Layer:
    get = partial(eccodes.codes_get, handle)
    if get("gridType") not in ("regular_ll", "regular_gg") or get("alternativeRowScanning"):
        raise InputError(f"its grid is of type {get('gridType')}, not a regular latitude-longitude grid")
    rows, columns = get("Nj"), get("Ni")
    check_size(rows, columns)
    eccodes.codes_set(handle, "missingValue", 1e30)
    values = eccodes.codes_get_float_array(handle, "values")
    if get("bitmapPresent") or "complex" in get("packingType"):
        values[values > 1e29] = np.nan
    if factor != 1:
        values *= np.float32(factor)
    values = (
        values.reshape(columns, rows).T if get("jPointsAreConsecutive") else values.reshape(rows, columns)
    )
    first, last = (get(f"longitudeOf{end}GridPointInDegrees") for end in ("First", "Last"))
    way = -1 if get("iScansNegatively") else 1
    lon = first + way * np.linspace(0, (way * (last - first)) % 360 or 360, columns)
    lat = np.linspace(get("latitudeOfFirstGridPointInDegrees"), get("latitudeOfLastGridPointInDegrees"), rows)
    return orient(values, lat, lon)


def _split(data: Buffer, start: int, length: int) -> Iterator[Pieces]:
    """The byte ranges of each field in a message. In GRIB 2, several may share its first sections."""
    if data[start + 7] != 2:
        yield [(start, start + length - 4)]
        return
    sections = {0: (start, start + 16)}
    at, end = start + 16, start + length - 4
    while at < end:
        size, number = int.from_bytes(data[at : at + 4]), data[at + 4]
        if size < 5 or at + size > end:
            raise InputError("a GRIB message is damaged")
        if not (number == 6 and data[at + 5] == 254):  # 254: the bitmap before applies
            sections[number] = at, at + size
        at += size
        if number == 7:
            yield [sections[n] for n in sorted(sections)]


def _join(data: Buffer, pieces: Pieces, most: int | None = None) -> bytes:
    """A message of one field, with no piece longer than `most`."""
    parts = [data[start : min(end, start + most) if most else end] for start, end in pieces]
    if parts[0][7] == 2:
        parts[0] = parts[0][:8] + (sum(end - start for start, end in pieces) + 4).to_bytes(8)
    return b"".join([*parts, b"7777"])


def decode_message(message: bytes) -> Iterator[tuple[Identity, Layer]]:
    """The fields that tcops knows in exactly one whole message."""
    if message[:4] != b"GRIB" or message[-4:] != b"7777":
        raise InputError("the bytes are not one whole GRIB message")
    for pieces in _split(message, 0, len(message)):
        with _opened(_join(message, pieces)) as handle:
            if identity := _identify(handle):
                yield identity, _decode(handle, identity.factor)


@contextmanager
def _mapped(path: Path) -> Iterator[mmap.mmap]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        yield data


def _read(path: Path, pieces: Pieces, expected: Identity, memo: Memo) -> Layer:
    with _mapped(path) as data, _opened(_join(data, pieces)) as handle:
        if _identify(handle) != expected:
            raise InputError("the file changed while it was being read")
        return _decode(handle, expected.factor)


def scan(path: Path, origin: str) -> list[Record]:
    """A file's fields, from their headers alone."""
    try:
        extents = list(eccodes.codes_extract_offsets_sizes(str(path), eccodes.CODES_PRODUCT_GRIB))
    except eccodes.CodesInternalError as error:
        raise InputError(f"{origin} is a damaged or cut GRIB file: {error}") from None
    records = []
    with _mapped(path) as data:
        if not extents or data.find(b"GRIB", sum(extents[-1])) >= 0:
            raise InputError(f"{origin} is a damaged or cut GRIB file")
        for pieces in (pieces for extent in extents for pieces in _split(data, *extent)):
            with _opened(_join(data, pieces, _HEADER_BYTES), header_only=True) as handle:
                found = _identify(handle)
            if found:
                read = partial(_read, path, pieces, found)
                records.append(
                    Record(found.field, found.valid, origin, read, found.step_h, found.span_h, found.rank)
                )
    return records
