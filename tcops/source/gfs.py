"""NOAA's GFS at 0.25°."""

import re
from bisect import bisect_right
from datetime import datetime

from tcops.errors import InputError
from tcops.fields import MSL, T2M, TP, U10, V10, Field
from tcops.settings import Settings
from tcops.source.indexed import Entry, IndexedSource
from tcops.web import fill_key

_LINE = re.compile(r"[\d.]+:(\d{1,12}):d=(\d{10})(?:00)?:([^:]*):([^:]*):([^:]*)")
_ON_LEVELS = {"HGT": "z", "TMP": "t", "UGRD": "u", "VGRD": "v", "RH": "r", "SPFH": "q"}
_SURFACE = {
    ("TMP", "2 m above ground"): T2M,
    ("UGRD", "10 m above ground"): U10,
    ("VGRD", "10 m above ground"): V10,
    ("MSLET", "mean sea level"): MSL,
    ("PRMSL", "mean sea level"): MSL,
    ("APCP", "surface"): TP,
}
_SECOND_CHOICE = ("PRMSL", "RH")  # to MSLET, and to humidity derived from SPFH


def parse_index(index: str, run: datetime, step: int) -> dict[Field, Entry]:
    lines = []
    for text in filter(str.strip, index.splitlines()):
        if not (match := _LINE.match(text)):
            raise InputError(f"its index has a line that is not an inventory entry: {text[:60]!r}")
        if match[2] != f"{run:%Y%m%d%H}":
            raise InputError(f"its index is stale: it lists the run of {match[2]}")
        lines.append(match.groups())
    offsets = sorted({int(line[0]) for line in lines})
    ends: list[int | None] = [*offsets, None]
    entries: dict[Field, Entry] = {}
    for offset, _, name, level, period in lines:
        on_level = re.fullmatch(r"(\d{1,4}) mb", level) if name in _ON_LEVELS else None
        field = Field(_ON_LEVELS[name], int(on_level[1])) if on_level else _SURFACE.get((name, level))
        instant = f"{step} hour fcst" if step else "anl"
        if field is None or period != (f"0-{step} hour acc fcst" if field == TP else instant):
            continue
        entry = Entry(int(offset), ends[bisect_right(offsets, int(offset))], int(name in _SECOND_CHOICE))
        if field not in entries or entry.rank < entries[field].rank:
            entries[field] = entry
    return entries


class Gfs(IndexedSource):
    name = "gfs"
    credit = "Based on NOAA's Global Forecast System, altered by tcops. NOAA does not endorse this product."

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, settings.gfs.roots)
        self._templates = settings.gfs.keys

    def _keys(self, run: datetime, step: int) -> dict[str, str]:
        keys = [fill_key(template, run, step=step) for template in self._templates]
        return {f"{key}.idx": key for key in keys}

    def _parse(self, index: str, run: datetime, step: int) -> dict[Field, Entry]:
        return parse_index(index, run, step)
