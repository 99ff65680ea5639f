"""What counts as a storm. A model whose storms are weak or broad sets its own."""

from typing import NamedTuple

from tcops.settings import TrackerSettings


class Thresholds(NamedTuple):
    min_vorticity: float = 5e-5
    """Cyclonic low-level vorticity in 1/s. It is lowered in proportion on grids coarser than 1°."""
    min_depth_hpa: float = 0.6
    """How far a low's centre must lie below the mean of a ring around it."""
    max_gap_hours: float = 12.0
    """For how long a storm may go unseen."""
    extratropical_lat: float = 30.0
    """Poleward of this, any cold core ends a track; equatorward, only a marked one."""
    centroid_km: float = 150.0
    """The radius over which the centre is averaged."""

    def overridden(self, settings: TrackerSettings) -> "Thresholds":
        return self._replace(**settings.model_dump(exclude_none=True))
