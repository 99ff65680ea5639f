"""Tracking storms through a user's files of fields."""

from collections.abc import Sequence
from datetime import datetime

from tcops.errors import InputError
from tcops.fields import describe
from tcops.grid import Snapshot
from tcops.source.gate import read_fields
from tcops.source.local import LocalSource
from tcops.times import HOUR, iso
from tcops.tracker.follow import Tracker
from tcops.tracker.seed import Seed
from tcops.tracker.roles import wanted_fields
from tcops.tracker.thresholds import Thresholds


def trackable_times(source: LocalSource, init: datetime | None) -> list[datetime]:
    """The times from `init` on that have a pressure or a low-level wind."""
    times = [time for time in source.times if wanted_fields(source.instant(time))]
    if not times:
        held = describe(source.instant(source.times[0])) if source.times else ""
        raise InputError(
            "tracking needs sea-level pressure, or both winds at 10 m or at 500 hPa or below; "
            f"{source.identity} holds {held or 'no field that tcops knows'}"
        )
    if init and init not in times:
        raise InputError(f"the fields have no time {iso(init)}; they run from {iso(times[0])} to {iso(times[-1])}")
    return times[times.index(init) :] if init else times


def track_files(source: LocalSource, times: Sequence[datetime], seeds: Sequence[Seed], limits: Thresholds) -> Tracker:
    tracker = Tracker(seeds, [0], limits)
    for time in times:
        grid, fields, values = read_fields(source, time, wanted_fields(source.instant(time)))
        tracker.advance((time - times[0]) / HOUR, Snapshot(grid, fields, values[None]))
        if tracker.finished:
            break
    return tracker
