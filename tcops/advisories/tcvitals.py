"""TCVitals, the advisories that NCEP's models start from.

The format is fixed-width, but real archives hold flags in the separators, tabs, and values that are
too wide and shift the rest. So a line is anchored on its date and position, not sliced.
"""

import math
import re

import numpy as np
import pandas as pd

from tcops.advisories.fixes import NOT_TROPICAL, make_fixes
from tcops.atcf import BASINS, SAME_STORM, storm_id
from tcops.errors import InputError

_HEAD = re.compile(r"^\W*[A-Z]{2,4}\W+(\d\d?)([A-Z])\W*(.{0,14}?)\W*(\d{8})\D(\d{4}|0)(?!\d)", re.M | re.I)
_POSITION = re.compile(r"[^\d-]{1,3}(\d{1,3})([NS])[^\d-]{1,3}(-?\d{1,4})([EW])")
_NUMBER = re.compile(r"-?\d{1,9}")


def is_tcvitals(text: str) -> bool:
    return bool(_HEAD.search(text, 0, 20_000))


def _measurements(rest: str) -> tuple[float, ...]:
    """Lat, lon, heading, speed, pressure and wind from what follows the time."""
    position = _POSITION.match(rest)
    if not position or int(position[1]) > 900 or abs(int(position[3])) > 3600:
        return (math.nan,) * 6
    lat = int(position[1]) / (10 if position[2] == "N" else -10)
    lon = int(position[3]) / (10 if position[4] == "E" else -10)
    heading, speed, pressure, _, _, wind = [*map(int, _NUMBER.findall(rest, position.end())[:6]), *[-9] * 6][
        :6
    ]
    return lat, lon, heading, speed / 10, pressure, wind


def read_tcvitals(text: str) -> pd.DataFrame:
    rows: list[tuple[object, ...]] = []
    for number, line in enumerate(text.upper().split("\n"), 1):
        if head := _HEAD.match(line):
            digits, letter, name, date, clock = head.groups()
            rows.append(
                (
                    number,
                    digits.zfill(2),
                    letter,
                    name,
                    date + clock.zfill(4),
                    line[150:152],
                    *_measurements(line[head.end() :]),
                )
            )
        elif (
            line.strip(' \t,;"\x00\x1a')
            and not line.startswith("#")
            and (rows or re.search(r"\d[NS]\W+\d+[EW]", line))
        ):
            raise InputError(f"line {number} is not a TCVitals record: {line[:60]!r}")
    columns = [
        "line",
        "number",
        "letter",
        "name",
        "stamp",
        "kind",
        "lat",
        "lon",
        "heading",
        "speed",
        "pressure",
        "wind",
    ]
    if not rows:
        return make_fixes()
    table = pd.DataFrame(rows, columns=columns)
    table["time"] = pd.to_datetime(table.stamp, format="%Y%m%d%H%M", errors="coerce")
    if table.time.isna().any():
        raise InputError(f"line {table.line[table.time.isna()].iloc[0]} has an impossible date")
    table = table[~table.number.between("50", "89") & (table.name != "TEST")]
    table = table.sort_values(["letter", "number", "time"], kind="stable")
    code = table.number + table.letter
    starts = (code != code.shift()) | (table.time.diff() > SAME_STORM)
    # The obsolete letters O and T are parts of the western Pacific.
    ids = [storm_id(BASINS.get(row.letter, "WP"), row.number, row.time) for row in table[starts].itertuples()]
    speed = table.speed.where(table.speed.between(0, 50) & table.heading.between(0, 360))
    return make_fixes(
        table,
        storm=np.array(ids, object)[starts.cumsum() - 1],
        east_ms=speed * np.sin(np.radians(table.heading)),
        north_ms=speed * np.cos(np.radians(table.heading)),
        mslp_hpa=table.pressure.where(table.pressure.between(800, 1100)),
        tropical=(table.number < "90") & ~table.kind.isin(NOT_TROPICAL),
        vmax_ms=table.wind.where(table.wind > 0),
    )
