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
_compiled = njit(cache=True, error_model="numpy")  # without a test before each division, loops use vectors


class Geometry(NamedTuple):
    north: float
    west: float
    dlat: float
    dlon: float
    wraps: bool


class _Window(NamedTuple):
    first_row: int
    first_column: int
    """It may lie beyond either end of a grid that wraps."""
    lat: np.ndarray
    """Radians, as is `lon`, which runs on without a jump."""
    lon: np.ndarray
    sin_lat: np.ndarray
    cos_lat: np.ndarray


@_compiled
def _half_width(lat: float, reach: float) -> float:
    """In longitude, of a disc about this latitude. All are radians."""
    return math.asin(math.sin(reach) / math.cos(lat)) if abs(lat) + reach < 1.55 else 2.96


@_compiled
def _cut(geometry: Geometry, rows: int, columns: int, lat: float, lon: float, reach_km: float) -> _Window:
    reach = reach_km / EARTH_RADIUS_KM
    row, half = (geometry.north - math.degrees(lat)) / geometry.dlat, math.degrees(reach) / geometry.dlat
    top, bottom = max(math.floor(row - half), 0), min(math.ceil(row + half) + 1, rows)
    middle = (columns - 1) * geometry.dlon / 2
    column = ((math.degrees(lon) - geometry.west - middle + 180) % 360 - 180 + middle) / geometry.dlon
    half = math.degrees(_half_width(lat, reach)) / geometry.dlon
    left, right = math.floor(column - half), math.ceil(column + half) + 1
    if not geometry.wraps:
        left, right = max(left, 0), min(right, columns)
    lats = np.radians(geometry.north - np.arange(top, bottom) * geometry.dlat)
    lons = np.radians(geometry.west + np.arange(left, right) * geometry.dlon)
    return _Window(top, left, lats, lons, np.sin(lats), np.cos(lats))


@_compiled
def _extract(fields: np.ndarray, weights: np.ndarray, window: _Window) -> np.ndarray:
    """A weighted sum of fields."""
    out, done = np.zeros((len(window.lat), len(window.lon))), 0
    while done < out.shape[1]:  # twice if the window crosses the grid's seam
        first = (window.first_column + done) % fields.shape[2]
        count = min(out.shape[1] - done, fields.shape[2] - first)
        for f, weight in enumerate(weights):
            if not weight:
                continue
            for i in range(out.shape[0]):
                row = np.uint64(window.first_row + i)  # unsigned indexes spare a test for negative ones
                for j in range(count):
                    out[i, np.uint64(done + j)] += weight * fields[f, row, np.uint64(first + j)]
        done += count
    return out


@_compiled
def _near(window: _Window, lat: float, lon: float, reach_km: float) -> tuple[int, int, np.ndarray]:
    """The first row and column of a box that holds a disc, and its points' squared km from the centre."""
    reach = 1.01 * reach_km / EARTH_RADIUS_KM
    lon += 2 * math.pi * round(((window.lon[0] + window.lon[-1]) / 2 - lon) / (2 * math.pi))
    top, bottom = len(window.lat) - np.searchsorted(window.lat[::-1], np.array([lat + reach, lat - reach]))
    half = _half_width(lat, reach)
    left, right = np.searchsorted(window.lon, np.array([lon - half, lon + half]))
    out, across = np.empty((bottom - top, right - left)), np.cos(window.lon[left:right] - lon)
    sine, cosine = math.sin(lat), math.cos(lat)
    for i in range(len(out)):
        sines, cosines = sine * window.sin_lat[top + i], cosine * window.cos_lat[top + i]
        for j in range(len(across)):
            out[i, j] = 2 * EARTH_RADIUS_KM**2 * (1 - sines - cosines * across[j])
    return top, left, out


@_compiled
def _ring(
    values: np.ndarray, near: tuple[int, int, np.ndarray], inner: float, outer: float
) -> tuple[float, float, float]:
    """Lowest, mean and highest value between two radii; NaN if no point lies there."""
    top, left, squared = near
    low, high, total, count = np.inf, -np.inf, 0.0, 0
    nearest, farthest = inner**2 if inner else -1.0, outer**2
    for i in range(squared.shape[0]):
        row = values[top + i, left:]
        for j in range(squared.shape[1]):
            if nearest <= squared[i, j] <= farthest:
                low, high = min(low, row[j]), max(high, row[j])
                total, count = total + row[j], count + 1
    return (low, total / count, high) if count else (np.nan, np.nan, np.nan)


@_compiled
def _arc_km(lat1: float, lon1: float, lat2: float, lon2: float) -> float:
    cosine = math.sin(lat1) * math.sin(lat2) + math.cos(lat1) * math.cos(lat2) * math.cos(lon1 - lon2)
    return EARTH_RADIUS_KM * math.acos(min(cosine, 1.0))


@_compiled
def _edge_km(window: _Window, lat: float, lon: float) -> float:
    """From a point to the window's nearest side; negative outside it."""
    half = (window.lon[-1] - window.lon[0]) / 2
    aside = abs((lon - window.lon[0] - half + math.pi) % (2 * math.pi) - math.pi)
    across = math.asin(math.sin(min(half - aside, math.pi / 2)) * math.cos(lat))
    return EARTH_RADIUS_KM * min(window.lat[0] - lat, lat - window.lat[-1], across)


@_compiled
def _pool(values: np.ndarray, half: int) -> np.ndarray:
    """The mean over a square of 2·half + 1 cells, cut off at the edges."""
    rows, columns = values.shape
    down, out, counts = np.zeros(columns + 2 * half), np.zeros_like(values), np.empty(columns)
    for j in range(columns):
        counts[j] = min(j + half + 1, columns) - max(j - half, 0)
    inner = down[half:]
    for i in range(rows):
        top, bottom, total = max(i - half, 0), min(i + half + 1, rows), out[i]
        down[:] = 0
        for row in values[top:bottom]:
            for j in range(columns):
                inner[j] += row[j] - values[0, 0]
        for shift in range(2 * half + 1):
            shifted = down[shift:]
            for j in range(columns):
                total[j] += shifted[j]
        for j in range(columns):
            total[j] = values[0, 0] + total[j] / (counts[j] * (bottom - top))
    return out


@_compiled
def _vorticity(u: np.ndarray, v: np.ndarray, window: _Window, sign: float) -> np.ndarray:
    """Centred differences, and one-sided ones at the edges."""
    rows, columns = u.shape
    out, dv = np.empty_like(u), np.empty(columns)
    cosine = np.maximum(window.cos_lat, 1e-3)
    for i in range(rows):
        up, down = max(i - 1, 0), min(i + 1, rows - 1)
        factor = sign / (1000 * EARTH_RADIUS_KM * cosine[i])
        per_lon = factor / (window.lon[2] - window.lon[0])
        per_lat = factor / (window.lat[up] - window.lat[down])
        dv[0], dv[-1] = 2 * (v[i, 1] - v[i, 0]), 2 * (v[i, -1] - v[i, -2])
        for j in range(columns - 2):
            dv[j + 1] = v[i, j + 2] - v[i, j]
        for j in range(columns):
            out[i, j] = per_lon * dv[j] - per_lat * (u[up, j] * cosine[up] - u[down, j] * cosine[down])
    return out


@_compiled
def _peaks(
    pooled: np.ndarray, window: _Window, near: tuple[int, int, np.ndarray], radius: float, least: float
) -> list[tuple[int, int]]:
    """Inner points within `radius` that reach `least`, and stand above all else near them."""
    first_row, first_column, squared = near
    found = [(0, 0) for _ in range(0)]
    for i in range(max(first_row, 1), min(first_row + squared.shape[0], pooled.shape[0] - 1)):
        for j in range(max(first_column, 1), min(first_column + squared.shape[1], pooled.shape[1] - 1)):
            top = pooled[i, j]
            # Of equal neighbours only the first passes.
            if (
                top >= least
                and top > max(pooled[i, j - 1], pooled[i - 1, j - 1], pooled[i - 1, j], pooled[i - 1, j + 1])
                and top >= max(pooled[i, j + 1], pooled[i + 1, j - 1], pooled[i + 1, j], pooled[i + 1, j + 1])
                and squared[i - first_row, j - first_column] <= radius**2
            ):
                around = _near(window, window.lat[i], window.lon[j], _ALONE_KM)
                if top >= _ring(pooled, around, 0.0, _ALONE_KM)[2]:
                    found.append((i, j))
    return found


@_compiled
def _centroid(
    values: np.ndarray, window: _Window, lat: float, lon: float, radius: float, cell: float
) -> tuple[float, float]:
    """The centre of the excess over the mean at `radius`, sought from a peak until it stands still."""
    for _ in range(20):
        top, left, squared = near = _near(window, lat, lon, radius + cell / 2)
        level = _ring(values, near, radius - cell / 2, radius + cell / 2)[1]
        total = east = north = 0.0
        for i in range(squared.shape[0]):
            for j in range(squared.shape[1]):
                excess = values[top + i, left + j] - level
                if squared[i, j] < radius**2 and excess > 0:
                    weight = excess * (1 - squared[i, j] / radius**2) * window.cos_lat[top + i]
                    total += weight
                    east += weight * (window.lon[left + j] - lon)
                    north += weight * (window.lat[top + i] - lat)
        if not total > 0:
            break
        lat, lon = lat + north / total, lon + east / total
        if math.hypot(east, north) / total * EARTH_RADIUS_KM < 0.05:
            break
    return lat, lon


class _Scene(NamedTuple):
    """One member's fields."""

    fields: np.ndarray
    weights: np.ndarray
    geometry: Geometry
    cell_km: float


@_compiled
def _disc(scene: _Scene, lat: float, lon: float, reach_km: float) -> tuple[_Window, tuple]:
    window = _cut(scene.geometry, scene.fields.shape[1], scene.fields.shape[2], lat, lon, reach_km)
    return window, _near(window, lat, lon, reach_km)


@_compiled
def _layer(scene: _Scene, role: int, window: _Window) -> np.ndarray:
    return _extract(scene.fields, scene.weights[role], window)


@_compiled
def _is_cold(scene: _Scene, lat: float, lon: float, outer: float, extratropical_lat: float) -> bool:
    if not scene.weights[roles.WARMTH].any():
        return False
    window, near = _disc(scene, lat, lon, outer)
    warmth = _layer(scene, roles.WARMTH, window)
    core = _ring(warmth, near, 0.0, max(_ALONE_KM, scene.cell_km))[1]
    core -= _ring(warmth, near, outer - max(100.0, scene.cell_km), outer)[1]
    return core < (_COLD_K if abs(math.degrees(lat)) > extratropical_lat else _TROPICAL_COLD_K)


@_compiled
def _measure(scene: _Scene, lat: float, lon: float, check: float, centre: np.ndarray) -> None:
    """A centre's pressure, wind and steering, as far as the fields show them."""
    window, near = _disc(scene, lat, lon, check)
    if scene.weights[roles.PRESSURE].any():
        pressure = _layer(scene, roles.PRESSURE, window)
        centre[MSLP] = _ring(pressure, near, 0.0, max(_ALONE_KM, scene.cell_km))[0] / 100
    if scene.weights[roles.SURFACE_U].any():
        speed = _layer(scene, roles.SURFACE_U, window) ** 2 + _layer(scene, roles.SURFACE_V, window) ** 2
        centre[VMAX] = math.sqrt(_ring(speed, near, 0.0, check)[2])
    if scene.weights[roles.STEER_U].any():
        window, near = _disc(scene, lat, lon, _STEERING_KM)
        # A disc that the grid's edge cuts would average part of the storm's own wind.
        reach = min(_STEERING_KM, max(_edge_km(window, lat, lon), 0.0))
        for role, column in ((roles.STEER_U, STEER_U), (roles.STEER_V, STEER_V)):
            centre[column] = _ring(_layer(scene, role, window), near, 0.0, reach)[1]


@_compiled
def _search(scene: _Scene, limits: Thresholds, guess: np.ndarray, out: np.ndarray) -> int:
    lat, lon, cell = math.radians(guess[0]), math.radians(guess[1]), scene.cell_km
    radius, check = max(guess[2], 1.5 * cell), max(_CHECK_KM, 2 * cell)
    core, centroid = max(_ALONE_KM, cell), max(limits.centroid_km, 2 * cell)
    reach = radius + max(check + _POOL_PRESSURE_KM, centroid + _ALONE_KM) + 1.5 * cell
    window = _cut(scene.geometry, scene.fields.shape[1], scene.fields.shape[2], lat, lon, reach)
    if min(len(window.lat), len(window.lon)) < 3:
        return OFF_GRID
    searched = _near(window, lat, lon, radius + cell)
    depth = -_layer(scene, roles.PRESSURE, window)
    winds = _layer(scene, roles.LOW_U, window), _layer(scene, roles.LOW_V, window)
    spin = _vorticity(winds[0], winds[1], window, 1.0 if lat >= 0 else -1.0)
    pooled_depth = _pool(depth, round(_POOL_PRESSURE_KM / cell))
    pooled_spin = _pool(spin, round(_POOL_VORTICITY_KM / cell))
    min_spin = limits.min_vorticity * min(1.0, KM_PER_DEGREE / cell)
    cause = OFF_GRID if _edge_km(window, lat, lon) < _ALONE_KM else NOTHING

    lows = [(0.0, 0.0) for _ in range(0)]
    for by_pressure in (True, False):
        pooled, raw, least = (pooled_depth, depth, -np.inf) if by_pressure else (pooled_spin, spin, min_spin)
        for i, j in _peaks(pooled, window, searched, radius + cell, least):
            y, x = window.lat[i], window.lon[j]
            if by_pressure:
                near = _near(window, y, x, check + cell / 2)
                _, mean, highest = _ring(pooled, near, check - cell / 2, check + cell / 2)
                # Pressure reduced to sea level through a mountain has false lows of a few hPa.
                spot, beneath = _disc(scene, y, x, cell)
                ground = _ring(_layer(scene, roles.GROUND, spot), beneath, 0.0, cell)[1]
                needed = 100 * limits.min_depth_hpa * (5 if ground > _HIGH_GROUND_M else 1)
                if not (pooled[i, j] - mean >= needed and pooled[i, j] > highest):
                    cause = max(cause, SHALLOW)
                    continue
                if scene.weights[roles.LOW_U].any() and _ring(pooled_spin, near, 0.0, core)[2] < min_spin:
                    cause = max(cause, NOT_CYCLONIC)
                    continue
                lows.append((y, x))
            elif sum([_arc_km(y, x, low[0], low[1]) < check for low in lows]):
                continue
            if _is_cold(scene, y, x, max(_STEERING_KM, check + cell), limits.extratropical_lat):
                cause = max(cause, COLD)
                continue
            y, x = _centroid(raw, window, y, x, centroid, cell)
            distance, centre = _arc_km(y, x, lat, lon), out[out[:, DISTANCE].argmax()]
            if distance <= min(radius, centre[DISTANCE]):
                centre[:] = np.nan
                centre[LAT], centre[LON], centre[DISTANCE] = math.degrees(y), math.degrees(x), distance
                _measure(scene, y, x, check, centre)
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
    cell_km = max(geometry.dlat, geometry.dlon) * KM_PER_DEGREE
    for k in range(len(guesses)):
        causes[k] = _search(
            _Scene(fields[members[k]], weights, geometry, cell_km), limits, guesses[k], centres[k]
        )
    return centres, causes
