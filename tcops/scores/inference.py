"""How sure a mean score is."""

from functools import lru_cache

import numpy as np
from scipy.special import stdtr

MIN_STORMS = 5
_RESAMPLES = 2000


@lru_cache(maxsize=64)
def _draws(storms: int) -> np.ndarray:
    """[resamples, storms]: how often each storm is drawn."""
    return np.random.default_rng(0).multinomial(storms, np.full(storms, 1 / storms), _RESAMPLES).astype(float)


def interval(
    values: np.ndarray, storms: np.ndarray, weights: np.ndarray | None = None
) -> tuple[float, float]:
    """A 95 % interval for Σ values / Σ weights, by default the mean. NaN with too few storms.

    Forecasts of one storm err alike, so whole storms are resampled. The bootstrap is studentised,
    since with a season's few storms plain percentiles cover too seldom.
    """
    _, storm = np.unique(storms, return_inverse=True)
    x, w = np.bincount(storm, values), np.bincount(storm, weights).astype(float)
    if len(x) < MIN_STORMS or not w.all():
        return np.nan, np.nan
    ratio = x.sum() / w.sum()
    x = x - ratio * w
    draws = _draws(len(x))
    shift = draws @ x / (draws @ w)
    scatter = np.sqrt(
        np.maximum(draws @ x**2 - 2 * shift * (draws @ (x * w)) + shift**2 * (draws @ w**2), 1e-18)
    )
    half = np.quantile(np.abs(draws @ x) / scatter, 0.95) * np.sqrt((x**2).sum()) / w.sum()
    return ratio - half, ratio + half


def paired_t_test(differences: np.ndarray) -> float:
    """The two-sided p-value, as in the paper. It takes the cases for independent, so it is optimistic."""
    count = len(differences)
    if count < 2 or not differences.std() > 1e-9:
        return np.nan
    return float(2 * stdtr(count - 1, -abs(differences.mean()) / differences.std(ddof=1) * np.sqrt(count)))
