"""Single perturbed runs beside the control, and the fields that studies look at in them."""

from collections import deque
from collections.abc import Callable
from datetime import datetime

import numpy as np

from tcops.analysis import Analyses
from tcops.errors import UsageError
from tcops.fields import Field
from tcops.model.base import Model
from tcops.model.harmonics import fourier, laplacian, legendre, vorticity_from_wind
from tcops.times import HOUR
from tcops.units import EARTH_RADIUS_KM, GRAVITY

KINDS = ("evolved", "gaussian")
_TRUNCATION = 85


def starts(
    analyses: Analyses, analysis: np.ndarray, cycle: datetime, lag_h: int, seed: int
) -> list[np.ndarray]:
    """The lagged forecast, and the analysis plus white noise with that error's mean and deviation."""
    start = cycle - lag_h * HOUR
    evolved = (
        deque(analyses.model.forecast(analyses.read(start).state[None], [start], lag_h), 1)[0]
        .states()[0]
        .copy()
    )
    error = evolved - analysis
    noise = np.random.default_rng([seed, cycle.toordinal(), cycle.hour, lag_h]).standard_normal(
        error.shape, np.float32
    )
    return [
        evolved,
        analysis + noise * error.std(axis=(2, 3), keepdims=True) + error.mean(axis=(2, 3), keepdims=True),
    ]


def sample(
    model: Model, state: np.ndarray, cycle: datetime, leads: range, take: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """`take` of the newest slot at each of these leads, stacked."""
    steps = model.forecast(state[None], [cycle], leads[-1])
    return np.stack([np.array(take(step.states()[0, -1])) for step in steps if step.lead_h in leads])


def mid_level_winds(model: Model) -> list[int]:
    if not {Field("u", 500), Field("v", 500)} <= set(model.fields):
        raise UsageError(f"this study needs winds at 500 hPa, which {model.name} lacks")
    return [model.fields.index(Field(name, 500)) for name in "uv"]


def height_or_streamfunction(model: Model) -> tuple[str, Callable[[np.ndarray], np.ndarray]]:
    """The name of the field that maps show, and how to get it from a slot."""
    if Field("z", 500) in model.fields:
        return "500 hPa height (m)", lambda slot: slot[model.fields.index(Field("z", 500))] / GRAVITY
    grid, winds = model.grid, mid_level_winds(model)
    # Coefficients are of vorticity times the radius, so ψ = −radius · coefficient / n(n + 1).
    synthesis = (
        legendre(_TRUNCATION, grid.lat).vorticity
        * (-EARTH_RADIUS_KM / 1000 / np.maximum(laplacian(_TRUNCATION), 1))[:, None]
    )
    basis = fourier(_TRUNCATION, grid.lon)[0]

    def streamfunction(slot: np.ndarray) -> np.ndarray:
        return (
            basis @ (vorticity_from_wind(_TRUNCATION, grid, *slot[winds]) @ synthesis).reshape(-1, grid.rows)
        ).T

    return "streamfunction (km²/s)", streamfunction
