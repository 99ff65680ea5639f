"""Running members through the model.

The calling thread does nothing but drive the device. Beside it, one thread makes the next members'
initial states, and another tracks each step while the model works on the next.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain, pairwise

import numpy as np
import pandas as pd

from tcops.errors import TcopsError
from tcops.grid import Snapshot
from tcops.model.base import Model, Step
from tcops.sampler import Members
from tcops.tracker.follow import Tracker
from tcops.tracker.seed import Seed
from tcops.tracker.thresholds import Thresholds

log = logging.getLogger(__name__)
_BLOWN_UP_MS = 500


@dataclass(frozen=True)
class Batch:
    members: Sequence[int]
    positions: pd.DataFrame = field(default_factory=pd.DataFrame)
    endings: pd.DataFrame = field(default_factory=pd.DataFrame)
    lost: dict[int, str] = field(default_factory=dict)
    """Members that met an error, and which. They have no rows."""


def split(members: Sequence[int], most: int) -> list[list[int]]:
    """Into as few parts as possible, of about equal size."""
    return [part.tolist() for part in np.array_split(members, -(-len(members) // most))] if members else []


def _unsound(view: Snapshot) -> np.ndarray:
    """For each member, whether a field is not finite or a wind has blown up."""
    peaks = np.maximum(view.values.max(axis=(2, 3)), -view.values.min(axis=(2, 3)))
    limits = [_BLOWN_UP_MS if field.name[0] in "uv" else np.inf for field in view.fields]
    return ~(peaks < limits).all(axis=1)


class _Reader:
    """Checks and tracks one batch's steps, each in the background."""

    def __init__(self, members: Sequence[int], tracker: Tracker, thread: ThreadPoolExecutor) -> None:
        self._members, self._tracker, self._thread = members, tracker, thread
        self._reading: Future[None] | None = None
        self.lost: dict[int, str] = {}
        self.finished = tracker.finished

    def _read(self, lead_h: int, view: Snapshot) -> None:
        for slot in np.flatnonzero(_unsound(view)).tolist():
            self.lost.setdefault(self._members[slot], f"its fields blew up or are not finite at {lead_h} h")
        if len(self.lost) < len(self._members):
            self._tracker.advance(lead_h, view)

    def wait(self) -> None:
        if self._reading:
            self._reading.result()
        self.finished = self._tracker.finished or len(self.lost) == len(self._members)

    def take(self, step: Step) -> None:
        """It waits for the result only if that might spare the model its next step."""
        self.wait()
        if not self.finished:
            decisive = self._tracker.may_finish(step.lead_h)
            self._reading = self._thread.submit(self._read, step.lead_h, step.view())
            if decisive:
                self.wait()

    def batch(self) -> Batch:
        self.wait()
        if len(self.lost) == len(self._members) or not self._reading:
            return Batch(self._members, lost=self.lost)
        positions, endings = self._tracker.positions(), self._tracker.endings()
        if self.lost:
            positions, endings = (rows[~rows.member.isin(list(self.lost))] for rows in (positions, endings))
        return Batch(self._members, positions, endings, self.lost)


@dataclass(frozen=True)
class Rollout:
    model: Model
    members: Members
    seeds: Sequence[Seed]
    thresholds: Thresholds
    hours: int
    lag_h: int
    keep_control: Callable[[np.ndarray], None]
    """Is given the control's state at the lag, so the control runs at least that far."""

    def run(self, members: Sequence[int]) -> Iterator[Batch]:
        """A batch that fails is run again member by member, so that an error costs one member at most."""
        parts = split(members, self.model.batch)
        with ThreadPoolExecutor(1) as maker:
            orders = (
                maker.submit(self.members.states, part, chain.from_iterable(parts[index + 1 :]))
                for index, part in enumerate(parts)
            )
            # Taking them in pairs keeps one order ahead.
            for part, (states, _) in zip(parts, pairwise(chain(orders, [Future()])), strict=True):
                yield from self._guarded(part, states, maker)

    def _guarded(
        self, members: Sequence[int], states: Future[np.ndarray], maker: ThreadPoolExecutor
    ) -> Iterator[Batch]:
        try:
            batch = self._run(members, states.result())
        except (TcopsError, OSError):
            raise  # a wrong graph or a full disk would meet every member
        except Exception as error:
            log.warning("Members %s met an error: %s", members, error)
            if len(members) > 1:
                for member in members:
                    yield from self._guarded([member], maker.submit(self.members.states, [member]), maker)
                return
            batch = Batch(members, lost={members[0]: f"{type(error).__name__}: {error}"})
        yield batch

    def _run(self, members: Sequence[int], states: np.ndarray) -> Batch:
        lag_h = self.lag_h if members[0] == 0 else 0
        inits = [self.members.analysis.time] * len(members)
        with ThreadPoolExecutor(2) as helpers:
            reader, kept = _Reader(members, Tracker(self.seeds, members, self.thresholds), helpers), None
            for step in self.model.forecast(states, inits, max(self.hours, lag_h)):
                if step.lead_h <= self.hours:
                    reader.take(step)
                if lag_h and step.lead_h == lag_h:
                    reader.wait()
                    kept = None if 0 in reader.lost else helpers.submit(self.keep_control, step.states()[0])
                if reader.finished and (step.lead_h >= lag_h or 0 in reader.lost):
                    break
            if kept:
                kept.result()
            batch = reader.batch()
        self.members.recycle(states)
        return batch
