"""The table of observed positions that every advisory and best-track reader yields."""

from typing import Any

import numpy as np
import pandas as pd

from tcops.sphere import wrap_lon

ADVISORY, PROVISIONAL, BEST = "advisory", "provisional best track", "best track"
QUALITIES = (ADVISORY, PROVISIONAL, BEST)

# Column: (type, value where a format has none).
_COLUMNS: dict[str, tuple[Any, object]] = {
    "storm": ("str", ""),  # the ATCF ID, or else the file's own label
    "letter": ("str", ""),  # tells apart 90S and 90P, which share an ID
    "name": ("str", ""),
    "time": ("datetime64[s]", "NaT"),
    "lat": (float, np.nan),  # NaN: the storm is listed, but its line is unreadable
    "lon": (float, np.nan),
    "vmax_ms": (float, np.nan),
    "mslp_hpa": (float, np.nan),
    "east_ms": (float, np.nan),
    "north_ms": (float, np.nan),
    "tropical": (bool, True),  # or subtropical, or of unknown stage
    "quality": ("str", ADVISORY),
}
NOT_TROPICAL = ["DB", "DS", "ET", "EX", "LO", "WV", "PT", "MD"]


def make_fixes(table: pd.DataFrame | None = None, **constants: object) -> pd.DataFrame:
    """Complete a reader's columns. A `status` column of ATCF or IBTrACS codes sets `tropical`."""
    table = pd.DataFrame() if table is None else table
    given: dict[str, Any] = {name: table[name] for name in table} | constants

    def column(name: str, kind: Any, default: Any) -> pd.Series:
        values = given.get(name, default)
        if np.ndim(values):
            return pd.Series(values, dtype=kind).reset_index(drop=True)
        return pd.Series([values], dtype=kind).repeat(len(table)).reset_index(drop=True)

    fixes = pd.DataFrame({name: column(name, *rule) for name, rule in _COLUMNS.items()})
    if "status" in given:
        fixes["tropical"] = ~column("status", "str", "").str.upper().isin(NOT_TROPICAL)
    return fixes.assign(name=fixes["name"].str.upper(), lon=wrap_lon(fixes.lon))


def is_synoptic(fixes: pd.DataFrame) -> pd.Series:
    """At 00, 06, 12 or 18 UTC."""
    return (fixes.time.dt.hour % 6 == 0) & (fixes.time.dt.minute == 0)
