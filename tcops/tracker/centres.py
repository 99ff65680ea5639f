"""Finding storm centres near first guesses: the tracker's compiled inner part.

Each search cuts a window out of the grid, so its cost does not depend on the grid's size. Distances
inside a window are chords, which differ from arcs by under 0.1 %. Everything lies in this one file
because numba renews its cache only when the file of the function called has changed.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from tcops.sphere import KM_PER_DEGREE
from tcops.tracker import roles
from tcops.tracker.thresholds import Thresholds
from tcops.units import EARTH_RADIUS_KM

LAT, LON, DISTANCE, MSLP, VMAX, STEER_U, STEER_V = range(7)
MAX_CANDIDATES = 3
# Why a search found nothing. Of several causes the last listed is reported.
NOTHING, SHALLOW, NOT_CYCLONIC, COLD, OFF_GRID = range(5)

_POOL_PRESSURE_KM, _POOL_VORTICITY_KM = 30.0, 56.0
_ALONE_KM = 150.0  # an extremum is the strongest point within this distance
_CHECK_KM = 278.0
_STEERING_KM = 500.0
_HIGH_GROUND_M = 1000.0
_TROPICAL_COLD_K, _COLD_K = -0.5, -0.02


class Geometry(NamedTuple):
    north: float
    west: float
    dlat: float
    dlon: float
    wraps: bool


class _Window(NamedTuple):
    rows: np.ndarray
    columns: np.ndarray
    lat: np.ndarray
    """Radians, as is `lon`, which runs on without a jump."""
    lon: np.ndarray
    cell_km: float


@njit(cache=True)
def _cut(geometry: Geometry, rows: int, columns: int, lat: float, lon: float, reach_km: float) -> _Window:
    reach = reach_km / KM_PER_DEGREE
    row = (geometry.north - lat) / geometry.dlat
    half = reach / geometry.dlat
    kept_rows = np.arange(max(math.floor(row - half), 0), min(math.ceil(row + half) + 1, rows))
    middle = (columns - 1) * geometry.dlon / 2
    column = ((lon - geometry.west - middle + 180) % 360 - 180 + middle) / geometry.dlon
    half = min(reach / math.cos(math.radians(min(abs(lat) + reach / 2, 85.0))), 170.0) / geometry.dlon
    first, last = math.floor(column - half), math.ceil(column + half) + 1
    kept = np.arange(first, last) if geometry.wraps else np.arange(max(first, 0), min(last, columns))
    return _Window(
        kept_rows,
        kept % columns,
        np.radians(geometry.north - kept_rows * geometry.dlat),
        np.radians(geometry.west + kept * geometry.dlon),
        max(geometry.dlat, geometry.dlon) * KM_PER_DEGREE,
    )


@njit(cache=True)
def _extract(fields: np.ndarray, weights: np.ndarray, window: _Window) -> np.ndarray:
    out = np.zeros((len(window.rows), len(window.columns)))
    for f in range(len(weights)):
        if weights[f]:
            for i in range(len(window.rows)):
                row = fields[f, window.rows[i]]
                for j in range(len(window.columns)):
                    out[i, j] += weights[f] * row[window.columns[j]]
    return out


@njit(cache=True)
def _squared_km(window: _Window, lat: float, lon: float) -> np.ndarray:
    """Squared distance from a point, in radians, to every point of the window."""
    out = np.empty((len(window.lat), len(window.lon)))
    across = np.cos(window.lon - lon)
    for i in range(len(window.lat)):
        sines, cosines = math.sin(lat) * math.sin(window.lat[i]), math.cos(lat) * math.cos(window.lat[i])
        for j in range(len(across)):
            out[i, j] = 2 * EARTH_RADIUS_KM**2 * (1 - sines - cosines * across[j])
    return out


@njit(cache=True)
def _ring(values: np.ndarray, squared: np.ndarray, inner: float, outer: float) -> tuple[float, float, float]:
    """Lowest, mean and highest value between two radii; NaN if no point lies there."""
    low, high, total, count = np.inf, -np.inf, 0.0, 0
    nearest, farthest = inner**2 if inner else -1.0, outer**2
    for i in range(values.shape[0]):
        for j in range(values.shape[1]):
            if nearest <= squared[i, j] <= farthest:
                low, high = min(low, values[i, j]), max(high, values[i, j])
                total, count = total + values[i, j], count + 1
    return (low, total / count, high) if count else (np.nan, np.nan, np.nan)


@njit(cache=True)
def _pool(values: np.ndarray, half: int) -> np.ndarray:
    """The mean over a square of 2·half + 1 cells, cut off at the edges."""
    rows, columns = values.shape
    sums = np.zeros((rows + 1, columns + 1))
    for i in range(rows):
        running = 0.0
        for j in range(columns):
            running += values[i, j] - values[0, 0]
            sums[i + 1, j + 1] = sums[i, j + 1] + running
    out = np.empty_like(values)
    for i in range(rows):
        top, bottom = max(i - half, 0), min(i + half + 1, rows)
        for j in range(columns):
            left, right = max(j - half, 0), min(j + half + 1, columns)
            total = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
            out[i, j] = values[0, 0] + total / ((bottom - top) * (right - left))
    return out


@njit(cache=True)
def _vorticity(u: np.ndarray, v: np.ndarray, window: _Window, sign: float) -> np.ndarray:
    rows, columns = u.shape
    out = np.empty_like(u)
    cosine = np.maximum(np.cos(window.lat), 1e-3)
    for i in range(rows):
        up, down = max(i - 1, 0), min(i + 1, rows - 1)
        for j in range(columns):
            left, right = max(j - 1, 0), min(j + 1, columns - 1)
            dv = (v[i, right] - v[i, left]) / (window.lon[right] - window.lon[left])
            du = (u[up, j] * cosine[up] - u[down, j] * cosine[down]) / (window.lat[up] - window.lat[down])
            out[i, j] = sign * (dv - du) / (1000 * EARTH_RADIUS_KM * cosine[i])
    return out


@njit(cache=True)
def _peaks(pooled: np.ndarray, window: _Window, squared: np.ndarray, radius: float) -> list[tuple[int, int]]:
    """Inner points within `radius` that stand above all else near them."""
    found = [(0, 0) for _ in range(0)]
    for i in range(1, pooled.shape[0] - 1):
        for j in range(1, pooled.shape[1] - 1):
            top = pooled[i, j]
            # Of equal neighbours only the first passes.
            if (
                squared[i, j] <= radius**2
                and top > max(pooled[i, j - 1], pooled[i - 1, j - 1], pooled[i - 1, j], pooled[i - 1, j + 1])
                and top >= max(pooled[i, j + 1], pooled[i + 1, j - 1], pooled[i + 1, j], pooled[i + 1, j + 1])
                and top >= _ring(pooled, _squared_km(window, window.lat[i], window.lon[j]), 0.0, _ALONE_KM)[2]
            ):
                found.append((i, j))
    return found


@njit(cache=True)
def _centroid(values: np.ndarray, window: _Window, i: int, j: int, radius: float) -> tuple[float, float]:
    """The centre of the excess over the mean at `radius`, sought from a peak until it stands still."""
    lat, lon = window.lat[i], window.lon[j]
    for _ in range(20):
        squared = _squared_km(window, lat, lon)
        level = _ring(values, squared, radius - window.cell_km / 2, radius + window.cell_km / 2)[1]
        total = east = north = 0.0
        for i in range(values.shape[0]):
            for j in range(values.shape[1]):
                if squared[i, j] < radius**2 and values[i, j] > level:
                    weight = (
                        (values[i, j] - level) * (1 - squared[i, j] / radius**2) * math.cos(window.lat[i])
                    )
                    total += weight
                    east += weight * (window.lon[j] - lon)
                    north += weight * (window.lat[i] - lat)
        if not total > 0:
            break
        lat, lon = lat + north / total, lon + east / total
        if math.hypot(east, north) / total * EARTH_RADIUS_KM < 0.05:
            break
    return lat, lon


@njit(cache=True)
def _search(
    fields: np.ndarray,
    weights: np.ndarray,
    geometry: Geometry,
    limits: Thresholds,
    guess: np.ndarray,
    out: np.ndarray,
) -> int:
    lat, lon, radius = guess[0], guess[1], guess[2]
    cell = max(geometry.dlat, geometry.dlon) * KM_PER_DEGREE
    check = max(_CHECK_KM, 2 * cell)
    radius = max(radius, 1.5 * cell)
    margin = max(_STEERING_KM, check + cell)
    window = _cut(geometry, fields.shape[1], fields.shape[2], lat, lon, radius + margin)
    if min(len(window.rows), len(window.columns)) < 3:
        return OFF_GRID
    has = np.abs(weights).sum(axis=1) > 0
    layers = [_extract(fields, weights[role], window) for role in range(len(weights))]
    from_guess = _squared_km(window, math.radians(lat), math.radians(lon))
    depth = -layers[roles.PRESSURE]
    spin = _vorticity(layers[roles.LOW_U], layers[roles.LOW_V], window, 1.0 if lat >= 0 else -1.0)
    pooled_depth = _pool(depth, round(_POOL_PRESSURE_KM / cell))
    pooled_spin = _pool(spin, round(_POOL_VORTICITY_KM / cell))
    min_spin = limits.min_vorticity * min(1.0, KM_PER_DEGREE / cell)
    edge = min(from_guess[0].min(), from_guess[-1].min(), from_guess[:, 0].min(), from_guess[:, -1].min())
    cause = OFF_GRID if edge < _ALONE_KM**2 or from_guess.min() > cell**2 else NOTHING

    lows = [(0.0, 0.0) for _ in range(0)]
    for by_pressure in (True, False):
        pooled, raw = (pooled_depth, depth) if by_pressure else (pooled_spin, spin)
        for i, j in _peaks(pooled, window, from_guess, radius + cell):
            if not by_pressure and pooled[i, j] < min_spin:
                continue
            squared = _squared_km(window, window.lat[i], window.lon[j])
            if by_pressure:
                _, mean, highest = _ring(pooled, squared, check - cell / 2, check + cell / 2)
                # Pressure reduced to sea level through a mountain has false lows of a few hPa.
                ground = _ring(layers[roles.GROUND], squared, 0.0, cell)[1]
                needed = 100 * limits.min_depth_hpa * (5 if ground > _HIGH_GROUND_M else 1)
                if not (pooled[i, j] - mean >= needed and pooled[i, j] > highest):
                    cause = max(cause, SHALLOW)
                    continue
                if has[roles.LOW_U] and _ring(pooled_spin, squared, 0.0, max(_ALONE_KM, cell))[2] < min_spin:
                    cause = max(cause, NOT_CYCLONIC)
                    continue
                lows.append((window.lat[i], window.lon[j]))
            elif sum([_squared_km(window, y, x)[i, j] < check**2 for y, x in lows]):
                continue
            warmth = layers[roles.WARMTH]
            core = _ring(warmth, squared, 0.0, max(_ALONE_KM, cell))[1]
            core -= _ring(warmth, squared, margin - max(100.0, cell), margin)[1]
            if core < (
                _COLD_K if abs(math.degrees(window.lat[i])) > limits.extratropical_lat else _TROPICAL_COLD_K
            ):
                cause = max(cause, COLD)
                continue

            y, x = _centroid(raw, window, i, j, max(limits.centroid_km, 2 * cell))
            cosine = math.sin(y) * math.sin(math.radians(lat))
            cosine += math.cos(y) * math.cos(math.radians(lat)) * math.cos(x - math.radians(lon))
            distance = EARTH_RADIUS_KM * math.acos(min(cosine, 1.0))
            worst = out[:, DISTANCE].argmax()
            if distance > min(radius, out[worst, DISTANCE]):
                continue
            centre = out[worst]
            centre[:] = np.nan
            centre[LAT], centre[LON], centre[DISTANCE] = math.degrees(y), math.degrees(x), distance
            squared = _squared_km(window, y, x)
            if has[roles.PRESSURE]:
                centre[MSLP] = _ring(layers[roles.PRESSURE], squared, 0.0, max(_ALONE_KM, cell))[0] / 100
            if has[roles.SURFACE_U]:
                speed = layers[roles.SURFACE_U] ** 2 + layers[roles.SURFACE_V] ** 2
                centre[VMAX] = math.sqrt(_ring(speed, squared, 0.0, check)[2])
            if has[roles.STEER_U]:
                # A disc that the grid's edge cuts would average part of the storm's own wind.
                rim = min(squared[0].min(), squared[-1].min(), squared[:, 0].min(), squared[:, -1].min())
                reach = min(_STEERING_KM, math.sqrt(max(rim, 0.0)))
                centre[STEER_U] = _ring(layers[roles.STEER_U], squared, 0.0, reach)[1]
                centre[STEER_V] = _ring(layers[roles.STEER_V], squared, 0.0, reach)[1]
    return cause


@njit(cache=True, nogil=True)
def find_centres(
    fields: np.ndarray,
    weights: np.ndarray,
    geometry: Geometry,
    limits: Thresholds,
    members: np.ndarray,
    guesses: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Search [members, fields, rows, columns] around each guess (lat, lon, radius in km).

    Returns [guesses, MAX_CANDIDATES, 7] centres, in no order and with an infinite DISTANCE where
    there is none, and for each guess the cause to report if it has none at all.
    """
    centres = np.full((len(guesses), MAX_CANDIDATES, 7), np.inf)
    causes = np.empty(len(guesses), np.int64)
    for k in range(len(guesses)):
        causes[k] = _search(fields[members[k]], weights, geometry, limits, guesses[k], centres[k])
    return centres, causes
