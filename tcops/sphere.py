"""Geometry on the 6,371 km sphere. Angles are degrees, and every function broadcasts."""

import numpy as np
from numpy.typing import ArrayLike

from tcops.units import EARTH_RADIUS_KM

KM_PER_DEGREE = EARTH_RADIUS_KM * np.pi / 180


def _radians(degrees: ArrayLike) -> np.ndarray:
    return np.radians(np.asarray(degrees, float))


def wrap_lon(lon: ArrayLike) -> np.ndarray:
    """Into -180 <= lon < 180, leaving values already there bit for bit."""
    lon = np.asarray(lon, float)
    outside = (lon < -180) | (lon >= 180)
    return np.where(outside, (lon % 360 + 180) % 360 - 180, lon) if outside.any() else lon.copy()


def unit_vectors(lat: ArrayLike, lon: ArrayLike) -> np.ndarray:
    """Points as [..., 3] vectors."""
    phi, lam = _radians(lat), _radians(lon)
    cosine, out = np.cos(phi), np.empty((*np.broadcast(phi, lam).shape, 3))
    out[..., 0], out[..., 1], out[..., 2] = cosine * np.cos(lam), cosine * np.sin(lam), np.sin(phi)
    return out


def lat_lon(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points in the directions of `vectors`, which need not have unit length."""
    x, y, z = np.moveaxis(vectors, -1, 0)
    return np.degrees(np.arctan2(z, np.hypot(x, y))), wrap_lon(np.degrees(np.arctan2(y, x)))


def arc_km(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Great-circle distance between unit vectors."""
    chord = a - b
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(np.sqrt(np.einsum("...i,...i", chord, chord)) / 2, 1))


def distance_km(lat1: ArrayLike, lon1: ArrayLike, lat2: ArrayLike, lon2: ArrayLike) -> np.ndarray:
    return arc_km(unit_vectors(lat1, lon1), unit_vectors(lat2, lon2))


def offset_km(lat1: ArrayLike, lon1: ArrayLike, lat2: ArrayLike, lon2: ArrayLike) -> np.ndarray:
    """[..., 2] east and north parts, at the first point, of the great-circle way to the second."""
    start, end, turn = _radians(lat1), _radians(lat2), _radians(lon2) - _radians(lon1)
    sine, cosine, height, outward = np.sin(start), np.cos(start), np.sin(end), np.cos(end) * np.cos(turn)
    east, north = np.cos(end) * np.sin(turn), cosine * height - sine * outward
    length = EARTH_RADIUS_KM * np.arctan2(np.hypot(east, north), sine * height + cosine * outward)
    bearing = np.arctan2(east, north)
    return np.stack([length * np.sin(bearing), length * np.cos(bearing)], axis=-1)


def displace(lat: ArrayLike, lon: ArrayLike, offset: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inverse of `offset_km`: where an east and north offset leads."""
    east, north, start = offset[..., 0], offset[..., 1], _radians(lat)
    angle, bearing = np.hypot(east, north) / EARTH_RADIUS_KM, np.arctan2(east, north)
    sine, cosine, up, ahead = np.sin(start), np.cos(start), np.cos(angle), np.sin(angle) * np.cos(bearing)
    outward, aside = cosine * up - sine * ahead, np.sin(angle) * np.sin(bearing)
    end = np.degrees(np.arctan2(sine * up + cosine * ahead, np.hypot(outward, aside)))
    return end, wrap_lon(np.asarray(lon, float) + np.degrees(np.arctan2(aside, outward)))


def between(
    lat1: ArrayLike, lon1: ArrayLike, lat2: ArrayLike, lon2: ArrayLike, share: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    """The point that lies `share` of the way along the great circle; beyond 1 it extrapolates."""
    return displace(lat1, lon1, offset_km(lat1, lon1, lat2, lon2) * np.asarray(share, float)[..., None])
