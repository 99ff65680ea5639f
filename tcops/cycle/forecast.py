"""One cycle, stage by stage."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import TypeVar

from tcops.advisories.feeds import storm_list
from tcops.cycle.ensemble import EnsembleRun
from tcops.cycle.plan import Plan
from tcops.cycle.publication import Publication
from tcops.cycle.station import Station
from tcops.cycle.system import system_name
from tcops.products.places import read_places
from tcops.sampler import capacity
from tcops.store.revisions import Revision, announce, newest_revision
from tcops.times import iso, now

log = logging.getLogger(__name__)
T = TypeVar("T")


class Observer:
    """The flows subclass this to show each stage as a task."""

    def stage(self, name: str, work: Callable[[], T]) -> T:
        return work()

    def progress(self, done: int, total: int) -> None:
        """Members finished so far, the control among them."""


@dataclass(frozen=True)
class Outcome:
    revision: Revision
    skipped: bool = False
    """The cycle was complete already, and `revision` is the one that stood."""

    @property
    def degraded(self) -> bool:
        return self.revision.manifest["status"] == "degraded"


@dataclass
class Cycle:
    station: Station
    time: datetime
    force: bool = False
    deadline: datetime | None = None
    standby_for: str = ""
    """Why this station's source stands in for the usual one, if it does."""
    observer: Observer = field(default_factory=Observer)
    timings: dict[str, float] = field(default_factory=dict)

    def _stage(self, name: str, work: Callable[[], T]) -> T:
        started = time.monotonic()
        result = self.observer.stage(name, work)
        self.timings[name] = round(time.monotonic() - started, 2)
        return result

    def run(self) -> Outcome:
        station, settings = self.station, self.station.settings
        places = read_places(settings.products.places)
        storms = self._stage("storms", partial(storm_list, settings, self.time))
        marks = {"hindsight": storms.hindsight, "standby": bool(self.standby_for)}
        system = system_name(settings, station.source.name, station.kind.scale, **marks)
        if standing := self._standing(system, bool(storms.faults)):
            return standing
        names = ", ".join(f"{storm.storm} {storm.name}".strip() for storm in storms.storms)
        log.info("%s %s: %s", system, iso(self.time), names or "; ".join(storms.faults) or "no storm")
        library = station.library(self.time)
        analysis = self._stage("analysis", partial(library.analyses.read, self.time))
        with station.turns.held():
            # Another run of this cycle may have finished meanwhile.
            if standing := self._standing(system, bool(storms.faults)):
                return standing
            selection = self._stage("library", partial(library.update, analysis, station.turns.pause))
            seeds = [storm.seed for storm in storms.storms]
            members, reasons = self._possible_members(len(selection.entries)) if seeds else (0, [])
            reasons += storms.faults + [f"standby source: {self.standby_for}"] * bool(self.standby_for)
            plan, model = Plan(settings, analysis, selection.entries, seeds, members), library.model
            publication = Publication(station, model, system, plan, storms, selection, places, self.timings)
            ensemble = EnsembleRun(publication, partial(library.hold, analysis), reasons)
            is_late = partial(self._is_late, time.monotonic())
            self._stage("ensemble", partial(ensemble.run, self.observer.progress, is_late))
            return Outcome(self._stage("publish", ensemble.publish))

    def _standing(self, system: str, list_is_faulty: bool) -> Outcome | None:
        """A complete cycle runs again only for more members, and never to replace storms by a gap."""
        revision = None if self.force else newest_revision(self.station.store, system, self.time)
        if revision is None:
            return None
        manifest = revision.manifest
        enough = manifest["members"]["asked"] >= self.station.settings.members or not manifest["storms"]
        if not ((manifest["status"] == "complete" and enough) or (list_is_faulty and manifest["storms"])):
            return None
        announce(revision)  # a run may have died between its manifest and the pointer
        return Outcome(revision, skipped=True)

    def _possible_members(self, entries: int) -> tuple[int, list[str]]:
        settings = self.station.settings
        if settings.members and entries < settings.library.min_entries:
            return 0, [
                f"too few library entries: {entries}, "
                f"and library.min_entries is {settings.library.min_entries}; control only"
            ]
        if settings.members > capacity(settings.ensemble.sampler, entries):
            return 2 * entries, [f"too few library entries: {entries} give only {2 * entries} paired members"]
        return settings.members, []

    def _is_late(self, started: float) -> bool:
        minutes = self.station.settings.ensemble.deadline_minutes
        out_of_time = minutes is not None and time.monotonic() - started > 60 * minutes
        return out_of_time or bool(self.deadline and now() > self.deadline)


def feed_library(station: Station, cycle: datetime) -> None:
    """Bring a library up to this cycle without forecasting, as for a standby source."""
    library = station.library(cycle)
    analysis = library.analyses.read(cycle)
    with station.turns.held():
        library.update(analysis)
        plan = Plan(station.settings, analysis, [], [], 0)
        list(plan.rollout(library.model, partial(library.hold, analysis)).run([0]))
