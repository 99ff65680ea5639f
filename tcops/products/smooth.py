"""Many more tracks from a small ensemble, for smooth probabilities at no further model runs."""

import numpy as np

from tcops.products.strike import Paths
from tcops.tracks.ensemble import Ensemble
from tcops.tracks.forecasts import Forecast

_TRACKS = 4000
_FEWEST_MEMBERS, _MOST_MEMBERS = 5, 300
_KEPT, _NOISE = 0.8, 0.6  # their squares add up to 1, so the covariance stays the ensemble's


def can_dress(forecast: Forecast) -> bool:
    """Fewer members give no covariance to speak of, and many are smooth by themselves."""
    return 0 < forecast.size <= _MOST_MEMBERS and forecast.ensemble.points.shape[1] >= _FEWEST_MEMBERS


def dress(ensemble: Ensemble) -> tuple[Paths, int]:
    """The tracks, and their denominator.

    Each is the mean, plus 0.8 of one member's departure from it, plus 0.6 of a whole-track Gaussian
    draw with the ensemble's covariance. It lives as long as that member.
    """
    leads, members, _ = ensemble.points.shape
    copies = 2 * -(-_TRACKS // (2 * ensemble.size))
    departures = ensemble.points - ensemble.mean[:, None]
    factors = np.nan_to_num(departures).swapaxes(0, 1) / np.sqrt(ensemble.present)[:, None]
    draws = np.random.default_rng(0).standard_normal((members, copies // 2, members)) @ factors.reshape(
        members, -1
    )
    noise = np.concatenate([draws, -draws], axis=1).reshape(members, copies, leads, 3)
    points = (ensemble.mean + _KEPT * departures.swapaxes(0, 1)[:, None] + _NOISE * noise).reshape(
        -1, leads, 3
    )
    track, step = np.nonzero(np.isfinite(points[..., 0]))
    alive = points[track, step]
    unit = alive / np.linalg.norm(alive, axis=1, keepdims=True)
    return Paths(
        track, ensemble.leads[step].astype(float), unit, np.diff(track, prepend=-1) == 0
    ), copies * ensemble.size
