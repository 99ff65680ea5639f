"""The storms that are active at one time."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from tcops import sphere
from tcops.advisories.fixes import ADVISORY
from tcops.advisories.identity import identify
from tcops.errors import InputError, StormListUnavailable
from tcops.times import HOUR, iso
from tcops.tracker.seed import Seed
from tcops.units import KMH_PER_MS, KNOT_MS

MAX_STORMS = 100
HISTORY = timedelta(days=60)
_DAY = 24 * HOUR
_GALE_MS = 33 * KNOT_MS


@dataclass(frozen=True)
class Storm:
    storm: str
    name: str
    key: str
    """The same through all of a system's renumberings, and for no other system."""
    aliases: tuple[str, ...]
    invest: bool
    lat: float
    lon: float
    vmax_ms: float
    mslp_hpa: float
    east_ms: float
    north_ms: float

    @property
    def seed(self) -> Seed:
        return Seed(self.storm, self.lat, self.lon, self.east_ms, self.north_ms)


@dataclass(frozen=True)
class StormList:
    storms: list[Storm]
    origin: str
    hindsight: bool = False
    """The positions come from a best track, which was not known at the time."""
    faults: list[str] = field(default_factory=list)
    """Why storms may be missing from the list."""


def _storm(history: pd.DataFrame) -> Storm:
    fix = history.iloc[-1]
    motion = np.array([fix.east_ms, fix.north_ms])
    earlier = history[history.time.between(fix.time - _DAY, fix.time - 6 * HOUR)]
    if np.isnan(motion).any() and len(earlier):
        last = earlier.iloc[-1]
        motion = (
            -sphere.offset_km(fix.lat, fix.lon, last.lat, last.lon)
            / ((fix.time - last.time) / HOUR)
            / KMH_PER_MS
        )
    measured = map(float, (fix.lat, fix.lon, fix.vmax_ms, fix.mslp_hpa, *motion))
    return Storm(fix.storm, fix["name"], fix.key, tuple(fix.aliases.split("\t")), bool(fix.invest), *measured)


def active_storms(fixes: pd.DataFrame, time: datetime, origin: str) -> StormList:
    """The systems with a fix at exactly `time`. Later fixes play no part."""
    known = identify(fixes[fixes.time.between(time - HISTORY, time)])
    current = known[known.time == time].sort_values(["storm", "key"])
    if len(current) > MAX_STORMS:
        raise InputError(f"{origin} lists {len(current)} storms at {iso(time)}; the limit is {MAX_STORMS}")
    # 90S and 90P may be active together, and both are SH90.
    twins = current[current.storm.duplicated()]
    known.loc[twins.index, "storm"] = twins.storm + twins.letter
    storms = [_storm(known[known.key == key]) for key in current.key]
    listed = {alias for storm in storms for alias in storm.aliases}
    unreadable = sorted(set(fixes.storm[(fixes.time == time) & fixes.lat.isna()]) - listed)
    faults = [f"storm {storm} lost: its position in {origin} is unreadable" for storm in unreadable]
    return StormList(storms, origin, bool((current.quality != ADVISORY).any()), faults)


def confirm_quiet(fixes: pd.DataFrame, time: datetime, origin: str) -> None:
    """Raise if a list without a storm at `time` shows that it has a gap there, or has gone stale."""
    near = identify(fixes[fixes.time.between(time - _DAY, time + _DAY, "left")])
    for _, history in near[~near.invest].groupby("key"):
        last = history.iloc[-1]
        stops_in_a_gale = last.vmax_ms >= _GALE_MS and last.tropical and fixes.time.max() < time
        if history.time.iloc[0] < time < last.time or stops_in_a_gale:
            raise StormListUnavailable(
                f"{origin} has no fix for {iso(time)}, "
                f"though it shows {last.storm} active at {iso(last.time)}"
            )


def with_fixes_at(fixes: pd.DataFrame, time: datetime) -> pd.DataFrame:
    """Add a fix at `time` for each system that has none then, but two around it at most 12 h apart."""
    added = []
    for _, history in identify(fixes[fixes.time.between(time - 12 * HOUR, time + 12 * HOUR)]).groupby("key"):
        before, after = history[history.time <= time].tail(1), history[history.time >= time].head(1)
        if (
            len(before)
            and len(after)
            and timedelta(0) < (span := after.time.item() - before.time.item()) <= 12 * HOUR
        ):
            lat, lon = sphere.between(
                before.lat, before.lon, after.lat, after.lon, (time - before.time.item()) / span
            )
            added.append(before[list(fixes)].assign(time=time, lat=lat, lon=lon))
    return pd.concat([fixes, *added], ignore_index=True)
