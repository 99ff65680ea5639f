"""NHC's HURDAT2 best tracks."""

import re

import pandas as pd

from tcops.advisories.fixes import BEST, make_fixes
from tcops.errors import InputError
from tcops.tables import datetimes, degrees, numbers
from tcops.units import KNOT_MS

_HEADER = re.compile(r'^[ "]*[A-Z]{2}\d{6}[ "]*([,;\t|])[^,;\t|\n]*\1[ "]*\d+[ ",;\t|]*$', re.M | re.I)


def is_hurdat(text: str) -> bool:
    first = _HEADER.search(text, 0, 20_000)
    return bool(first and re.match(r'[\s",;|]*\d{8}\D', text[first.end() : first.end() + 1000]))


def read_hurdat(text: str) -> pd.DataFrame:
    first = _HEADER.search(text)
    assert first
    rows, due = {}, 0
    lines = text[first.start() :].upper().split("\n")
    for number, line in enumerate(lines, text.count("\n", 0, first.start()) + 1):
        cells = [cell.strip(' "') for cell in line.split(first[1], 8)[:8]]
        if not any(cells):
            continue
        if not due and _HEADER.match(line):
            storm, name, due = cells[0], cells[1], int(cells[2])
        elif due and len(cells) == 8 and cells[0].isdigit():
            rows[number] = storm, name, cells[0] + cells[1].zfill(4), *cells[3:]
            due -= 1
        else:
            raise InputError(f"line {number} does not fit the count in the header of {storm}: {line[:60]!r}")
    if due:
        raise InputError(f"it is cut short: {due} rows of {storm} are missing")
    columns = ["storm", "name", "time", "status", "lat", "lon", "wind", "pressure"]
    table = pd.DataFrame(rows.values(), list(rows), columns, "str")
    wind, pressure = numbers(table.wind), numbers(table.pressure)
    return make_fixes(
        table,
        time=datetimes(table.time),
        lat=degrees(table.lat, "NS"),
        lon=degrees(table.lon, "EW"),
        vmax_ms=wind.where(wind > 0) * KNOT_MS,
        mslp_hpa=pressure.where(pressure > 0),
        quality=BEST,
    )
