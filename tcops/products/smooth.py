"""Many more tracks from a small ensemble, for smooth probabilities at no further model runs."""

from functools import cache

import numpy as np

from tcops.products.strike import Paths
from tcops.tracks.ensemble import Ensemble
from tcops.tracks.forecasts import Forecast

_TRACKS = 4096
_FEWEST_MEMBERS, _MOST_MEMBERS = 5, 300
# Young departures are nearly Gaussian. Older ones bend and fork, so more of each member is kept.
_KEPT_AT_H, _KEPT = (0, 120), (0.7, 0.9)
_FREEDOM = 25  # `exact` members are all of one size, but `random` ones from a full library vary so


def can_dress(forecast: Forecast) -> bool:
    """Fewer members give no covariance to speak of, and many are smooth by themselves."""
    return 0 < forecast.size <= _MOST_MEMBERS and forecast.ensemble.points.shape[1] >= _FEWEST_MEMBERS


@cache
def _draws() -> tuple[np.ndarray, np.ndarray]:
    """Sizes with a mean square of 1, and [tracks, modes] standard normals, both evenly spread."""
    from scipy.stats import chi2, norm, qmc

    uniform = qmc.Sobol(1 + _MOST_MEMBERS, rng=0).random(_TRACKS)
    return np.sqrt(chi2.ppf(uniform[:, 0], _FREEDOM) / _FREEDOM), norm.ppf(uniform[:, 1:])


def dress(ensemble: Ensemble) -> tuple[Paths, int]:
    """The tracks, and their denominator.

    Each blends one member's departure from the mean with a whole-track Gaussian draw, in shares that keep
    the ensemble's variance at every lead. It lives as long as that member.
    """
    leads, members, _ = ensemble.points.shape
    copies = _TRACKS // ensemble.size
    departures = (ensemble.points - ensemble.mean[:, None]).swapaxes(0, 1)
    factors = np.nan_to_num(departures) / np.sqrt(ensemble.present)[:, None]
    # The first columns of the draws are the most even, so they go to the largest modes.
    _, strengths, modes = np.linalg.svd(factors.reshape(members, -1), full_matrices=False)
    sizes, normals = (values[: members * copies] for values in _draws())
    noise = (normals[:, : len(modes)] * strengths @ modes).reshape(-1, leads, 3)
    kept = np.interp(ensemble.leads, _KEPT_AT_H, _KEPT)[:, None]
    blend = kept * departures.repeat(copies, axis=0) + np.sqrt(1 - kept**2) * noise
    points = ensemble.mean + sizes[:, None, None] * blend
    track, step = np.nonzero(np.isfinite(points[..., 0]))
    alive = points[track, step]
    unit = alive / np.linalg.norm(alive, axis=1, keepdims=True)
    paths = Paths(track, ensemble.leads[step].astype(float), unit, np.diff(track, prepend=-1) == 0)
    return paths, copies * ensemble.size
