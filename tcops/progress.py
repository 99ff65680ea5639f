"""Progress of long jobs, as log lines that read well in a terminal and in a service's journal."""

import logging
import time

log = logging.getLogger("tcops")
_QUIET_S = 5


class Progress:
    """Counts towards `total`, and reports every few seconds."""

    def __init__(self, job: str, total: int) -> None:
        self._job, self._total, self._done = job, total, 0
        self._started = self._reported = time.monotonic()

    def advance(self, count: int = 1) -> None:
        self._done += count
        clock = time.monotonic()
        if self._done >= self._total:
            log.info("%s: %d of %d in %.0f s", self._job, self._done, self._total, clock - self._started)
        elif clock - self._reported >= _QUIET_S:
            self._reported = clock
            left = (clock - self._started) / self._done * (self._total - self._done)
            log.info("%s: %d of %d, about %.0f s left", self._job, self._done, self._total, left)
