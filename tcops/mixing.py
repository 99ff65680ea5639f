"""The compiled sums behind members' initial states. Each works on one channel, and frees the interpreter."""

import numpy as np
from numba import njit

DRAWS, ENTRIES = 3, 5
"""Weights come in multiples of these, so that 15 of them at a time stay in registers."""
_BLOCK = 1024


@njit(inline="always", fastmath={"contract"})
def _add(total: float, w: tuple, x: tuple) -> float:
    return total + w[0] * x[0] + w[1] * x[1] + w[2] * x[2] + w[3] * x[3] + w[4] * x[4]


@njit(inline="always")
def _five(row: np.ndarray, k: int) -> tuple:
    return row[k], row[k + 1], row[k + 2], row[k + 3], row[k + 4]


@njit(cache=True, nogil=True)
def perturb(base: np.ndarray, sign: int, change: np.ndarray, limits: np.ndarray, out: np.ndarray) -> None:
    """Within the limits, or within the base itself where that lies outside them."""
    factor, low, high = np.float32(sign), limits[0], limits[1]
    for i in range(len(out)):
        value, floor, ceiling = base[i] + factor * change[i], min(base[i], low), max(base[i], high)
        out[i] = floor if value < floor else ceiling if value > ceiling else value


@njit(cache=True, nogil=True, fastmath={"contract"})
def combine(
    entries: tuple[np.ndarray, ...],
    channel: int,
    weights: np.ndarray,
    base: np.ndarray,
    limits: np.ndarray,
    recipes: np.ndarray,
    states: tuple[np.ndarray, ...],
) -> None:
    """For each recipe (draw, sign), a state is base + sign · Σ weights[draw, k] · entries[k].

    Every draw takes the same operations, so a state's bits do not depend on its place or its company.
    """
    totals, f = np.empty(len(weights) * _BLOCK, np.float32), np.float32
    for start in range(0, len(base), _BLOCK):
        part = slice(start, start + _BLOCK)
        totals[:] = 0
        for first in range(0, len(weights), DRAWS):
            sums = totals[first * _BLOCK :]
            for k in range(0, weights.shape[1], ENTRIES):
                a, b = entries[k][channel, part], entries[k + 1][channel, part]
                c, d = entries[k + 2][channel, part], entries[k + 3][channel, part]
                e = entries[k + 4][channel, part]
                w0, w1 = _five(weights[first], k), _five(weights[first + 1], k)
                w2 = _five(weights[first + 2], k)
                for i in range(len(a)):
                    x = f(a[i]), f(b[i]), f(c[i]), f(d[i]), f(e[i])
                    sums[i] = _add(sums[i], w0, x)
                    sums[i + _BLOCK] = _add(sums[i + _BLOCK], w1, x)
                    sums[i + 2 * _BLOCK] = _add(sums[i + 2 * _BLOCK], w2, x)
        for index, (draw, sign) in enumerate(recipes):
            perturb(base[part], sign, totals[draw * _BLOCK :], limits, states[index][channel, part])
