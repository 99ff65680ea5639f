"""Made-up seasons: best tracks, and ensembles that scatter about them."""

from datetime import datetime

import numpy as np
import pandas as pd

from tcops.sphere import displace
from tcops.times import CYCLE, HOUR, STEP
from tcops.tracks.table import make_tracks

SYSTEM, START = "made-up", datetime(2016, 6, 1)
_BIRTHPLACES = {"AL": (14, -40), "EP": (12, -100), "WP": (11, 160)}
_FIXES, _LEADS = 41, 21


def best_tracks(storms: int, spacing_h: int = 48) -> pd.DataFrame:
    """Each lives ten days. A season has 90."""
    rng, parts = np.random.default_rng(0), []
    for k in range(storms):
        (season, order), basin = divmod(k, 90), list(_BIRTHPLACES)[k % 3]
        steps = np.linspace((-100, 20), (0, 110), _FIXES) + rng.normal(0, 25, (_FIXES, 2))
        lat, lon = displace(
            *(_BIRTHPLACES[basin] + np.array([0, -7 * (order // 3 % 7)])), steps.cumsum(axis=0)
        )
        born = START.replace(year=START.year + season) + order * spacing_h * HOUR
        fixes = {
            "time": [born + step * STEP for step in range(_FIXES)],
            "lat": lat.round(1),
            "lon": lon.round(1),
        }
        parts.append(pd.DataFrame({"storm": f"{basin}{order // 3 + 1:02d}{born.year}", **fixes}))
    return pd.concat(parts, ignore_index=True)


def ensembles(fixes: pd.DataFrame, starts: int, members: int) -> pd.DataFrame:
    """Of 120 h, from each storm's first cycles."""
    rng, parts = np.random.default_rng(1), []
    member, step = np.divmod(np.arange((members + 1) * _LEADS), _LEADS)
    for storm, own in fixes.groupby("storm"):
        lat, lon = own.lat.to_numpy(), own.lon.to_numpy()
        for first in range(0, starts * (CYCLE // STEP), CYCLE // STEP):
            drift = rng.normal(0, 10, 2) + rng.normal(0, 10, (members + 1, 1, 2))
            away = (drift + rng.normal(0, 10, (members + 1, _LEADS, 2))).cumsum(axis=1).reshape(-1, 2)
            y, x = displace(lat[first + step], lon[first + step], away)
            keys = {"storm": storm, "init": own.time.iloc[first], "member": member, "lead_h": 6 * step}
            parts.append(pd.DataFrame(keys | {"lat": y, "lon": x}))
    return make_tracks(pd.concat(parts), system=SYSTEM, members=members, mslp_hpa=980, vmax_ms=33)
