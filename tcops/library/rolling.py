"""Keeping the library up to date.

A forecast waits in `pending/` until the analysis for its valid time comes, and their difference
then becomes an entry. A cycle's control is such a forecast, so a warm library costs no model steps.
Whatever is missing is made in the same way from the source's past analyses.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TypeGuard

import numpy as np
from filelock import FileLock

from tcops.analysis import Analyses, Analysis
from tcops.errors import MissingData
from tcops.files import digest
from tcops.library.entries import outliers
from tcops.library.fill import Fill
from tcops.library.stored import Shelf, Stored
from tcops.settings import LibrarySettings
from tcops.times import CYCLE, HOUR


@dataclass(frozen=True)
class Selection:
    entries: list[Stored]
    """The oldest first."""
    left_out: dict[datetime, str]
    model_steps: int
    """Spent on filling."""


class Library:
    def __init__(self, state: Path, analyses: Analyses, settings: LibrarySettings) -> None:
        self.analyses, self.model, self._settings = analyses, analyses.model, settings
        self.lag_h = settings.lag_hours
        self.lag = self.lag_h * HOUR
        name = digest(self.model.fingerprint, analyses.source.identity, self.lag_h)
        self.folder = state / "library" / f"{self.model.name}-{name}"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.entries, self.pending = Shelf(self.folder / "entries"), Shelf(self.folder / "pending")
        self._lock = FileLock(self.folder / "lock")

    def window(self, cycle: datetime) -> list[datetime]:
        return [cycle - back * CYCLE for back in range(2 * self._settings.window_days, -1, -1)]

    def coverage(self, cycle: datetime) -> int:
        """How many of the window's entries are there already."""
        return len(set(self.window(cycle)) & set(self.entries.times()))

    def ahead(self, cycle: datetime) -> list[datetime]:
        """Later cycles whose forecasts start no later than this one."""
        return [cycle + k * CYCLE for k in range(1, self.lag // CYCLE + 1)]

    def hold(self, start: Analysis, forecast: np.ndarray) -> None:
        """Keep the unperturbed forecast from `start`, at the lag, for a later cycle."""
        if not self.lag % CYCLE:
            with self._lock:
                self.put_pending(start, forecast)

    def put_pending(self, start: Analysis, forecast: np.ndarray) -> None:
        self.pending.put(start.time + self.lag, forecast, {"stamps": [start.stamp]})

    def is_current(self, stored: Stored | None) -> TypeGuard[Stored]:
        """Not if it is absent, or the source now has other data for an analysis behind it."""
        if stored and self.analyses.source.changeable:
            for time, stamp in zip(
                (stored.time - self.lag, stored.time), stored.facts["stamps"], strict=False
            ):
                with suppress(MissingData):  # old files may be rotated away
                    if self.analyses.stamp(time) != stamp:
                        return False
        return stored is not None

    def update(self, analysis: Analysis, pause: Callable[[], None] = lambda: None) -> Selection:
        """The entries of the window that ends at this analysis, made where they are missing.

        `pause` is called between forecasts.
        """
        with self._lock:
            window = self.window(analysis.time)
            with ThreadPoolExecutor(4) as pool:  # the checksums read the whole library
                held = list(pool.map(self.entries.get, window))
            entries = {entry.time: entry for entry in held if self.is_current(entry)}
            fill = Fill(self, analysis, [time for time in window if time not in entries])
            fill.run(pause)
            entries |= {time: entry for time in fill.made if (entry := self.entries.get(time))}
            self._prune(analysis.time)
        kept = [entries[time] for time in sorted(entries)]
        odd = outliers(kept)
        left_out = fill.left_out | {
            kept[k].time: f"it is {size:.2g} times the usual size" for k, size in odd.items()
        }
        return Selection(
            [e for k, e in enumerate(kept) if k not in odd], dict(sorted(left_out.items())), fill.steps
        )

    def _prune(self, cycle: datetime) -> None:
        """A run for a past cycle must not cost the live cycle its library."""
        cycles = cycle, max([cycle, *self.entries.times()])
        self.entries.keep_only({time for end in cycles for time in self.window(end)})
        self.pending.keep_only({time for end in cycles for time in self.ahead(end)})
