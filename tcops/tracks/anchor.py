"""Shifting tracks onto an observed position, by an amount that fades out with lead."""

import logging
from datetime import datetime

import numpy as np
import pandas as pd

from tcops.sphere import displace, offset_km
from tcops.times import HOUR, iso
from tcops.tracks.forecasts import forecasts
from tcops.tracks.matching import Observed
from tcops.tracks.table import make_tracks

log = logging.getLogger(__name__)
ANCHORED, EARLY = "-anchored", "-early"


def shift_onto(
    rows: pd.DataFrame, lat: float, lon: float, fade_h: float, suffix: str = ANCHORED
) -> pd.DataFrame:
    """One forecast's rows. A member with no position at hour 0 takes the mean shift of those with one."""
    start = rows[rows.lead_h == 0]
    if start.empty:
        return rows
    shifts = pd.DataFrame(offset_km(start.lat, start.lon, lat, lon), index=start.member)
    shift = shifts.reindex(rows.member).fillna(shifts.mean()).to_numpy()
    weight = np.maximum(1 - rows.lead_h.to_numpy() / fade_h, 0)
    new_lat, new_lon = displace(rows.lat, rows.lon, shift * weight[:, None])
    return make_tracks(rows, lat=new_lat, lon=new_lon, system=rows.system + suffix)


def early_aid(
    rows: pd.DataFrame, time: datetime, lat: float, lon: float, fade_h: float
) -> pd.DataFrame | None:
    """The same tracks, timed from a later fix and shifted onto it. None if no member has that lead."""
    later = rows.assign(lead_h=rows.lead_h - (time - rows.init) / HOUR, init=time)
    return (
        shift_onto(later[later.lead_h >= 0], lat, lon, fade_h, EARLY) if (later.lead_h == 0).any() else None
    )


def anchor(tracks: pd.DataFrame, observed: Observed, fade_h: float) -> pd.DataFrame:
    """Forecasts that cannot be anchored stay as they are, under their own name, and are reported."""
    parts, left = [tracks[:0]], []
    for forecast in forecasts(tracks):
        rows, match = tracks.iloc[forecast.rows], observed.match(forecast)
        fix = None if isinstance(match, str) else match.system.fixes.get(forecast.init)
        if forecast.system.endswith((ANCHORED, EARLY)):
            parts.append(rows)
        elif fix and (forecast.lead_h == 0).any():
            parts.append(shift_onto(rows, fix.lat, fix.lon, fade_h))
        else:
            parts.append(rows)
            left.append(f"{forecast.system} {forecast.storm} {iso(forecast.init)}")
    if left:
        examples = ", ".join(left[:5]) + ", ..." * (len(left) > 5)
        log.warning(
            "%d forecasts lack an advisory or a position at hour 0, and stay raw: %s", len(left), examples
        )
    return make_tracks(pd.concat(parts, ignore_index=True))
