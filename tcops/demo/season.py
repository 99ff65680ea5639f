"""The demo's storms, places and cycles."""

import logging
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from tcops.demo.files import write_season
from tcops.demo.weather import Vortex
from tcops.settings import Settings
from tcops.store import open_store
from tcops.store.revisions import read_json
from tcops.times import CYCLE, HOUR, last_cycle, now, parse_time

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


class Season:
    """It ends at the present, or where an earlier demo in the same store did."""

    def __init__(self, folder: Path, store: str) -> None:
        self._folder = folder
        earlier = read_json(open_store(store), f"{_SYSTEM}/cycles.json")
        self._end = (
            parse_time(min(earlier["cycles"])) + _CYCLES[0][0] * HOUR if earlier else last_cycle(now())
        )
        self._advisories: list[tuple[datetime, str]] = []
        paths = {
            "source": str(folder / "analyses"),
            "storms": folder / "storms.tcvitals",
            "state": folder / "state",
        }
        fixed = {
            "model": "barotropic",
            "device": "cpu",
            "simulated": True,
            "products": {"places": folder / "places.csv"},
        }
        self.settings = Settings.model_validate(paths | fixed | {"store": store})

    def simulate(self) -> None:
        log.info("Simulating the weather")
        first_cycle, library = self._end - _CYCLES[0][0] * HOUR, self.settings.library
        start = first_cycle - (24 * library.window_days + library.lag_hours) * HOUR
        self._advisories = write_season(
            self._folder / "analyses", start, first_cycle - CYCLE, self._end, _STORMS
        )
        (self._folder / "places.csv").write_text(_PLACES)
        (self._folder / "storms.tcvitals").touch()

    def cycles(self) -> Iterator[tuple[datetime, int]]:
        """Each cycle and its members, with the advisories up to its time put in place."""
        for hours, members in _CYCLES:
            cycle = self._end - hours * HOUR
            (self._folder / "storms.tcvitals").write_text(
                "".join(line for time, line in self._advisories if time <= cycle)
            )
            yield cycle, members
