"""What every source offers: records, which say what a field is before it is read."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from tcops.fields import Field
from tcops.grid import Layer

Memo = dict[Hashable, Any]


@dataclass(frozen=True)
class Record:
    field: Field
    valid: datetime
    origin: str
    """The file or address, for messages."""
    read: Callable[[Memo], Layer]
    """The values in tcops's units. Records of one `group` are read in turn and share the memo."""
    step_h: float = 0
    span_h: float = 0
    """For rain, the hours that it covers, up to `valid`."""
    rank: int = 0
    """Among variants of a field the lowest is taken. Humidity above 0 gives way to one derived from q."""
    group: Hashable = None
    stamp: Hashable = None
    """Changes when the values may have."""


Terms = list[tuple[int, Record]]


class Source(ABC):
    name: str
    """Its part of a system's name."""
    identity: str
    """Sources with one identity share a library."""
    credit: str
    changeable = False
    """Whether an analysis, once read, may later be replaced."""
    threads: int

    @abstractmethod
    def instant(self, time: datetime) -> dict[Field, Record]:
        """The instantaneous fields valid at `time`. Raises `MissingData` if it knows why there are none."""

    @abstractmethod
    def rain(self, time: datetime) -> Terms:
        """Records, with their signs, that add up to the 6 h ending at `time`, or `MissingData`."""

    @abstractmethod
    def recent_cycles(self) -> Iterable[datetime]:
        """The cycles that might be the newest complete one, newest first."""

    def rest(self) -> None:  # noqa: B027
        """Close what reading has opened. HDF5 locks an open file against whoever would renew it."""

    def advice(self, time: datetime) -> str:
        """What to tell a user who finds fields missing at `time`."""
        return ""
