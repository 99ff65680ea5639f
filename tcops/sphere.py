"""Geometry on the 6,371 km sphere. Angles are degrees, and every function broadcasts."""

import numpy as np
from numpy.typing import ArrayLike

from tcops.units import EARTH_RADIUS_KM

KM_PER_DEGREE = EARTH_RADIUS_KM * np.pi / 180


def wrap_lon(lon: ArrayLike) -> np.ndarray:
    """Into -180 <= lon < 180, leaving values already there bit for bit."""
    lon = np.asarray(lon, float)
    return np.where((lon >= -180) & (lon < 180), lon, (lon % 360 + 180) % 360 - 180)


def unit_vectors(lat: ArrayLike, lon: ArrayLike) -> np.ndarray:
    """Points as [..., 3] vectors."""
    phi, lam = np.broadcast_arrays(np.radians(np.asarray(lat, float)), np.radians(np.asarray(lon, float)))
    return np.stack([np.cos(phi) * np.cos(lam), np.cos(phi) * np.sin(lam), np.sin(phi)], axis=-1)


def lat_lon(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points in the directions of `vectors`, which need not have unit length."""
    x, y, z = np.moveaxis(vectors, -1, 0)
    return np.degrees(np.arctan2(z, np.hypot(x, y))), wrap_lon(np.degrees(np.arctan2(y, x)))


def arc_km(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Great-circle distance between unit vectors."""
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(np.linalg.norm(a - b, axis=-1) / 2, 1))


def distance_km(lat1: ArrayLike, lon1: ArrayLike, lat2: ArrayLike, lon2: ArrayLike) -> np.ndarray:
    return arc_km(unit_vectors(lat1, lon1), unit_vectors(lat2, lon2))


def _east_north(lat: ArrayLike, lon: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    lat, lon = np.asarray(lat, float), np.asarray(lon, float)
    return unit_vectors(np.zeros_like(lat), lon + 90), unit_vectors(lat + 90, lon)


def offset_km(lat1: ArrayLike, lon1: ArrayLike, lat2: ArrayLike, lon2: ArrayLike) -> np.ndarray:
    """[..., 2] east and north parts, at the first point, of the great-circle way to the second."""
    east, north = _east_north(lat1, lon1)
    target = unit_vectors(lat2, lon2)
    bearing = np.arctan2((target * east).sum(-1), (target * north).sum(-1))
    length = arc_km(unit_vectors(lat1, lon1), target)
    return np.stack([length * np.sin(bearing), length * np.cos(bearing)], axis=-1)


def displace(lat: ArrayLike, lon: ArrayLike, offset: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inverse of `offset_km`: where an east and north offset leads."""
    east, north = _east_north(lat, lon)
    way = (offset[..., :1] * east + offset[..., 1:] * north) / EARTH_RADIUS_KM
    angle = np.linalg.norm(way, axis=-1, keepdims=True)
    return lat_lon(np.cos(angle) * unit_vectors(lat, lon) + np.sinc(angle / np.pi) * way)


def between(
    lat1: ArrayLike, lon1: ArrayLike, lat2: ArrayLike, lon2: ArrayLike, share: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    """The point that lies `share` of the way along the great circle; beyond 1 it extrapolates."""
    return displace(lat1, lon1, offset_km(lat1, lon1, lat2, lon2) * np.asarray(share, float)[..., None])
