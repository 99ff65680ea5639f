"""Regular latitude-longitude grids, always held north to south and west to east."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tcops.errors import InputError
from tcops.fields import Field

MAX_POINTS = 30_000_000  # a global 0.05° grid has 26 million
_TOLERANCE = 0.03  # of a step: passes float32 coordinates and Gaussian latitudes


@dataclass(frozen=True)
class Grid:
    """`west` is in 0-360, and `east` exceeds it, beyond 360 if the grid crosses Greenwich."""

    north: float
    south: float
    west: float
    east: float
    rows: int
    columns: int

    @classmethod
    def whole_globe(cls, rows: int, columns: int) -> "Grid":
        """From pole to pole, and eastward from Greenwich."""
        return cls(90.0, -90.0, 0.0, 360 - 360 / columns, rows, columns)

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.columns

    @property
    def lat(self) -> np.ndarray:
        return np.linspace(self.north, self.south, self.rows)

    @property
    def lon(self) -> np.ndarray:
        return np.linspace(self.west, self.east, self.columns)

    @property
    def dlat(self) -> float:
        return (self.north - self.south) / (self.rows - 1)

    @property
    def dlon(self) -> float:
        return (self.east - self.west) / (self.columns - 1)

    @property
    def wraps(self) -> bool:
        return abs(self.dlon * self.columns - 360) < 0.1 * self.dlon

    @property
    def is_global(self) -> bool:
        return self.wraps and min(self.north, -self.south) > 90 - 1.1 * self.dlat

    def matches(self, other: "Grid") -> bool:
        """The same points, but for the rounding of their coordinates."""
        corners = [(grid.north, grid.south, grid.west, grid.east) for grid in (self, other)]
        return self.shape == other.shape and np.allclose(corners[0], corners[1], rtol=0, atol=2e-3)

    def __str__(self) -> str:
        return (
            f"{self.rows}×{self.columns} at {self.dlat:.4g}°×{self.dlon:.4g}° "
            f"(latitude {self.north:g} to {self.south:g}, longitude {self.west:g} to {self.east:g})"
        )


class Layer(NamedTuple):
    """One field, [rows, columns]."""

    grid: Grid
    values: np.ndarray


class Snapshot(NamedTuple):
    """Several fields at one time, [..., fields, rows, columns]."""

    grid: Grid
    fields: tuple[Field, ...]
    values: np.ndarray


def check_size(rows: int, columns: int) -> None:
    if rows * columns > MAX_POINTS:
        raise InputError(f"a grid of {rows}×{columns} is over the limit of {MAX_POINTS:,} points")


def _is_even(axis: np.ndarray) -> bool:
    step = (axis[-1] - axis[0]) / (len(axis) - 1)
    return step > 0 and np.abs(axis - np.linspace(axis[0], axis[-1], len(axis))).max() <= _TOLERANCE * step


def orient(values: np.ndarray, lat: np.ndarray, lon: np.ndarray) -> Layer:
    """Put [lat, lon] values, in any order and longitude convention, on their `Grid`."""
    lat = np.asarray(lat, float)
    # np.unique also drops a column that repeats the first at 360°.
    east, columns = np.unique(np.round(np.asarray(lon, float), 4) % 360, return_index=True)
    if len(lat) < 2 or len(east) < 2:
        raise InputError("the grid has fewer than two latitudes or longitudes")
    if lat[0] < lat[-1]:
        lat, values = lat[::-1], values[::-1]
    gaps = np.diff(east, prepend=east[-1] - 360)
    first = int(gaps.argmax()) if gaps.max() > 1.5 * gaps.min() else 0
    east, columns = np.concatenate([east[first:], east[:first] + 360]), np.roll(columns, -first)
    if not (_is_even(-lat) and _is_even(east) and np.abs(lat).max() <= 90.001):
        raise InputError("the grid is not a regular latitude-longitude grid")
    north, south, west, last = (round(float(x), 4) for x in (lat[0], lat[-1], east[0], east[-1]))
    grid = Grid(north, south, west, last, len(lat), len(east))
    runs = np.split(columns, np.flatnonzero(np.diff(columns) != 1) + 1)
    pieces = [values[:, run[0] : run[-1] + 1] for run in runs]
    return Layer(grid, pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis=1))
