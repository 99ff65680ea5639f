"""Which observed system a forecast is about."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np
import pandas as pd

from tcops.atcf import is_invest
from tcops.sphere import arc_km, unit_vectors
from tcops.times import HOUR
from tcops.tracks.forecasts import Forecast

_BY_PLACE_KM, _BY_PLACE_H = 300, 12
_BY_ID_KM, _BY_ID_KM_PER_H = 500, 15


class Fix(NamedTuple):
    time: datetime
    lat: float
    lon: float
    point: np.ndarray
    tropical: bool
    quality: str


@dataclass(frozen=True, eq=False)
class System:
    """One weather system as observed."""

    storm: str
    """Its first numbered ID or, if it stayed an invest, its key."""
    key: str
    aliases: frozenset[str]
    fixes: dict[datetime, Fix]
    """In order of time."""


class Match(NamedTuple):
    system: System
    by_id: bool
    distance_km: float


class Observed:
    def __init__(self, identified: pd.DataFrame) -> None:
        self.systems: dict[str, System] = {}
        self._at: dict[datetime, list[System]] = defaultdict(list)
        times = identified.time.to_numpy().astype("datetime64[s]").tolist()
        points = unit_vectors(identified.lat, identified.lon)
        columns = (
            identified[name].tolist() for name in ("key", "aliases", "lat", "lon", "tropical", "quality")
        )
        for time, point, key, aliases, lat, lon, tropical, quality in zip(
            times, points, *columns, strict=True
        ):
            if key not in self.systems:
                names = aliases.split("\t")
                numbered = next((name for name in names if not is_invest(name)), key)
                self.systems[key] = System(numbered, key, frozenset(names), {})
            self.systems[key].fixes[time] = Fix(time, lat, lon, point, tropical, quality)
            self._at[time].append(self.systems[key])
        self._times = sorted(self._at)

    def between(self, first: datetime, last: datetime) -> list[tuple[System, Fix]]:
        times = self._times[bisect_left(self._times, first) : bisect_right(self._times, last)]
        return [(system, system.fixes[time]) for time in times for system in self._at[time]]

    def match(self, forecast: Forecast) -> Match | str:
        """By ID if place and time bear it out, or else by place and time alone. Failing both, why."""
        ensemble = forecast.ensemble if len(forecast.ensemble.leads) else forecast.control.ensemble
        named = nearest = None
        confirmed = overlaps = False
        for lead_h, mean in zip(ensemble.leads, ensemble.mean, strict=True):
            time = forecast.init + float(lead_h) * HOUR
            for system in self._at.get(time, ()):
                overlaps = True
                found = Match(
                    system, forecast.storm in system.aliases, float(arc_km(mean, system.fixes[time].point))
                )
                if found.by_id and named is None:
                    named, confirmed = found, found.distance_km <= _BY_ID_KM + _BY_ID_KM_PER_H * lead_h
                if lead_h <= _BY_PLACE_H and found.distance_km <= (
                    nearest.distance_km if nearest else _BY_PLACE_KM
                ):
                    nearest = found
            if named or nearest:
                break
        if named and confirmed and (named.distance_km <= _BY_PLACE_KM or nearest is None):
            return named
        if nearest:
            return nearest
        if named:
            return f"the storm with this ID is {named.distance_km:.0f} km away, and no other is near"
        return (
            "no observed storm has this ID or is near" if overlaps else "no position is observed at its times"
        )
