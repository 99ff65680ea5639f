"""A range of past cycles, in order, with one loaded model and a library of its own."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime

from filelock import FileLock

from tcops.cycle.forecast import Outcome
from tcops.cycle.station import Station
from tcops.errors import StoreFailure, TcopsError, UsageError
from tcops.settings import Settings
from tcops.times import CYCLE, iso, last_cycle

log = logging.getLogger(__name__)
MAX_CYCLES = 100_000


@dataclass
class Tally:
    complete: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    degraded: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    systems: set[str] = field(default_factory=set)

    def lines(self) -> list[str]:
        counts = (
            f"{len(getattr(self, name))} {name}" for name in ("complete", "skipped", "degraded", "failed")
        )
        listed = (
            f"{cycle} {name}: {why}"
            for name in ("degraded", "failed")
            for cycle, why in getattr(self, name).items()
        )
        return [*listed, ", ".join(counts)]


def cycles_between(start: datetime, end: datetime, every: int) -> list[datetime]:
    """Every n-th cycle from the first at or after `start`, to `end` inclusive."""
    first = start if start == last_cycle(start) else last_cycle(start) + CYCLE
    if every < 1 or first > end:
        raise UsageError(
            f"there is no cycle from {iso(start)} to {iso(end)}" if every > 0 else "every must be 1 or more"
        )
    if (count := (end - first) // (every * CYCLE) + 1) > MAX_CYCLES:
        raise UsageError(f"that is {count:,} cycles; the limit is {MAX_CYCLES:,}")
    return [first + k * every * CYCLE for k in range(count)]


@contextmanager
def taking_turns(station: Station) -> Iterator[None]:
    """Backfills and studies share a library, so they run one after another."""
    with FileLock(station.settings.state / "locks" / "backfill"), station.turns.held():
        yield


def backfill(
    settings: Settings, cycles: list[datetime], run: Callable[[Station, datetime], Outcome]
) -> Tally:
    """A bad cycle is listed and passed. What would stop every cycle is raised."""
    station, tally = Station(settings, backfill=True), Tally()
    with taking_turns(station):
        for cycle in cycles:
            station.turns.pause()
            try:
                outcome = run(station, cycle)
            except (UsageError, StoreFailure):
                raise
            except TcopsError as error:
                log.warning("%s failed: %s", iso(cycle), error)
                tally.failed[iso(cycle)] = str(error)
                continue
            tally.systems.add(outcome.revision.manifest["system"])
            if outcome.degraded:
                tally.degraded[iso(cycle)] = "; ".join(outcome.revision.manifest["reasons"])
            else:
                (tally.skipped if outcome.skipped else tally.complete).append(iso(cycle))
    return tally
