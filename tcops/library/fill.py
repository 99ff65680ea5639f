"""Making the library's missing entries from the source's past analyses."""

import logging
from collections import deque
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from tcops.analysis import Analysis
from tcops.errors import InputError, MissingData, PartlyFailing, ServiceFailure
from tcops.library.entries import pack
from tcops.progress import Progress
from tcops.times import STEP_H

if TYPE_CHECKING:
    from tcops.library.rolling import Library

log = logging.getLogger(__name__)
T = TypeVar("T")
_GIVE_UP_AFTER = 3  # analyses in a row that a failing service could not deliver


class Fill:
    """One pass through time that reads each needed analysis once, and holds only a batch of them."""

    def __init__(self, library: "Library", newest: Analysis, missing: Sequence[datetime]) -> None:
        self._library, self._newest, self._failures = library, newest, 0
        self.made: list[datetime] = []
        self.left_out: dict[datetime, str] = {}
        self.steps = 0
        self._settle: set[datetime] = set()
        self._start: set[datetime] = set()
        # The forecast from the newest analysis itself is the cycle's control.
        ahead = [valid for valid in library.ahead(newest.time) if valid - library.lag < newest.time]
        for valid in (*missing, *ahead):
            starts = [] if library.is_current(library.pending.get(valid)) else [valid - library.lag]
            ends = [valid] if valid in missing else []
            if all(self._attempt(library.analyses.stamp, time, valid) for time in starts + ends):
                self._start.update(starts)
                self._settle.update(ends)

    def _attempt(self, action: Callable[[datetime], T], time: datetime, *valid: datetime) -> T | None:
        """None if the analysis at `time` is not to be had, with the reason noted for these entries."""
        try:
            if self._failures >= _GIVE_UP_AFTER:
                raise ServiceFailure("the source kept failing, so this was not tried")
            result = action(time)
        except (MissingData, ServiceFailure, InputError) as error:
            self._failures += isinstance(error, ServiceFailure) and not isinstance(error, PartlyFailing)
            self.left_out |= {when: str(error) for when in valid if when <= self._newest.time}
            return None
        self._failures = 0
        return result

    def _read(self, time: datetime) -> Analysis | None:
        if time == self._newest.time:
            return self._newest
        library = self._library
        fed = [time] * (time in self._settle) + [time + library.lag] * (time in self._start)
        return self._attempt(library.analyses.read, time, *fed)

    def run(self, pause: Callable[[], None]) -> None:
        library, times = self._library, sorted(self._start | self._settle)
        if self._start:
            log.info("Filling the library: %d forecasts of %d h", len(self._start), library.lag_h)
        progress = Progress("Library", len(times))
        for first in range(0, len(times), library.model.batch):
            pause()
            chunk = times[first : first + library.model.batch]
            self._work([analysis for time in chunk if (analysis := self._read(time))])
            progress.advance(len(chunk))

    def _work(self, analyses: Sequence[Analysis]) -> None:
        library = self._library
        starts = [a for a in analyses if a.time in self._start and a.time + library.lag not in self.left_out]
        if starts:
            states = (
                starts[0].state[None] if len(starts) == 1 else np.stack([start.state for start in starts])
            )
            steps = library.model.forecast(states, [start.time for start in starts], library.lag_h)
            for start, forecast in zip(starts, deque(steps, 1)[0].states(), strict=True):
                library.put_pending(start, forecast)
            self.steps += len(starts) * library.lag_h // STEP_H
        for end in analyses:
            if (
                end.time in self._settle
                and end.time not in self.left_out
                and (pending := library.pending.get(end.time))
            ):
                try:
                    packed, facts = pack(pending.values, end, library.model)
                except InputError as error:
                    self.left_out[end.time] = str(error)
                else:
                    library.entries.put(
                        end.time, packed, facts | {"stamps": [*pending.facts["stamps"], end.stamp]}
                    )
                    self.made.append(end.time)
                library.pending.keep_only(set(library.pending.times()) - {end.time})
