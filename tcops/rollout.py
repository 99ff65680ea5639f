"""Running members through the model, with the tracker reading each step as it comes."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from tcops.errors import TcopsError
from tcops.grid import Snapshot
from tcops.model.base import Model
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
        for part in split(members, self.model.batch):
            yield from self._guarded(part)

    def _guarded(self, members: Sequence[int]) -> Iterator[Batch]:
        try:
            batch = self._run(members)
        except (TcopsError, OSError):
            raise  # a wrong graph or a full disk would meet every member
        except Exception as error:
            log.warning("Members %s met an error: %s", members, error)
            if len(members) > 1:
                for member in members:
                    yield from self._guarded([member])
                return
            batch = Batch(members, lost={members[0]: f"{type(error).__name__}: {error}"})
        yield batch

    def _run(self, members: Sequence[int]) -> Batch:
        tracker = Tracker(self.seeds, members, self.thresholds)
        lag_h = self.lag_h if members[0] == 0 else 0
        inits = [self.members.analysis.time] * len(members)
        lost: dict[int, str] = {}
        for step in self.model.forecast(self.members.states(members), inits, max(self.hours, lag_h)):
            if step.lead_h <= self.hours and not tracker.finished:
                view = step.view()
                for slot in np.flatnonzero(_unsound(view)).tolist():
                    lost.setdefault(members[slot], f"its fields blew up or are not finite at {step.lead_h} h")
                if len(lost) == len(members):
                    return Batch(members, lost=lost)
                tracker.advance(step.lead_h, view)
            if lag_h and step.lead_h == lag_h and 0 not in lost:
                self.keep_control(step.states()[0])
            if tracker.finished and step.lead_h >= lag_h:
                break
        if not self.seeds:
            return Batch(members)
        positions, endings = (
            rows[~rows.member.isin(list(lost))] for rows in (tracker.positions(), tracker.endings())
        )
        return Batch(members, positions, endings, lost)
