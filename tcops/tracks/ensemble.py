"""One forecast's members side by side: their mean, spread and circles at each lead."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from tcops.sphere import arc_km, lat_lon, unit_vectors

MIN_PRESENT = 0.4
"""A lead counts where at least this share of the members is present."""
CIRCLES = (0.67, 0.9)


@dataclass(frozen=True)
class Ensemble:
    """Of the perturbed members. A forecast that has none is its own single member."""

    leads: np.ndarray
    points: np.ndarray
    """[leads, members, 3], NaN where a member is absent."""
    size: int

    @classmethod
    def of(
        cls, member: ArrayLike, lead_h: ArrayLike, lat: ArrayLike, lon: ArrayLike, size: int
    ) -> "Ensemble":
        kept = np.asarray(member) > 0 if size else np.ones(np.shape(member), bool)
        members, column = np.unique(np.asarray(member)[kept], return_inverse=True)
        leads, row = np.unique(np.asarray(lead_h)[kept], return_inverse=True)
        points = np.full((len(leads), len(members), 3), np.nan)
        points[row, column] = unit_vectors(np.asarray(lat)[kept], np.asarray(lon)[kept])
        return cls(leads, points, max(size, 1))

    @cached_property
    def present(self) -> np.ndarray:
        return np.isfinite(self.points[..., 0]).sum(axis=1)

    @cached_property
    def counts(self) -> np.ndarray:
        return self.present >= MIN_PRESENT * self.size - 1e-9

    @cached_property
    def mean(self) -> np.ndarray:
        total = np.nansum(self.points, axis=1)
        return total / np.maximum(np.linalg.norm(total, axis=1, keepdims=True), 1e-300)

    @property
    def mean_lat_lon(self) -> tuple[np.ndarray, np.ndarray]:
        return lat_lon(self.mean)

    @cached_property
    def _from_mean_km(self) -> np.ndarray:
        return np.sort(arc_km(self.points, self.mean[:, None]), axis=1)

    @property
    def spread_km(self) -> np.ndarray:
        return np.sqrt(
            np.nansum(self._from_mean_km**2, axis=1) / np.where(self.present > 1, self.present - 1, np.nan)
        )

    def circle_km(self, share: float) -> np.ndarray:
        """The radius about the mean within which one more member would fall with this probability."""
        rank = np.clip(share * (self.present + 1) - 1, 0, self.present - 1)
        rows, below = np.arange(len(rank)), rank.astype(int)
        low, high = self._from_mean_km[rows, below], self._from_mean_km[rows, np.ceil(rank).astype(int)]
        return np.where(self.present > 1, low + (rank - below) * (high - low), np.nan)
