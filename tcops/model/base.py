"""What the rest of tcops needs of a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from tcops.fields import Field
from tcops.grid import Grid, Snapshot
from tcops.settings import Settings
from tcops.tracker.thresholds import Thresholds


@dataclass(frozen=True)
class Step:
    """A batch of members at one lead. Nothing leaves the device until it is asked for.

    The arrays that it gives are read while the model goes on, so later steps must not write to them.
    """

    lead_h: int
    view: Callable[[], Snapshot]
    """What the tracker reads: [members, fields, rows, columns]."""
    states: Callable[[], np.ndarray]
    """Everything: [members, slots, fields, rows, columns]."""


class Model(ABC):
    """A state is float32 [slots, fields, rows, columns]; its slots are 6 h apart, the oldest first."""

    name: str
    licence: str
    fingerprint: str
    """Changes whenever the same analyses would give another forecast."""
    device: str
    inputs: tuple[Field, ...]
    """What is read from the source, for each slot."""
    fields: tuple[Field, ...]
    grid: Grid
    slots = 1
    batch = 1
    """How many members one call of `forecast` may take."""
    scale = 1.0
    """The default size of perturbations, relative to the library's."""
    thresholds = Thresholds()

    @property
    def shape(self) -> tuple[int, ...]:
        return self.slots, len(self.fields), *self.grid.shape

    @classmethod  # noqa: B027
    def check(cls, settings: Settings, device: str) -> None:
        """Raise at once if the model cannot run, before anything is downloaded or loaded."""

    @classmethod
    @abstractmethod
    def open(cls, settings: Settings, inputs: tuple[Field, ...], device: str) -> "Model":
        """`inputs` is what `choose_inputs` chose."""

    def release(self) -> None:  # noqa: B027
        """Give back the device's memory. The next forecast takes it again."""

    @staticmethod
    @abstractmethod
    def choose_inputs(available: Collection[Field]) -> tuple[Field, ...]:
        """The `inputs` of a model of this kind on a source that holds these fields."""

    @abstractmethod
    def to_slot(self, snapshot: Snapshot) -> np.ndarray:
        """One slot of a state from the `inputs`. Raises `InputError` for a grid that it cannot take."""

    @abstractmethod
    def forecast(self, states: np.ndarray, inits: Sequence[datetime], hours: int) -> Iterator[Step]:
        """Leads 0, 6, ... `hours` from [members, *shape]. A step may be asked until the next is taken."""
