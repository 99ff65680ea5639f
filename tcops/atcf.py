"""ATCF storm IDs, and the rows that a-decks and b-decks share."""

import math
import re
from datetime import datetime, timedelta
from functools import lru_cache

import pandas as pd

from tcops.errors import InputError
from tcops.units import KNOT_MS

BASINS = {"L": "AL", "E": "EP", "C": "CP", "W": "WP", "A": "IO", "B": "IO", "Q": "SL"} | dict.fromkeys(
    "SPUX", "SH"
)
ID = re.compile(r"([A-Z]{2})([0-9A-Z]\d)(\d{4})")
_ROW = re.compile(r'^[ "]*[A-Z]{2}[ "]*([,;\t|])[ "]*[0-9A-Z]?\d[ "]*\1[ "]*\d{10}[ "]*\1', re.M | re.I)
SAME_STORM = timedelta(days=30)
"""One number, unseen for longer than this, is another storm's."""


def storm_id(basin: str, number: str, first_seen: datetime) -> str:
    """The ID of the storm with this number that was about at this time.

    A southern season runs from July and takes the year in which it ends. A storm keeps its season
    across the turn of the year, which its number gives away.
    """
    month = (first_seen.month + 5) % 12 + 1 if basin == "SH" else first_seen.month
    season = first_seen.year + (basin == "SH" and first_seen.month >= 7)
    if month == 1 and "05" <= number < "50":
        season -= 1
    elif month == 12 and number == "01" and basin in ("AL", "EP", "WP", "SH"):
        season += 1
    return f"{basin}{number}{season}"


def expand_id(label: str, first_seen: datetime) -> str:
    """`21S` and `SH21` as full IDs; any other label in capitals."""
    label = re.sub(r"^S[IP](?=\d\d(\d{4})?$)", "SH", label.upper())  # both southern oceans share one series
    if (short := re.fullmatch(r"(\d\d)([A-Z])", label)) and short[2] in BASINS:
        return storm_id(BASINS[short[2]], short[1], first_seen)
    if (short := re.fullmatch(r"([A-Z]{2})(\d\d)", label)) and short[1] in BASINS.values():
        return storm_id(short[1], short[2], first_seen)
    return label


def is_invest(storm: str) -> bool:
    """Invests are 90-99, or A0 and so on once archived."""
    match = ID.match(storm)
    return bool(match and match[2] >= "90")


def is_deck(text: str) -> bool:
    return bool(_ROW.search(text, 0, 100_000))


@lru_cache(maxsize=8192)
def _degrees(cell: str, letters: str) -> float:
    match = re.fullmatch(rf"\s*(\d{{1,4}})([{letters}])\s*|\s*0\s*", cell)
    if not match or int(match[1] or 0) > (900 if letters == "NS" else 3600):
        raise ValueError(f"{cell.strip()!r} is not tenths of a degree with {' or '.join(letters)}")
    return int(match[1] or 0) / (-10 if match[2] == letters[1] else 10)


@lru_cache(maxsize=8192)
def _time(cell: str) -> datetime:
    if not re.fullmatch(r"\s*\d{10}\s*", cell):
        raise ValueError(f"{cell.strip()!r} is not YYYYMMDDHH")
    return datetime.fromisoformat(f"{cell.strip()[:8]}T{cell.strip()[8:]}")


@lru_cache(maxsize=8192)
def _measure(cell: str, least: float, most: float) -> float:
    value = float(cell) if cell.strip() else 0
    return value if least <= value <= most else math.nan


def _row(cells: list[str]) -> tuple:
    if len(cells) < 8:
        raise ValueError("it is cut short")
    cells += [""] * (28 - len(cells))
    aid, time = cells[4].strip(), _time(cells[2])
    if aid == "BEST" and cells[3].strip():
        time += timedelta(minutes=int(cells[3]))
    code = {"SI": "SH", "SP": "SH"}.get(basin := cells[0].strip(), basin) + cells[1].strip().zfill(2)
    position = _degrees(cells[6], "NS"), _degrees(cells[7], "EW")
    intensity = _measure(cells[8], 1, 300) * KNOT_MS, _measure(cells[9], 800, 1100)
    return (
        code,
        time,
        aid,
        int(cells[5].strip() or 0),
        *position,
        *intensity,
        cells[10].strip(),
        cells[27].strip(),
    )


def read_deck(text: str, file_name: str) -> pd.DataFrame:
    """One row for each fix or forecast point that has a position, however many wind radii repeat it."""
    first = _ROW.search(text)
    if first is None:
        raise InputError("it has no ATCF row")
    rows: dict[tuple, tuple] = {}
    lines = text[first.start() :].upper().replace('"', "").split("\n")
    for number, line in enumerate(lines, text.count("\n", 0, first.start()) + 1):
        try:
            if line.strip(" ,;|\t") and line[0] != "#":
                row = _row(line.split(first[1], 28))
                if row[4] or row[5]:  # aids of intensity alone give 0N, 0W
                    rows.setdefault(row[:4], row)
        except (ValueError, OverflowError) as error:
            raise InputError(f"line {number} is not an ATCF row: {error}") from None
    storms = _storms({key[:2] for key in rows}, file_name.upper())
    columns = ["storm", "time", "aid", "lead_h", "lat", "lon", "vmax_ms", "mslp_hpa", "status", "name"]
    if not rows:
        raise InputError("none of its ATCF rows has a position")
    return pd.DataFrame([(storms[row[:2]], *row[1:]) for row in rows.values()], columns=columns)


def _storms(seen: set[tuple], file_name: str) -> dict[tuple, str]:
    """Rows carry no season. It comes from the file's name if that is the storm's ID, or else the date."""
    storms: dict[tuple, str] = {}
    before = ("", datetime.min)
    for code, time in sorted(seen):
        if code != before[0] or time - before[1] > SAME_STORM:
            named = re.search(rf"\b[AB]{re.escape(code)}(\d{{4}})\b", file_name)
            trusted = named and abs(int(named[1]) - time.year) <= 1
            storm = code + named[1] if named and trusted else storm_id(code[:2], code[2:], time)
        before = code, time
        storms[before] = storm
    return storms
