"""The track table: one row for each system, storm, start, member and lead."""

import io

import numpy as np
import pandas as pd

from tcops import tables
from tcops.atcf import expand_id
from tcops.errors import InputError
from tcops.sphere import wrap_lon

FORECAST = ["system", "storm", "init"]
KEY = [*FORECAST, "member", "lead_h"]
REQUIRED = [*KEY, "lat", "lon"]
OPTIONAL = ["mslp_hpa", "vmax_ms", "members"]
MAX_LEAD_H = 10_000
_TYPES = {"system": "str", "storm": "str", "init": "datetime64[s]", "member": int}
_HEADINGS = {name: name for name in REQUIRED + OPTIONAL} | {"lat": "lat latitude", "lon": "lon longitude"}


def make_tracks(table: pd.DataFrame, **constants: object) -> pd.DataFrame:
    """Complete, type, round and sort a reader's rows. Repeated rows go; rows that conflict are refused."""
    table = table.assign(**constants).reindex(columns=REQUIRED + OPTIONAL)
    table = table.astype({name: _TYPES.get(name, float) for name in table})
    table = table.round({"lead_h": 4, "lat": 4, "lon": 4, "mslp_hpa": 2, "vmax_ms": 2})
    table["lon"] = wrap_lon(table.lon).round(4)
    if table.duplicated(KEY).any():
        table = table.drop_duplicates([*KEY, "lat", "lon"])
        for row in table[table.duplicated(KEY)].head(1).itertuples():
            raise InputError(
                f"{row.system} has two positions for {row.storm} from {row.init}, member {row.member}, "
                f"at {row.lead_h:g} h"
            )
    return table.sort_values(KEY).reset_index(drop=True)


def no_tracks() -> pd.DataFrame:
    return make_tracks(pd.DataFrame())


def is_track_csv(text: str) -> bool:
    return tables.find_header(text, _HEADINGS, ["lat", "lon"]) is not None


def from_csv(text: str) -> pd.DataFrame:
    return _from_cells(tables.read_table(text, _HEADINGS, REQUIRED))


def from_parquet(data: bytes) -> pd.DataFrame:
    try:
        table = pd.read_parquet(io.BytesIO(data))
    except (OSError, ValueError) as error:
        raise InputError(f"it is a damaged Parquet file: {error}") from None
    return from_frame(table)


def from_frame(table: pd.DataFrame) -> pd.DataFrame:
    """Check a table that someone else made."""
    table = table.rename(columns=lambda name: str(name).lower()).reset_index(drop=True)
    if absent := [name for name in REQUIRED if name not in table]:
        raise InputError(f"it lacks the columns {', '.join(absent)}")
    table = table.reindex(columns=list(_HEADINGS)).set_axis(table.index + 1)
    texts = [name for name in table if name in FORECAST[:2] or table[name].dtype.kind not in "iufM"]
    texts += ["init"] * (table.init.dtype.kind in "iu")
    return _from_cells(table.assign(**{name: table[name].astype("str").fillna("") for name in texts}))


def _from_cells(cells: pd.DataFrame) -> pd.DataFrame:
    for name in ("member", "members", "mslp_hpa"):
        if cells[name].dtype.kind == "O":
            grouped = cells[name].str.fullmatch(r"[1-9]\d?[.,]\d{3}")
            tables.refuse(cells[name], grouped, "may have a thousands separator; write it without")
    table = pd.DataFrame(
        {name: tables.numbers(cells[name], required=name in KEY) for name in ("member", "lead_h", *OPTIONAL)}
    )
    for name in ("system", "storm"):
        tables.refuse(cells[name], cells[name] == "", "is missing")
        table[name] = tables.labels(cells[name])
    for name, most in (("member", 10**6), ("members", 10**6), ("lead_h", MAX_LEAD_H)):
        tables.refuse(cells[name], (table[name] < 0) | (table[name] > most), f"is outside 0 to {most:,}")
        tables.refuse(cells[name], name != "lead_h" and table[name] % 1 > 0, "is not a whole number")
    init = tables.datetimes(cells.init)
    runs = init.groupby([table.storm, init])
    storm = np.array([expand_id(*run) for run in runs.size().index], object)[runs.ngroup()]
    return make_tracks(
        table,
        storm=storm,
        init=init,
        lat=tables.degrees(cells.lat, "NS"),
        lon=tables.degrees(cells.lon, "EW"),
    )
