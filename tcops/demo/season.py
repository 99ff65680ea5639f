"""The demo's inputs, as the files that a user would bring: NetCDF analyses, TCVitals and places."""

import logging
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import numpy as np

from tcops.demo.weather import GRID, Vortex, eddies, simulate
from tcops.model.barotropic import Barotropic
from tcops.netcdf import Variable, write_netcdf
from tcops.products.about import SIMULATED
from tcops.settings import Settings
from tcops.store import open_store
from tcops.store.revisions import read_json
from tcops.times import CYCLE, HOUR, label, last_cycle, now, parse_time
from tcops.tracker.follow import Tracker
from tcops.tracker.seed import Seed

log = logging.getLogger(__name__)

_SYSTEM = "barotropic-local-simulated"
_STORMS = {"02L ALPHA": Vortex(11.0, -50.0), "03W BRAVO": Vortex(9.0, 146.0)}
_PLACES = """name,lat,lon
Miami,25.76,-80.19
Nassau,25.06,-77.35
San Juan,18.47,-66.11
Hamilton,32.29,-64.78
Manila,14.60,120.98
Taipei,25.03,121.57
Naha,26.21,127.68
"""
# Hours before the last cycle, and members. The earlier cycles are there to be verified.
_CYCLES = ((48, 10), (24, 10), (0, 50))
_ANALYSIS_ERROR_MS = 0.6


def _vitals_line(storm: str, time: datetime, lat: float, lon: float) -> str:
    position = f"{abs(lat) * 10:03.0f}{'NS'[lat < 0]} {abs(lon) * 10:04.0f}{'EW'[lon < 0]}"
    return f"DEMO {storm:<13} {time:%Y%m%d %H%M} {position} -99 -99 -999 -999 -999 -9 -99 -999 -999 -999 -999 X\n"


class Season:
    """It ends at the present, or where an earlier demo in the same store did."""

    def __init__(self, folder: Path, store: str) -> None:
        self._folder = folder
        earlier = read_json(open_store(store), f"{_SYSTEM}/cycles.json")
        self._end = parse_time(min(earlier["cycles"])) + _CYCLES[0][0] * HOUR if earlier else last_cycle(now())
        self._advisories: list[tuple[datetime, str]] = []
        paths = {"source": str(folder / "analyses"), "storms": folder / "storms.tcvitals", "state": folder / "state"}
        fixed = {"model": "barotropic", "device": "cpu", "simulated": True, "products": {"places": folder / "places.csv"}}
        self.settings = Settings.model_validate(paths | fixed | {"store": store})

    def simulate(self) -> None:
        log.info("Simulating the weather")
        first_cycle, library = self._end - _CYCLES[0][0] * HOUR, self.settings.library
        start, birth = first_cycle - (24 * library.window_days + library.lag_hours) * HOUR, first_cycle - CYCLE
        tracker = Tracker([Seed(name, v.lat, v.lon) for name, v in _STORMS.items()], [0], Barotropic.thresholds)
        rng = np.random.default_rng(1)
        for time, truth in simulate(start, self._end, {birth: list(_STORMS.values())}, seed=3):
            if time >= birth:
                tracker.advance((time - birth) / HOUR, truth)
            if time == last_cycle(time):
                self._write_analysis(time, truth.values[0] + eddies(rng, _ANALYSIS_ERROR_MS, range(4, 30)))
        for row in tracker.positions().itertuples():
            time = birth + row.lead_h * HOUR
            self._advisories.append((time, _vitals_line(row.storm, time, row.lat, row.lon)))
        (self._folder / "places.csv").write_text(_PLACES)
        (self._folder / "storms.tcvitals").touch()

    def _write_analysis(self, time: datetime, winds: np.ndarray) -> None:
        axes = {
            "time": ([0], f"hours since {time}"),
            "level": ([500], "hPa"),
            "lat": (GRID.lat, "degrees_north"),
            "lon": (GRID.lon, "degrees_east"),
        }
        variables = {name: Variable((name,), values, {"units": units}) for name, (values, units) in axes.items()}
        variables |= {name: Variable(tuple(axes), wind[None, None], {"units": "m s-1"}) for name, wind in zip("uv", winds, strict=True)}
        write_netcdf(self._folder / "analyses" / f"{label(time)}.nc", variables, {"comment": SIMULATED})

    def cycles(self) -> Iterator[tuple[datetime, int]]:
        """Each cycle and its members, with the advisories up to its time put in place."""
        for hours, members in _CYCLES:
            cycle = self._end - hours * HOUR
            (self._folder / "storms.tcvitals").write_text("".join(line for time, line in self._advisories if time <= cycle))
            yield cycle, members
