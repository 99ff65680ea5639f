"""Matrices of the spherical-harmonic transform between vorticity and wind.

Coefficients are [m, 2, ..., n]: zonal wavenumber, cosine or sine part, total wavenumber. They are
those of vorticity times the Earth's radius, in m/s. With streamfunction ψ and velocity potential χ,
A = dP/dφ and B = mP/cos φ, the wind's Fourier coefficients are u = −Aψ + Bχ′ and v = Bψ − Aχ′.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import sph_legendre_p_all

from tcops.grid import Grid


class Legendre(NamedTuple):
    """[m, n, latitude] matrices from vorticity coefficients to each field's Fourier coefficients."""

    vorticity: np.ndarray
    u: np.ndarray
    v: np.ndarray


def laplacian(truncation: int) -> np.ndarray:
    """n(n + 1), the eigenvalues of −∇² on the unit sphere."""
    n = np.arange(truncation + 1.0)
    return n * (n + 1)


def legendre(truncation: int, lat: np.ndarray) -> Legendre:
    """P is scaled so that the integral of P² over sin φ is 1."""
    colatitude = np.radians(90 - np.clip(lat, -89.9999, 89.9999))
    p, slope = np.sqrt(2 * np.pi) * sph_legendre_p_all(truncation, truncation, colatitude, diff_n=1)
    p, slope = (x[:, : truncation + 1].transpose(1, 0, 2) for x in (p, slope))
    inverse = np.concatenate([[0], -1 / laplacian(truncation)[1:]])[:, None]
    m = np.arange(truncation + 1)[:, None, None]
    return Legendre(p, slope * inverse, m * p / np.sin(colatitude) * inverse)


def fourier(truncation: int, lon: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[longitude, 2m] bases: (cos, sin) for u and vorticity, and (−sin, cos) for v."""
    angle = np.radians(lon)[:, None] * np.arange(truncation + 1)
    cos, sin = np.cos(angle), np.sin(angle)
    return np.stack([cos, sin], -1).reshape(len(lon), -1), np.stack([-sin, cos], -1).reshape(len(lon), -1)


def inverse_fourier(basis: np.ndarray) -> np.ndarray:
    """[2m, longitude], for longitudes that circle the globe evenly."""
    weight = np.full(basis.shape[1], 2 / len(basis))
    weight[:2] /= 2
    return (basis * weight).T


@lru_cache(maxsize=4)
def wind_analysis(truncation: int, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """[m, latitude, n] matrices from u's and v's Fourier coefficients to vorticity's.

    A least-squares fit weighted by area, of rotational and divergent wind together. It is exact for
    a resolved flow on any latitudes, and leaves zero the waves that the grid cannot resolve.
    """
    weight = np.sqrt(np.cos(np.radians(grid.lat)))
    resolved = min(truncation, (grid.columns - 1) // 2, grid.rows - 3)
    _, to_u, to_v = legendre(truncation, grid.lat)
    from_u, from_v = np.zeros((2, truncation + 1, grid.rows, truncation + 1))
    for m in range(resolved + 1):
        n = slice(max(m, 1), resolved + 1)
        # u + v sees ψ + χ′ alone and u − v sees ψ − χ′ alone, so the fit splits in two.
        bases = ((to_u[m, n] + sign * to_v[m, n]) * weight for sign in (1, -1))
        plus, minus = (np.linalg.solve(basis @ basis.T, basis * weight).T for basis in bases)
        from_u[m, :, n], from_v[m, :, n] = (plus + minus) / 2, (plus - minus) / 2
    return from_u, from_v


def vorticity_from_wind(truncation: int, grid: Grid, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    """[m, 2, n] from winds on a global grid."""
    parts = zip((u, v), fourier(truncation, grid.lon), wind_analysis(truncation, grid), strict=True)
    from_u, from_v = (
        (inverse_fourier(basis) @ wind.T).reshape(truncation + 1, 2, -1) @ fit for wind, basis, fit in parts
    )
    return from_u + from_v
