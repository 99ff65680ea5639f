"""The user's own places, and what a forecast means for each."""

import math
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
from numba import njit

from tcops import tables
from tcops.errors import InputError
from tcops.files import decode, naming, read_bytes
from tcops.products.strike import RADII_KM, Paths
from tcops.sphere import unit_vectors, wrap_lon
from tcops.units import EARTH_RADIUS_KM

MAX_PLACES = 20_000
_COLUMNS = {"name": "name place site city location", "lat": "lat latitude", "lon": "lon longitude long lng"}
_AT_ONCE = 500


def read_places(path: Path | None) -> pd.DataFrame:
    if path is None:
        return pd.DataFrame(columns=list(_COLUMNS))
    with naming(path):
        cells = tables.read_table(decode(read_bytes(path, 20 * 10**6), str(path)), _COLUMNS, list(_COLUMNS))
        if len(cells) > MAX_PLACES:
            raise InputError(f"it has {len(cells):,} places; the limit is {MAX_PLACES:,}")
        lat, lon = tables.degrees(cells.lat, "NS"), wrap_lon(tables.degrees(cells.lon, "EW"))
    return cells.assign(name=tables.labels(cells["name"]), lat=lat, lon=lon).reset_index(drop=True)


@njit(cache=True)
def _closest(
    places: np.ndarray, column: np.ndarray, ends: np.ndarray, start_h: np.ndarray, end_h: np.ndarray
) -> np.ndarray:
    """[(angle, lead), places, members]. `ends` holds each arc's start, its direction there, and its end."""
    out = np.full((2, len(places), column.max() + 1), -2.0)
    for p, (x, y, z) in enumerate(places):
        for k in range(len(column)):
            (ax, ay, az), (sx, sy, sz), (bx, by, bz) = ends[k, 0], ends[k, 1], ends[k, 2]
            along, ahead = x * ax + y * ay + z * az, x * sx + y * sy + z * sz
            cos_length, sin_length = bx * ax + by * ay + bz * az, bx * sx + by * sy + bz * sz
            at_end = x * bx + y * by + z * bz
            abreast = ahead > 0 and along * sin_length > ahead * cos_length
            cosine = math.hypot(along, ahead) if abreast else max(along, at_end)
            if cosine > out[0, p, column[k]]:
                share = (
                    math.atan2(ahead, along) / math.atan2(sin_length, cos_length)
                    if abreast
                    else 1.0 * (at_end > along)
                )
                out[0, p, column[k]], out[1, p, column[k]] = (
                    cosine,
                    start_h[k] + share * (end_h[k] - start_h[k]),
                )
    out[0] = np.arccos(np.minimum(out[0], 1.0))
    return out


def closest_approaches(paths: Paths, lat: np.ndarray, lon: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Distance in km and lead, each [places, members], exact for the great-circle path."""
    before = np.arange(len(paths.member)) - paths.continues
    a, b = paths.points[before], paths.points
    way = b - a * (a * b).sum(axis=1, keepdims=True)
    length = np.linalg.norm(way, axis=1, keepdims=True)
    ends = np.stack([a, np.where(length > 1e-9, way / np.maximum(length, 1e-9), 0), b], axis=1)
    column = np.unique(paths.member, return_inverse=True)[1]
    angle, lead_h = _closest(unit_vectors(lat, lon), column, ends, paths.lead_h[before], paths.lead_h)
    return angle * EARTH_RADIUS_KM, lead_h


def assess_places(places: pd.DataFrame, paths: Paths, members: int, init: datetime) -> pd.DataFrame:
    """Probabilities over all N members; distances and the time over those in which the storm was found."""
    parts = []
    for first in range(0, len(places), _AT_ONCE):
        part = places[first : first + _AT_ONCE]
        km, lead_h = closest_approaches(paths, part.lat, part.lon)
        probability = {
            f"probability_{radius:g}km": ((km <= radius).sum(axis=1) / members).round(4)
            for radius in RADII_KM
        }
        median, near, far = np.quantile(km, (0.5, 0.1, 0.9), axis=1).round(1)
        lead = np.median(lead_h, axis=1).round(1)
        time = np.datetime64(init, "s") + (lead * 3600).round().astype("timedelta64[s]")
        closest = {"closest_km": median, "closest_km_p10": near, "closest_km_p90": far}
        parts.append(part.assign(**probability, **closest, closest_lead_h=lead, closest_time=time))
    return pd.concat(parts).sort_values(["probability_120km", "closest_km"], ascending=[False, True])
