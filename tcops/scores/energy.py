"""The fair energy distance on the sphere."""

import math

import numpy as np
from numba import njit

from tcops.sphere import arc_km
from tcops.units import EARTH_RADIUS_KM

_SERIES_UP_TO_KM = 3200  # between two members; the series for arcsin is then still good to 3e-8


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


@njit(cache=True)
def _pair_sums(xyz: np.ndarray, counts: np.ndarray, close: np.ndarray, out: np.ndarray) -> None:
    for k, count in enumerate(counts):
        out[k] = _pair_sum(xyz[k, 0, :count], xyz[k, 1, :count], xyz[k, 2, :count], close[k])


def energy_distances_km(points: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """2·mean d(member, observed) − mean d(member, other member), at each lead.

    Both are unit vectors, [leads, members, 3] and [leads, 3]. NaN is a lost member.
    """
    lost = np.isnan(points[..., 0])
    counts, sums = (~lost).sum(axis=1), np.empty(len(points))
    present_first = np.take_along_axis(points, lost.argsort(axis=1, kind="stable")[..., None], axis=1)
    middle = np.nansum(points, axis=1, keepdims=True) / counts[:, None, None]
    close = np.nanmax(arc_km(points, middle), axis=1) <= _SERIES_UP_TO_KM / 2
    _pair_sums(present_first.swapaxes(1, 2).copy(), counts, close, sums)
    between = 4 * EARTH_RADIUS_KM * sums / np.maximum(counts * (counts - 1), 1)
    return 2 * np.nansum(arc_km(points, observed[:, None]), axis=1) / counts - between
