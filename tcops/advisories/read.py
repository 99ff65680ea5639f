"""Any file of observed positions, told by its content."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from tcops import atcf, sphere
from tcops.advisories import hurdat, ibtracs, tcvitals
from tcops.advisories.fixes import ADVISORY, BEST, QUALITIES, make_fixes
from tcops.errors import InputError
from tcops.files import decode, expand, is_netcdf, naming, read_bytes
from tcops.tables import datetimes, degrees, find_header, labels, numbers, read_table, refuse

_OWN_COLUMNS = {
    "storm": "storm storm_id atcf_id id track_id sid name storm_name",
    "name": "name storm_name",
    "time": "time iso_time valid_time datetime date_time timestamp time_utc date",
    "date": "date",
    "hour": "hour",
    "lat": "lat latitude",
    "lon": "lon longitude long lng",
    "vmax_ms": "vmax_ms",
    "mslp_hpa": "mslp_hpa",
    "status": "status stage nature",
    "quality": "quality",
}
_OWN_REQUIRED = ("storm", "time", "lat", "lon")
_CONTENT = re.compile(r"^[^\S\n]*[^#\s]", re.M)  # a line that is neither blank nor a comment
_AID_RANK = {"BEST": 0, "CARQ": 1, "WRNG": 2, "OFCL": 2, "JTWC": 2}


def _from_deck(text: str, file_name: str) -> pd.DataFrame:
    """A b-deck's positions or, from an a-deck, each run's hour 0 by the most official aid."""
    deck = atcf.read_deck(text, file_name)
    deck = deck[deck.lead_h == 0].assign(rank=lambda rows: rows.aid.map(_AID_RANK).fillna(3))
    deck = deck.sort_values("rank", kind="stable").drop_duplicates(["storm", "time"])
    deck = deck[~deck.storm.str[2:4].between("80", "89") & (deck.name != "TEST")]
    return make_fixes(deck, quality=np.where(deck.aid == "BEST", BEST, ADVISORY))


def _from_own_csv(text: str) -> pd.DataFrame:
    table = read_table(text, _OWN_COLUMNS, _OWN_REQUIRED)
    refuse(table.storm, table.storm == "", "is missing")
    # The day and the time of day may stand in columns of their own.
    clock = table.hour.mask(table.time != table.date, table.time).str.replace(
        r"^(\d\d?)[zZ]?$", r"\1:00", regex=True
    )
    apart = (table.date != "") & (clock != "") & (clock.str.len() <= 11)
    time = datetimes(table.time.mask(apart, table.date + " " + clock))
    storm = labels(table.storm).str.upper()
    ids = {label: atcf.expand_id(label, first) for label, first in time.groupby(storm).min().items()}
    fixes = table.assign(
        storm=storm.map(ids), time=time, lat=degrees(table.lat, "NS"), lon=degrees(table.lon, "EW")
    )
    same = fixes.groupby(["storm", "time"])
    apart_km = sphere.distance_km(
        fixes.lat, fixes.lon, same.lat.transform("first"), same.lon.transform("first")
    )
    refuse(table.storm, apart_km > 1, "has another position for the same time on an earlier line")
    quality = table.quality.str.lower()
    return make_fixes(
        fixes,
        vmax_ms=numbers(table.vmax_ms),
        mslp_hpa=numbers(table.mslp_hpa),
        quality=quality.where(quality.isin(QUALITIES), ADVISORY),
    )


def parse_fixes(data: bytes, file_name: str, agency: str = "usa", *, fill: bool = False) -> pd.DataFrame:
    """Any of the text formats. A file with nothing in it has no fixes."""
    text = decode(data, file_name)
    if not _CONTENT.search(text):
        return make_fixes()
    if ibtracs.is_ibtracs(text):
        return ibtracs.read_csv(text, agency, fill)
    if find_header(text, _OWN_COLUMNS, _OWN_REQUIRED):
        return _from_own_csv(text)
    if atcf.is_deck(text):
        return _from_deck(text, file_name)
    if hurdat.is_hurdat(text):
        return hurdat.read_hurdat(text)
    if tcvitals.is_tcvitals(text):
        return tcvitals.read_tcvitals(text)
    raise InputError(
        "it is not TCVitals, an ATCF deck, IBTrACS, HURDAT2, or a CSV with the columns storm, time, lat "
        f"and lon. It starts {text.strip()[:60]!r}"
    )


def read_fixes(location: Path, agency: str = "usa", *, fill: bool = False) -> pd.DataFrame:
    """A file, or all the files of a folder or a pattern.

    `fill` is for starting tracks: where IBTrACS has no position by this agency, its merged one serves.
    """
    tables = []
    for path in expand(location):
        with naming(path):
            fixes = (
                ibtracs.read_netcdf(path, agency, fill)
                if is_netcdf(path)
                else parse_fixes(read_bytes(path), path.name, agency, fill=fill)
            )
        tables.append(fixes)
    return pd.concat(tables, ignore_index=True)
