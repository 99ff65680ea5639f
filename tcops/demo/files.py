"""Simulated weather as the files that a user would bring: NetCDF analyses and TCVitals."""

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

import numpy as np

from tcops.demo.weather import GRID, Vortex, eddies, simulate
from tcops.model.barotropic import Barotropic
from tcops.netcdf import Variable, write_netcdf
from tcops.products.about import SIMULATED
from tcops.times import HOUR, label, last_cycle
from tcops.tracker.follow import Tracker
from tcops.tracker.seed import Seed

_ANALYSIS_ERROR_MS = 0.6


def _vitals_line(storm: str, time: datetime, lat: float, lon: float) -> str:
    position = f"{abs(lat) * 10:03.0f}{'NS'[lat < 0]} {abs(lon) * 10:04.0f}{'EW'[lon < 0]}"
    return (
        f"DEMO {storm:<13} {time:%Y%m%d %H%M} {position} "
        "-99 -99 -999 -999 -999 -9 -99 -999 -999 -999 -999 X\n"
    )


def _write_analysis(folder: Path, time: datetime, winds: np.ndarray) -> None:
    axes = {
        "time": ([0], f"hours since {time}"),
        "level": ([500], "hPa"),
        "lat": (GRID.lat, "degrees_north"),
        "lon": (GRID.lon, "degrees_east"),
    }
    variables = {name: Variable((name,), values, {"units": units}) for name, (values, units) in axes.items()}
    variables |= {
        name: Variable(tuple(axes), wind[None, None], {"units": "m s-1"})
        for name, wind in zip("uv", winds, strict=True)
    }
    write_netcdf(folder / f"{label(time)}.nc", variables, {"comment": SIMULATED})


def write_season(
    folder: Path, start: datetime, birth: datetime, end: datetime, storms: Mapping[str, Vortex], seed: int = 3
) -> list[tuple[datetime, str]]:
    """Writes each cycle's analysis, with errors. Returns the true positions as TCVitals lines."""
    tracker = Tracker(
        [Seed(name, vortex.lat, vortex.lon) for name, vortex in storms.items()], [0], Barotropic.thresholds
    )
    rng = np.random.default_rng(1)
    for time, truth in simulate(start, end, {birth: list(storms.values())}, seed):
        if time >= birth:
            tracker.advance((time - birth) / HOUR, truth)
        if time == last_cycle(time):
            _write_analysis(folder, time, truth.values[0] + eddies(rng, _ANALYSIS_ERROR_MS, range(4, 30)))
    fixes = [(birth + row.lead_h * HOUR, row) for row in tracker.positions().itertuples()]
    return [(time, _vitals_line(row.storm, time, row.lat, row.lon)) for time, row in fixes]
