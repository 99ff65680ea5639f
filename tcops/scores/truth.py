"""What forecasts are verified against."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from tcops import sphere
from tcops.advisories.fixes import ADVISORY, is_synoptic
from tcops.advisories.identity import identify
from tcops.atcf import BASINS, ID
from tcops.times import HOUR
from tcops.tracks.forecasts import Forecast
from tcops.tracks.matching import Observed, System

EXTRAPOLATION = "extrapolation"
_LIFETIME = timedelta(days=60)
_BASELINE_H = 12


def observed_between(fixes: pd.DataFrame, first: datetime, last: datetime) -> Observed:
    """A best track's fixes between the synoptic hours are mostly interpolated, and are left out."""
    near = fixes.time.between(first - _LIFETIME, last + _LIFETIME)
    return Observed(identify(fixes[near & (is_synoptic(fixes) | (fixes.quality == ADVISORY))]))


def headings(system: System) -> dict[datetime, np.ndarray]:
    """East and north parts of the direction from each fix's predecessor to it.

    A storm that stands still keeps its last heading, and the first fix takes the first one known.
    """
    lat, lon = np.array([(fix.lat, fix.lon) for fix in system.fixes.values()]).T
    way = np.vstack([[0, 0], -sphere.offset_km(lat[1:], lon[1:], lat[:-1], lon[:-1])])
    length = np.linalg.norm(way, axis=1, keepdims=True)
    unit = pd.DataFrame(way / np.where(length > 0.01, length, np.nan)).ffill().bfill()
    return dict(zip(system.fixes, unit.to_numpy(), strict=True))


def extrapolation(system: System, init: datetime, leads: np.ndarray) -> Forecast | None:
    """The last 12 h of motion, continued along its great circle."""
    now, before = system.fixes.get(init), system.fixes.get(init - _BASELINE_H * HOUR)
    if now is None or before is None:
        return None
    lat, lon = sphere.between(before.lat, before.lon, now.lat, now.lon, 1 + leads / _BASELINE_H)
    return Forecast(
        EXTRAPOLATION, system.storm, init, 0, slice(0), np.zeros(len(leads), int), leads, lat, lon
    )


def basin(system: System) -> str:
    """From the ID, or else roughly from where the storm began."""
    if ID.match(system.storm) and system.storm[:2] in BASINS.values():
        first = next(iter(system.fixes.values()))
        return "SH" if first.lat < 0 and system.storm[:2] == "IO" else system.storm[:2]
    _, lat, lon, *_ = next(iter(system.fixes.values()))
    if lat < 0:
        return "SL" if -70 < lon < 10 else "SH"
    if lon >= 30:
        return "IO" if lon < 100 else "WP"
    pacific_east_of = -100 if lat > 18 else -90 if lat > 14.5 else -84
    return "CP" if lon < -140 else "EP" if lon < pacific_east_of else "AL"
