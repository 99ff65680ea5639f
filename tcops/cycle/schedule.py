"""An unattended cycle: waiting for its data, and falling back to the standby source."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from tcops.analysis import check_complete
from tcops.cycle.forecast import Cycle, Observer, Outcome, feed_library
from tcops.cycle.station import Station
from tcops.errors import InputError, MissingData, ServiceFailure, StoreFailure, TcopsError
from tcops.settings import Settings
from tcops.times import HOUR, iso, now

log = logging.getLogger(__name__)


def standby_settings(settings: Settings) -> Settings | None:
    """By default GFS stands behind ECMWF, and nothing behind any other source."""
    name = settings.schedule.standby
    if name == "auto":
        name = "gfs" if settings.source == "ecmwf" else "none"
    return None if name == "none" else settings.model_copy(update={"source": name})


def is_stale(cycle: datetime, settings: Settings) -> bool:
    return now() > cycle + settings.schedule.stale_hours * HOUR


@dataclass(frozen=True)
class Scheduled:
    settings: Settings
    cycle: datetime
    force: bool
    observer: Observer
    on_wait: Callable[[str], None]

    def _run(self, station: Station, standby_for: str = "") -> Outcome:
        # A run that starts late still gets an hour.
        deadline = max(self.cycle + self.settings.schedule.finish_hours * HOUR, now() + HOUR)
        return Cycle(station, self.cycle, self.force, deadline, standby_for, self.observer).run()

    def _is_past_waiting(self, error: TcopsError) -> bool:
        """If not, it waits a while."""
        schedule = self.settings.schedule
        left_s = (self.cycle + schedule.wait_hours * HOUR - now()).total_seconds()
        if left_s > 0:
            log.info("Waiting for %s: %s", iso(self.cycle), error)
            self.on_wait(str(error))
            time.sleep(min(schedule.poll_seconds, left_s))
        return left_s <= 0

    def _wait(self) -> Station:
        """The source is opened anew each time, for files may have come, or be half written."""
        while True:
            try:
                station = Station(self.settings)
                check_complete(station.source, station.kind, self.cycle)
                return station
            except (MissingData, ServiceFailure, InputError) as error:
                if self._is_past_waiting(error):
                    raise

    def _from_usual_source(self) -> Outcome:
        while True:
            station = self.observer.stage("wait for data", self._wait)
            try:
                return self._run(station)
            except (MissingData, ServiceFailure, StoreFailure) as error:
                if self._is_past_waiting(error):
                    raise

    def run(self) -> Outcome:
        standby = standby_settings(self.settings)
        try:
            return self._from_usual_source()
        except (MissingData, ServiceFailure, InputError) as error:
            if standby is None:
                raise
            log.warning("Falling back to the standby source: %s", error)
            try:
                return self._run(Station(standby), standby_for=f"the usual one could not be used ({error})")
            except TcopsError as second:
                raise TcopsError(f"{error}. The standby source failed too: {second}") from None

    def warm_standby(self) -> None:
        if standby := standby_settings(self.settings):
            feed_library(Station(standby), self.cycle)
