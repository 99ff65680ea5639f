"""Strike probability: the share of members whose path comes within a distance of a point.

A path is the great-circle segments between a member's positions, and distances to them are exact.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from tcops.errors import UsageError
from tcops.sphere import KM_PER_DEGREE, lat_lon, unit_vectors, wrap_lon
from tcops.tracks.forecasts import Forecast
from tcops.units import EARTH_RADIUS_KM

RADII_KM = (120.0, 60.0, 30.0)
GRID_DEG = 0.25
MAX_VALUES = 300_000_000


@dataclass(frozen=True)
class Paths:
    """Each path's points in order of lead."""

    member: np.ndarray
    lead_h: np.ndarray
    points: np.ndarray
    continues: np.ndarray
    """Whether a segment leads to this point from the one before."""

    @classmethod
    def of(cls, member: ArrayLike, lead_h: ArrayLike, lat: ArrayLike, lon: ArrayLike) -> "Paths":
        member = np.array(member, np.int64)
        return cls(member, np.array(lead_h, float), unit_vectors(lat, lon), np.diff(member, prepend=-1) == 0)

    @classmethod
    def counted(cls, forecast: Forecast) -> "Paths":
        """Of the perturbed members, or of the control if there are none."""
        members = forecast.counted
        return cls.of(members.member, members.lead_h, members.lat, members.lon)

    @classmethod
    def joined(cls, parts: Sequence["Paths"]) -> "Paths":
        """Several storms' paths, so that a member counts once wherever any of its storms strikes.

        Their leads must be on one time step, and windows must end on it.
        """
        member, lead_h, points = (
            np.concatenate(x) for x in zip(*((p.member, p.lead_h, p.points) for p in parts), strict=True)
        )
        continues = np.concatenate([p.continues for p in parts])
        return cls(member, lead_h, points, continues)

    def until(self, hours: float) -> "Paths":
        """Without the points that no path up to `hours` needs."""
        kept = (self.lead_h <= hours) | (self.continues & (np.roll(self.lead_h, 1) < hours))
        return Paths(self.member[kept], self.lead_h[kept], self.points[kept], self.continues[kept])


@dataclass(frozen=True)
class Frame:
    """Grid points on multiples of `step`. Across the date line, longitudes run on beyond 180."""

    step: float
    rows: range
    columns: range

    @property
    def lat(self) -> np.ndarray:
        return (np.array(self.rows) * self.step).round(8)

    @property
    def lon(self) -> np.ndarray:
        return (np.array(self.columns) * self.step).round(8)

    def unwrap(self, lon: ArrayLike) -> np.ndarray:
        """Longitudes as near to this frame as they can be written."""
        middle = (self.columns[0] + self.columns[-1]) / 2 * self.step
        return wrap_lon(np.asarray(lon) - middle) + middle

    def check_size(self, maps: int) -> None:
        if maps * len(self.rows) * len(self.columns) > MAX_VALUES:
            raise UsageError(
                f"{maps} maps of {len(self.rows)}×{len(self.columns)} points are over the limit of "
                f"{MAX_VALUES:,} values; use a coarser grid or fewer storms"
            )


def frame_around(paths: Sequence[Paths], radius_km: float, step: float) -> Frame:
    """A frame that holds every point within the radius of these paths, and a rim of zeros."""
    parts, longest = [], 0.0
    for path in paths:
        joined = path.continues[1:]
        a, b = path.points[:-1][joined], path.points[1:][joined]
        parts += [path.points, a + b]
        longest = max(longest, np.linalg.norm(a - b, axis=1).max(initial=0))
    lat, lon = lat_lon(np.concatenate(parts))
    # No point of a segment is further than a quarter of its length from its ends or its middle.
    margin = radius_km / KM_PER_DEGREE + math.degrees(math.asin(min(longest / 2, 1))) / 2 + step
    south, north = max(lat.min() - margin, -90), min(lat.max() + margin, 90)
    rows = range(math.ceil(south / step - 1e-9), math.floor(north / step + 1e-9) + 1)
    margin /= max(math.cos(math.radians(max(-south, north))), 1e-6)
    degrees = np.unique(np.floor(lon))
    gaps = np.diff(degrees, prepend=degrees[-1] - 360)
    west = degrees[gaps.argmax()] - margin
    width = 360 - gaps.max() + 1 + 2 * margin
    if width >= 360 - step:
        west, width = -180, 360 - 1e-6
    west += 360 * (west < -180)
    return Frame(step, rows, range(math.ceil(west / step - 1e-9), math.floor((west + width) / step) + 1))


@njit(cache=True)
def _mark(
    a: np.ndarray,
    b: np.ndarray,
    member: int,
    grid: tuple,
    radius: float,
    limits: np.ndarray,
    struck: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Count this member at the points within each radius of the arc from a to b, unless it already is.

    `radius` is the largest, as an angle, and `limits` are the squared cosines of all.
    """
    south, west, step, sin_lat, cos_lat, sin_lon, cos_lon = grid
    ax, ay, az, bx, by, bz = a[0], a[1], a[2], b[0], b[1], b[2]
    nx, ny, nz = ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx
    sine = math.sqrt(nx * nx + ny * ny + nz * nz)
    is_arc = sine > 1e-9
    if is_arc:
        nx, ny, nz = nx / sine, ny / sine, nz / sine
    # A point lies abreast of the arc if it is ahead of a along s, and short of b along e.
    sx, sy, sz = ny * az - nz * ay, nz * ax - nx * az, nx * ay - ny * ax
    ex, ey, ez = by * nz - bz * ny, bz * nx - bx * nz, bx * ny - by * nx
    reach = radius + math.atan2(sine, ax * bx + ay * by + az * bz) / 2
    lat = math.atan2(az + bz, math.hypot(ax + bx, ay + by))
    lon = math.atan2(ay + by, ax + bx)
    half = math.pi if abs(lat) + reach >= math.pi / 2 else math.asin(math.sin(reach) / math.cos(lat))
    first = np.uint64(max(math.ceil((lat - reach - south) / step - 1e-6), 0))
    last = np.uint64(min(max(math.floor((lat + reach - south) / step + 1e-6) + 1, 0), len(sin_lat)))
    for turn in (-2 * math.pi, 0.0, 2 * math.pi):
        left = max(math.ceil((lon + turn - half - west) / step - 1e-6), 0)
        right = min(math.floor((lon + turn + half - west) / step + 1e-6) + 1, len(sin_lon))
        if left >= right:
            continue
        for i in range(first, last):
            for j in range(np.uint64(left), np.uint64(right)):  # unsigned, which spares a test for negatives
                if struck[-1, i, j] == member:
                    continue
                x, y, z = cos_lat[i] * cos_lon[j], cos_lat[i] * sin_lon[j], sin_lat[i]
                if is_arc and x * sx + y * sy + z * sz >= 0 and x * ex + y * ey + z * ez >= 0:
                    nearness = 1 - (x * nx + y * ny + z * nz) ** 2
                else:
                    nearness = max(x * ax + y * ay + z * az, x * bx + y * by + z * bz, 0.0) ** 2
                for r in range(len(limits)):
                    if nearness < limits[r]:
                        break
                    if struck[r, i, j] != member:
                        struck[r, i, j] = member
                        counts[r, i, j] += 1


@njit(cache=True, nogil=True)
def _first_strikes(
    member: np.ndarray,
    lead_h: np.ndarray,
    points: np.ndarray,
    continues: np.ndarray,
    order: np.ndarray,
    grid: tuple,
    radii: np.ndarray,
    windows: np.ndarray,
) -> np.ndarray:
    """[windows, radii, lat, lon]: the members that first strike a point in each window."""
    counts = np.zeros((len(windows), len(radii), len(grid[3]), len(grid[5])), np.int32)
    struck, limits = np.full(counts.shape[1:], -1, np.int32), np.cos(radii) ** 2
    for k in order:
        last = k - 1 if continues[k] else k
        a, b = points[last], points[k]
        start = a
        for w in range(len(windows)):
            if lead_h[k] <= windows[w]:
                _mark(start, b, member[k], grid, radii[0], limits, struck, counts[w])
                break
            if lead_h[last] < windows[w]:  # the window ends on the way
                share = (windows[w] - lead_h[last]) / (lead_h[k] - lead_h[last])
                angle = max(math.acos(max(min(a[0] * b[0] + a[1] * b[1] + a[2] * b[2], 1.0), -1.0)), 1e-9)
                end = np.empty(3)
                for axis in range(3):
                    end[axis] = math.sin((1 - share) * angle) * a[axis] + math.sin(share * angle) * b[axis]
                    end[axis] /= math.sin(angle)
                _mark(start, end, member[k], grid, radii[0], limits, struck, counts[w])
                start = end
    return counts


def first_strikes(
    paths: Paths, frame: Frame, radii_km: Sequence[float], windows_h: Sequence[float]
) -> np.ndarray:
    """[windows, radii, lat, lon] members that first strike in each window. Radii fall; windows' ends rise."""
    frame.check_size(len(radii_km) * len(windows_h))
    lat, lon = np.radians(frame.lat), np.radians(frame.lon)
    grid = (lat[0], lon[0], math.radians(frame.step), np.sin(lat), np.cos(lat), np.sin(lon), np.cos(lon))
    radii = np.array(radii_km, float) / EARTH_RADIUS_KM
    return _first_strikes(
        paths.member,
        paths.lead_h,
        paths.points,
        paths.continues,
        np.lexsort((paths.lead_h, paths.member)),
        grid,
        radii,
        np.array(windows_h, float),
    )


def strike_counts(
    paths: Paths, frame: Frame, radii_km: Sequence[float], windows_h: Sequence[float]
) -> np.ndarray:
    """[radii, windows, lat, lon] members that have struck by each window's end."""
    counts = first_strikes(paths, frame, radii_km, windows_h)
    return np.cumsum(counts, axis=0, out=counts).swapaxes(0, 1)


def arrival_hours(paths: Paths, frame: Frame, hours: int, shares: Sequence[float]) -> np.ndarray:
    """[shares, lat, lon]: the hour by which each share of the members that strike a point has, or NaN."""
    counts = strike_counts(paths, frame, RADII_KM[:1], range(hours + 1))[0]
    struck = counts[-1] > 0
    arrival = np.full((len(shares), *struck.shape), np.nan, np.float32)
    arrival[:, struck] = [
        (counts[:, struck] >= share * counts[-1, struck] - 1e-9).argmax(axis=0) for share in shares
    ]
    return arrival
