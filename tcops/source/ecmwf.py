"""ECMWF's open IFS data at 0.25°."""

import json
from datetime import datetime

from tcops.errors import InputError
from tcops.fields import MSL, T2M, TP, U10, V10, Field
from tcops.settings import Settings
from tcops.source.indexed import Entry, IndexedSource
from tcops.web import fill_key

CREDIT = (
    "Based on data and products of the European Centre for Medium-Range Weather Forecasts (ECMWF, "
    "www.ecmwf.int), modified by tcops, under CC BY 4.0 (https://creativecommons.org/licenses/by/4.0/). "
    "ECMWF accepts no liability for any error or omission in the data, their availability, or any loss "
    "or damage arising from their use."
)
_FOLDERS = (
    (datetime(2024, 2, 28, 6), "ifs/0p25"),
    (datetime(2024, 1, 31, 6), "0p25"),
    (datetime.min, "0p4-beta"),
)
_ONE_STREAM_FROM = datetime(2026, 5, 12, 6)
_SURFACE = {"2t": T2M, "10u": U10, "10v": V10, "msl": MSL, "tp": TP}
_ON_LEVELS = {"gh": "z"} | {name: name for name in "ztuvrq"}


def key_stem(template: str, run: datetime, step: int, stream: str, kind: str) -> str:
    """A key without its extension, in the layout of the run's era."""
    folder = next(name for since, name in _FOLDERS if run >= since)
    return fill_key(template, run, folder=folder, stream=stream, step=step, type=kind)


def parse_index(index: str, run: datetime, step: int) -> dict[Field, Entry]:
    entries: dict[Field, Entry] = {}
    try:
        for line in map(json.loads, filter(str.strip, index.splitlines())):
            if (line["date"], line["time"]) != (f"{run:%Y%m%d}", f"{run:%H%M}"):
                raise InputError(f"its index is stale: it lists the run of {line['date']} {line['time']}")
            param = line["param"]
            if line["step"] != str(step) or "number" in line:
                continue
            if line["levtype"] == "pl" and param in _ON_LEVELS:
                field = Field(_ON_LEVELS[param], int(line["levelist"]))
            elif line["levtype"] == "sfc" and param in _SURFACE:
                field = _SURFACE[param]
            else:
                continue
            start, length = int(line["_offset"]), int(line["_length"])
            if start < 0 or length <= 0:
                raise ValueError("an impossible byte range")
            if param != "z" or field not in entries:  # gh is there in every era, so all cycles use it
                entries[field] = Entry(start, start + length)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"its index is not ECMWF's JSON lines: {error!r}") from None
    return entries


class Ecmwf(IndexedSource):
    name = "ecmwf"
    credit = CREDIT

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, settings.ecmwf.roots)
        self._template = settings.ecmwf.key

    def _keys(self, run: datetime, step: int) -> dict[str, str]:
        stream = "scda" if run.hour % 12 and run < _ONE_STREAM_FROM else "oper"
        stem = key_stem(self._template, run, step, stream, "fc")
        return {f"{stem}.index": f"{stem}.grib2"}

    def _parse(self, index: str, run: datetime, step: int) -> dict[Field, Entry]:
        return parse_index(index, run, step)

    def advice(self, time: datetime) -> str:
        return (
            "Open data has had FuXi's 13 levels only since March 2024; "
            "for runs without them use ERA5: --source era5."
        )
