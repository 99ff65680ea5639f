"""IBTrACS, as CSV or NetCDF."""

from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd

from tcops.advisories.fixes import BEST, PROVISIONAL, make_fixes
from tcops.atcf import expand_id
from tcops.errors import InputError
from tcops.tables import datetimes, find_header, map_distinct, numbers, read_table
from tcops.units import KNOT_MS

_REQUIRED = ("sid", "iso_time", "nature", "lat", "lon")
_TEXTS = ("sid", "name", "iso_time", "nature", "track_type", "usa_atcf_id", "usa_status")


def _own(agency: str) -> list[str]:
    """The variables that hold this agency's latitude, longitude, wind and pressure."""
    position, intensity = ("", "wmo_") if agency == "merged" else (f"{agency}_",) * 2
    return [f"{position}lat", f"{position}lon", f"{intensity}wind", f"{intensity}pres"]


def _measured(agency: str, fill: bool) -> list[str]:
    return list(dict.fromkeys(_own(agency) + _own("merged") * fill))


def is_ibtracs(text: str) -> bool:
    return find_header(text, {name: name for name in _REQUIRED}, _REQUIRED) is not None


def read_csv(text: str, agency: str, fill: bool) -> pd.DataFrame:
    measured = _measured(agency, fill)
    columns, position = {name: name for name in (*_TEXTS, *measured)}, measured[:2]
    if find_header(text, columns, position) is None:
        raise InputError(
            f"it has no {position[0].upper()} column; set verification.agency=merged for LAT and LON"
        )
    table = read_table(text, columns, ["sid", "iso_time", *position], wide=True)
    table = table[table.sid != ""]  # the row of units
    return _fixes(table.assign(**{name: numbers(table[name]) for name in measured}), agency, fill)


def read_netcdf(path: Path, agency: str, fill: bool) -> pd.DataFrame:
    import netCDF4

    try:
        with netCDF4.Dataset(path) as data:
            measured = _measured(agency, fill)
            if absent := [name for name in (*_TEXTS, *measured) if name not in data.variables]:
                raise InputError(f"it is NetCDF, but not IBTrACS: it has no variable {absent[0]}")
            data.set_auto_chartostring(False)
            storm, step = np.nonzero(~np.ma.getmaskarray(data["lat"][:]))
            table = {
                name: data[name][:][storm, step].astype(float).filled(np.nan).round(4) for name in measured
            }
            for name in _TEXTS:
                data[name].set_auto_mask(False)
                letters = data[name][:][(storm, step)[: data[name].ndim - 1]]
                table[name] = np.char.strip(letters.view(f"S{letters.shape[1]}").ravel().astype(str))
    except (OSError, RuntimeError) as error:
        raise InputError(f"it cannot be opened as NetCDF: {error}") from None
    return _fixes(pd.DataFrame(table), agency, fill)


def _fixes(table: pd.DataFrame, agency: str, fill: bool) -> pd.DataFrame:
    values = table[_own(agency)].to_numpy()
    unplaced = np.isnan(values[:, :2]).any(axis=1)
    if fill:
        values = np.where(unplaced[:, None], table[_own("merged")], values)
    track_type = table.track_type.str.lower()
    table = table.assign(
        **dict(zip(("y", "x", "wind", "pres"), values.T, strict=True)),
        quality=map_distinct(track_type, lambda kind: PROVISIONAL if "provisional" in kind else BEST, "str"),
        status=table.usa_status.where((table.usa_status != "") & (agency == "usa") & ~unplaced, table.nature),
    )
    table = table[~track_type.str.contains("spur") & table.y.notna() & table.x.notna()]
    # A basin crosser has each of its IDs on part of its rows; rows with none take a neighbour's.
    ids = (
        table.usa_atcf_id.str.upper().replace("", None).groupby(table.sid).ffill().groupby(table.sid).bfill()
    )
    return make_fixes(
        table,
        storm=map_distinct(ids.fillna(table.sid), lambda label: expand_id(label, datetime.min), "str"),
        time=datetimes(table.iso_time),
        lat=table.y,
        lon=table.x,
        vmax_ms=table.wind * KNOT_MS,
        mslp_hpa=table.pres,
    )
