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
    given = {name: table[name] for name in table} | constants
    if "status" in given:
        given["tropical"] = [code.upper() not in NOT_TROPICAL for code in np.asarray(given["status"])]
    columns = {}
    for name, (kind, default) in _COLUMNS.items():
        values = np.broadcast_to(
            np.asarray(given.get(name, default), object if kind == "str" else kind), len(table)
        )
        columns[name] = (
            pd.array([text.upper() for text in values] if name == "name" else values, "str")
            if kind == "str"
            else values
        )
    return pd.DataFrame(columns | {"lon": wrap_lon(columns["lon"])})
