"""One cycle, stage by stage."""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import TypeVar

from tcops.advisories.feeds import storm_list
from tcops.cycle.journal import Journal
from tcops.cycle.plan import Plan
from tcops.cycle.publication import Publication
from tcops.cycle.station import Station
from tcops.cycle.system import system_name
from tcops.errors import TcopsError
from tcops.products.places import read_places
from tcops.progress import Progress
from tcops.rollout import Batch
from tcops.sampler import capacity, draw_and_sign
from tcops.store.revisions import Revision, announce, newest_revision
from tcops.times import iso, label, now

log = logging.getLogger(__name__)
T = TypeVar("T")
FIRST_RELEASE = 50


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
        system = system_name(
            settings,
            station.source.name,
            station.kind.scale,
            hindsight=storms.hindsight,
            standby=bool(self.standby_for),
        )
        if standing := self._standing(system, bool(storms.faults)):
            return standing
        log.info(
            "%s %s: %s",
            system,
            iso(self.time),
            ", ".join(f"{s.storm} {s.name}".strip() for s in storms.storms) or "no storm",
        )
        library = station.library(self.time)
        analysis = self._stage("analysis", partial(library.analyses.read, self.time))
        with station.turns.held():
            # Another run of this cycle may have finished meanwhile.
            if standing := self._standing(system, bool(storms.faults)):
                return standing
            selection = self._stage("library", partial(library.update, analysis, station.turns.pause))
            members, reasons = self._possible_members(len(selection.entries)) if storms.storms else (0, [])
            plan = Plan(
                settings, analysis, selection.entries, [storm.seed for storm in storms.storms], members
            )
            journal = Journal(
                station.work / "runs" / f"{system}-{label(self.time)}", plan.name(library.model)
            )
            reasons += storms.faults + [f"standby source: {self.standby_for}"] * bool(self.standby_for)
            publication = Publication(
                station, library.model, system, plan, storms, selection, places, self.timings
            )
            self._stage(
                "ensemble",
                partial(self._ensemble, publication, journal, partial(library.hold, analysis), reasons),
            )
            revision = self._stage("publish", partial(self._publish, publication, journal, reasons))
            if len(journal.done) > members:
                journal.clear()
        return Outcome(revision)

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

    def _batches(self, publication: Publication, todo: list[int], keep_control: Callable) -> Iterator[Batch]:
        station, plan, model = self.station, publication.plan, publication.model
        rollout = plan.rollout(model, keep_control)
        if station.settings.ray.workers:
            yield from rollout.run([member for member in todo if not member])
            model.release()
            left = set(todo) - {0}
            while left:
                for batch in station.workers.run(plan, model, sorted(left), lambda: station.turns.wanted):
                    left -= set(batch.members)
                    yield batch
                station.turns.pause()
            return
        for part in ([m for m in todo if m <= FIRST_RELEASE], [m for m in todo if m > FIRST_RELEASE]):
            for batch in rollout.run(part):
                yield batch
                station.turns.pause()

    def _ensemble(
        self, publication: Publication, journal: Journal, keep_control: Callable, reasons: list[str]
    ) -> None:
        total, minutes = publication.plan.members + 1, self.station.settings.ensemble.deadline_minutes
        todo = [member for member in range(total) if member not in journal.done]
        if len(todo) < total:
            log.info("Resuming: %d of %d runs are done", total - len(todo), total)
        first = set(range(FIRST_RELEASE + 1))
        standing = newest_revision(self.station.store, publication.system, self.time)
        release_due = total > len(first) and not (
            standing and standing.manifest["members"]["done"] >= FIRST_RELEASE
        )
        progress, started = Progress("Ensemble", len(todo)), time.monotonic()
        for batch in self._batches(publication, todo, keep_control):
            journal.add(batch)
            progress.advance(len(batch.members))
            finished = journal.done | set(journal.lost)
            self.observer.progress(min(len(finished), total), total)
            late = (self.deadline and now() > self.deadline) or (
                minutes is not None and time.monotonic() - started > 60 * minutes
            )
            if late and finished >= {0, 1, 2}:
                break
            if release_due and finished >= first and len(finished) < total:
                release_due = False
                try:
                    publication.publish(journal, sorted(journal.done & first), FIRST_RELEASE, reasons)
                except (TcopsError, OSError) as error:
                    log.warning("The first %d members could not be published: %s", FIRST_RELEASE, error)

    def _publish(self, publication: Publication, journal: Journal, reasons: list[str]) -> Revision:
        settings, planned = self.station.settings, range(publication.plan.members + 1)
        draw = {member: draw_and_sign(settings.ensemble.sampler, member)[0] for member in planned}
        unfinished = {
            draw[member] for member in planned if member not in journal.done and member not in journal.lost
        }
        # Half a ± pair would shift the ensemble's mean.
        members = [member for member in planned if member in journal.done and draw[member] not in unfinished]
        if not members:
            raise TcopsError(f"every member was lost to an error; the control's: {journal.lost.get(0)}")
        if unfinished:
            reasons = [
                *reasons,
                f"deadline: {len(set(members) - {0})} of {settings.members} members were finished",
            ]
        return publication.publish(journal, members, settings.members, reasons)


def feed_library(station: Station, cycle: datetime) -> None:
    """Bring a library up to this cycle without forecasting, as for a standby source."""
    library = station.library(cycle)
    analysis = library.analyses.read(cycle)
    with station.turns.held():
        library.update(analysis)
        plan = Plan(station.settings, analysis, [], [], 0)
        list(plan.rollout(library.model, partial(library.hold, analysis)).run([0]))
