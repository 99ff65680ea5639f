"""Made-up weather: a finer run of the barotropic model, with vortices put into it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from tcops.grid import Grid, Snapshot
from tcops.model.barotropic import Barotropic
from tcops.model.barotropic_graphs import Dynamics
from tcops.model.harmonics import fourier, legendre
from tcops.sphere import offset_km
from tcops.times import HOUR, STEP

GRID = Barotropic.grid


@dataclass(frozen=True)
class Vortex:
    lat: float
    lon: float
    wind_ms: float = 18.0
    radius_km: float = 190.0

    def winds(self, grid: Grid = GRID) -> np.ndarray:
        """[2, rows, columns], turning cyclonically, strongest at `radius_km`."""
        east, north = (
            np.moveaxis(offset_km(grid.lat[:, None], grid.lon, self.lat, self.lon), -1, 0) / self.radius_km
        )
        speed = np.sign(self.lat) * self.wind_ms * np.exp(1 - np.hypot(east, north))
        return np.stack([speed * north, -speed * east]).astype(np.float32)


def eddies(rng: np.random.Generator, rms_ms: float, waves: range) -> np.ndarray:
    """Random winds without divergence, of these total wavenumbers."""
    n = np.arange(waves.stop)
    coefficients = rng.standard_normal((waves.stop, 2, waves.stop)) * (n >= waves.start)
    pairs = zip(legendre(waves.stop - 1, GRID.lat)[1:], fourier(waves.stop - 1, GRID.lon), strict=True)
    winds = np.stack(
        [(basis @ (coefficients @ matrix).reshape(2 * waves.stop, -1)).T for matrix, basis in pairs]
    )
    return (winds * rms_ms / winds.std()).astype(np.float32)


def simulate(
    start: datetime, end: datetime, births: Mapping[datetime, Sequence[Vortex]], seed: int
) -> Iterator[tuple[datetime, Snapshot]]:
    """The truth every 6 h: trade winds, two jets and eddies, at T107."""
    model = Barotropic(Barotropic.fields, "cpu", Dynamics(truncation=107, substeps=6))
    lat = np.abs(GRID.lat)[:, None]
    winds = eddies(np.random.default_rng(seed), 2.5, range(5, 16))
    winds[0] += 16 * np.exp(-(((lat - 45) / 14) ** 2)) - 5 * np.exp(-(((lat - 12) / 12) ** 2))
    breaks = sorted({start, *births})
    for first, following in zip(breaks, [*breaks[1:], end + STEP], strict=True):
        winds = winds + sum(vortex.winds() for vortex in births.get(first, ()))
        for step in model.forecast(winds[None, None], [first], (min(following, end) - first) // HOUR):
            view, time = step.view(), first + step.lead_h * HOUR
            winds = view.values[0]
            if time < following:
                yield time, view
