"""Linking centres into tracks, for every member and storm at once."""

from collections.abc import Sequence
from math import nan

import numpy as np
import pandas as pd

from tcops import sphere
from tcops.grid import Snapshot
from tcops.tracker import centres
from tcops.tracker.roles import role_weights
from tcops.tracker.seed import Seed
from tcops.tracker.thresholds import Thresholds
from tcops.units import KMH_PER_MS

REACHED_END = "reached the end"
_MERGED = -1
_REASONS = {
    centres.NOTHING: "no centre found",
    centres.SHALLOW: "no closed low",
    centres.NOT_CYCLONIC: "not cyclonic enough",
    centres.COLD: "cold core",
    centres.OFF_GRID: "left the grid",
    _MERGED: "merged with another storm",
}
_FIRST_SEARCH_KM, _MAX_SEARCH_KM = 278.0, 445.0
_SAME_CENTRE_KM = 100.0
_MOTION_MEMORY_H = 6.0


def _blend(a: np.ndarray, b: np.ndarray, share_of_b: np.ndarray | float) -> np.ndarray:
    """A weighted mean of two estimates, or the one that is known."""
    return np.where(np.isnan(a), b, np.where(np.isnan(b), a, a + share_of_b * (b - a)))


class Tracker:
    """Feed it each lead's fields in order, from lead 0. Track k is member k // storms, storm k % storms."""

    def __init__(self, seeds: Sequence[Seed], members: Sequence[int], thresholds: Thresholds) -> None:
        self._thresholds = Thresholds(*map(float, thresholds))
        self._storms = np.tile(np.array([seed.storm for seed in seeds], object), len(members))
        self._members = np.repeat(members, len(seeds))
        self._slots = np.repeat(np.arange(len(members)), len(seeds))
        start = np.array([[s.lat, s.lon, s.east_ms, s.north_ms] for s in seeds], float).reshape(-1, 4)
        start = np.tile(start, (len(members), 1))
        self._lat, self._lon = start[:, 0].copy(), start[:, 1].copy()
        self._motion = start[:, 2:] * KMH_PER_MS
        self._steering = np.full_like(self._motion, nan)
        self._seen_h = np.zeros(len(start))
        self._seen = np.zeros(len(start), bool)
        self._alive = np.ones(len(start), bool)
        self._reasons = np.full(len(start), REACHED_END, object)
        self._leads: list[float] = []
        self._fixes: list[np.ndarray] = []  # per lead [tracks, (lat, lon, mslp, vmax)], NaN if unseen

    @property
    def finished(self) -> bool:
        return not self._alive.any()

    def may_finish(self, lead_h: float) -> bool:
        """Whether every track that is left would end if it were missed at this lead."""
        return bool((lead_h - self._seen_h[self._alive] > self._thresholds.max_gap_hours).all())

    def advance(self, lead_h: float, snapshot: Snapshot) -> None:
        """`snapshot.values` is [members, fields, rows, columns]."""
        live = np.flatnonzero(self._alive)
        grid = snapshot.grid
        found, causes = centres.find_centres(
            np.ascontiguousarray(snapshot.values, np.float32),
            role_weights(snapshot.fields),
            centres.Geometry(float(grid.north), float(grid.west), grid.dlat, grid.dlon, grid.wraps),
            self._thresholds,
            self._slots[live],
            self._guesses(live, lead_h),
        )
        best = self._share_out(live, found, causes)
        hit = np.isfinite(best[:, centres.DISTANCE])
        self._leads.append(lead_h)
        self._fixes.append(np.full((len(self._alive), 4), nan))
        self._record(live[hit], best[hit])
        missed = live[~hit]
        # A track ends for the reason that it was first missed.
        first = self._reasons[missed] == REACHED_END
        self._reasons[missed[first]] = [_REASONS[cause] for cause in causes[~hit][first]]
        self._alive[missed] = lead_h - self._seen_h[missed] <= self._thresholds.max_gap_hours

    def _guesses(self, live: np.ndarray, lead_h: float) -> np.ndarray:
        """Half the past motion and half the steering flow, and how far around that to search."""
        step_h = lead_h - self._leads[-1] if self._leads else 0.0
        unseen_h = lead_h - self._seen_h[live]
        velocity = _blend(self._motion[live], self._steering[live], 0.5)
        lat, lon = sphere.displace(
            self._lat[live], self._lon[live], np.nan_to_num(velocity) * unseen_h[:, None]
        )
        doubt_kmh = np.where(np.isnan(velocity[:, 0]), 50, 25)
        radius = np.minimum(150 + doubt_kmh * unseen_h, np.maximum(_MAX_SEARCH_KM, 150 + doubt_kmh * step_h))
        # A storm that was never seen must turn up near its reported place, or any low would do.
        return np.column_stack([lat, lon, np.where(self._seen[live], radius, _FIRST_SEARCH_KM)])

    def _share_out(self, live: np.ndarray, found: np.ndarray, causes: np.ndarray) -> np.ndarray:
        """Each track's nearest centre, but never one centre for two storms of a member."""
        best = found[np.arange(len(live)), found[:, :, centres.DISTANCE].argmin(axis=1)]
        for slot in np.unique(self._slots[live]):
            rivals = np.flatnonzero((self._slots[live] == slot) & np.isfinite(best[:, centres.DISTANCE]))
            if len(rivals) > 1 and _coincide(best[rivals]).sum() > len(rivals):
                best[rivals] = _assign(found[rivals])
                causes[rivals] = _MERGED
        return best

    def _record(self, tracks: np.ndarray, found: np.ndarray) -> None:
        lead_h = self._leads[-1]
        lat, lon = found[:, centres.LAT], sphere.wrap_lon(found[:, centres.LON])
        self._fixes[-1][tracks] = np.column_stack([lat, lon, found[:, centres.MSLP], found[:, centres.VMAX]])
        gap_h = lead_h - self._seen_h[tracks]
        for k in np.flatnonzero(gap_h > (lead_h - self._leads[-2] if lead_h else 0) + 1e-9):
            self._bridge(tracks[k], lat[k], lon[k])
        if lead_h:
            for k in np.flatnonzero(~self._seen[tracks]):
                self._fixes[0][tracks[k], :2] = self._lat[tracks[k]], sphere.wrap_lon(self._lon[tracks[k]])
            velocity = -sphere.offset_km(lat, lon, self._lat[tracks], self._lon[tracks]) / gap_h[:, None]
            share = np.minimum(gap_h / _MOTION_MEMORY_H, 1)[:, None]
            self._motion[tracks] = _blend(self._motion[tracks], velocity, share)
        self._steering[tracks] = found[:, [centres.STEER_U, centres.STEER_V]] * KMH_PER_MS
        self._lat[tracks], self._lon[tracks], self._seen_h[tracks] = lat, lon, lead_h
        self._seen[tracks], self._reasons[tracks] = True, REACHED_END

    def _bridge(self, track: int, lat: float, lon: float) -> None:
        """Fill the leads at which a storm went unseen with points on the way, without intensity."""
        since_h = self._seen_h[track]
        for lead_h, fixes in zip(self._leads[:-1], self._fixes, strict=False):
            if lead_h > since_h:
                share = (lead_h - since_h) / (self._leads[-1] - since_h)
                fixes[track, :2] = sphere.between(self._lat[track], self._lon[track], lat, lon, share)

    def positions(self) -> pd.DataFrame:
        """Columns storm, member, lead_h, lat, lon, mslp_hpa and vmax_ms."""
        fixes = np.stack(self._fixes, axis=1)
        track, step = np.nonzero(np.isfinite(fixes[:, :, 0]))
        keys = {
            "storm": self._storms[track],
            "member": self._members[track],
            "lead_h": np.array(self._leads)[step],
        }
        return pd.DataFrame(
            keys | dict(zip(("lat", "lon", "mslp_hpa", "vmax_ms"), fixes[track, step].T, strict=True))
        )

    def endings(self) -> pd.DataFrame:
        """For each storm and member its last lead, empty if it was never found, and why it ended."""
        last = np.where(self._seen, self._seen_h, nan)
        return pd.DataFrame(
            {"storm": self._storms, "member": self._members, "last_lead_h": last, "reason": self._reasons}
        )


def _coincide(found: np.ndarray) -> np.ndarray:
    points = sphere.unit_vectors(found[:, centres.LAT], found[:, centres.LON])
    return sphere.arc_km(points[:, None], points[None]) < _SAME_CENTRE_KM


def _assign(found: np.ndarray) -> np.ndarray:
    """Give as many storms as possible a centre of their own, at the least total squared distance."""
    from scipy.optimize import linear_sum_assignment

    storm, rank = np.nonzero(np.isfinite(found[:, :, centres.DISTANCE]))
    options = found[storm, rank]
    centre = _coincide(options).argmax(axis=1)
    cost = np.full((len(found), len(options)), 1e12)
    cost[storm, centre] = options[:, centres.DISTANCE] ** 2
    best = np.full_like(found[:, 0], np.inf)
    for row, column in zip(*linear_sum_assignment(cost), strict=True):
        for option in options[(storm == row) & (centre == column)]:
            best[row] = option
    return best
