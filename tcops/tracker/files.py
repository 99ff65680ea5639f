"""Tracking storms through a user's files of fields."""

import logging
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import pandas as pd

from tcops.advisories.active import active_storms, with_fixes_at
from tcops.advisories.read import read_fixes
from tcops.errors import InputError
from tcops.fields import describe
from tcops.grid import Snapshot
from tcops.settings import Settings
from tcops.source.gate import read_fields
from tcops.source.local import LocalSource
from tcops.times import HOUR, iso
from tcops.tracker.follow import Tracker
from tcops.tracker.roles import wanted_fields
from tcops.tracker.seed import Seed
from tcops.tracker.thresholds import Thresholds
from tcops.tracks.table import make_tracks

log = logging.getLogger(__name__)


def _trackable_times(source: LocalSource, init: datetime | None) -> list[datetime]:
    """The times from `init` on that have a pressure or a low-level wind."""
    times = [time for time in source.times if wanted_fields(source.instant(time))]
    if not times:
        held = describe(source.instant(source.times[0])) if source.times else ""
        raise InputError(
            "tracking needs sea-level pressure, or both winds at 10 m or at 500 hPa or below; "
            f"{source.identity} holds {held or 'no field that tcops knows'}"
        )
    if init and init not in times:
        raise InputError(
            f"the fields have no time {iso(init)}; they run from {iso(times[0])} to {iso(times[-1])}"
        )
    return times[times.index(init) :] if init else times


def _seeds(storms: Path, init: datetime, agency: str) -> list[Seed]:
    fixes = read_fixes(storms, agency, fill=True)
    listed = active_storms(with_fixes_at(fixes, init), init, storms.name)
    for fault in listed.faults:
        log.warning("%s", fault)
    if not listed.storms:
        nearest = (
            f"; its nearest fix is at {iso(fixes.time[(fixes.time - init).abs().idxmin()])}"
            if len(fixes)
            else ""
        )
        raise InputError(f"{storms} has no storm at {iso(init)}{nearest}. Choose the start with --init")
    return [storm.seed for storm in listed.storms]


def track_files(
    locations: Sequence[str], storms: Path, init: datetime | None, settings: Settings
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The track table, and each storm's ending."""
    source = LocalSource(locations)
    times = _trackable_times(source, init)
    seeds = _seeds(storms, times[0], settings.verification.agency)
    tracker = Tracker(seeds, [0], Thresholds().overridden(settings.tracker))
    for time in times:
        grid, fields, values = read_fields(source, time, wanted_fields(source.instant(time)))
        tracker.advance((time - times[0]) / HOUR, Snapshot(grid, fields, values[None]))
        if tracker.finished:
            break
    return make_tracks(tracker.positions(), system="tracked", init=times[0]), tracker.endings()
