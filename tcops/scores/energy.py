"""The fair energy distance on the sphere."""

import math

import numpy as np
from numba import njit

from tcops.sphere import arc_km
from tcops.units import EARTH_RADIUS_KM

_SERIES_UP_TO = 0.25  # half a chord of 3,200 km, where the series for arcsin is still good to 3e-8


@njit(cache=True, fastmath=True)
def _pair_sum(x: np.ndarray, y: np.ndarray, z: np.ndarray, close: bool) -> float:
    """Half the angle, summed over unordered pairs. The series lets the loop use vector instructions."""
    total = 0.0
    for i in range(1, len(x)):
        if close:
            for j in range(i):
                s = ((x[i] - x[j]) ** 2 + (y[i] - y[j]) ** 2 + (z[i] - z[j]) ** 2) / 4
                total += math.sqrt(s) * (1 + s * (1 / 6 + s * (3 / 40 + s * (15 / 336 + s * (105 / 3456)))))
        else:
            for j in range(i):
                total += math.asin(
                    min(math.sqrt((x[i] - x[j]) ** 2 + (y[i] - y[j]) ** 2 + (z[i] - z[j]) ** 2) / 2, 1.0)
                )
    return total


def energy_distance_km(points: np.ndarray, observed: np.ndarray) -> float:
    """2·mean d(member, observed) − mean d(member, other member), from unit vectors; NaN is a lost member."""
    points = points[np.isfinite(points[:, 0])]
    count = len(points)
    to_observed = 2 * float(arc_km(points, observed).mean())
    if count < 2:
        return to_observed
    close = np.linalg.norm(points - points.mean(axis=0), axis=1).max() <= _SERIES_UP_TO
    x, y, z = points.T.copy()
    return to_observed - 4 * EARTH_RADIUS_KM * _pair_sum(x, y, z, close) / (count * (count - 1))
