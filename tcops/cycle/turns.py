"""One model job at a time on a state folder. The locks are the kernel's, and die with their holder."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

log = logging.getLogger(__name__)


class Turns:
    """Whoever waits for the device holds the queue lock, which tells a backfill to give way."""

    def __init__(self, state: Path, release_device: Callable[[], None], *, gives_way: bool) -> None:
        (state / "locks").mkdir(parents=True, exist_ok=True)
        self._device, self._queue = (
            FileLock(state / "locks" / name, thread_local=False) for name in ("device", "queue")
        )
        self._release_device, self._gives_way = release_device, gives_way

    def _take(self) -> None:
        with self._queue:
            try:
                self._device.acquire(timeout=0)
            except Timeout:
                log.info("Waiting for another run to free the device")
                self._device.acquire()

    @contextmanager
    def held(self) -> Iterator[None]:
        """At its end the device's memory is given back too. A backfill holds it across its cycles."""
        if self._device.is_locked:
            yield
            return
        self._take()
        try:
            yield
        finally:
            self._release_device()
            self._device.release()

    @property
    def wanted(self) -> bool:
        """Whether this is a backfill and another run is waiting."""
        if not self._gives_way:
            return False
        try:
            with self._queue.acquire(timeout=0):
                return False
        except Timeout:
            return True

    def pause(self) -> None:
        """Call it between members. In a backfill, it lets a waiting run go first."""
        if self.wanted:
            log.info("Giving way to a live cycle")
            self._release_device()
            self._device.release()
            self._take()
