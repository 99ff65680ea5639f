"""Pangu-Weather, by the contract of its published 6-h and 24-h graphs."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np

from tcops.fields import LEVELS, MSL, T2M, U10, V10, Field
from tcops.grid import Grid, Snapshot
from tcops.model import signature, weights
from tcops.model.base import Step
from tcops.model.network import Network
from tcops.model.runtime import Tensor, to_host
from tcops.model.viewer import Viewer
from tcops.settings import Settings
from tcops.times import STEP_H
from tcops.tracker.roles import wanted_fields
from tcops.units import specific_humidity

_UPPER = tuple(Field(name, level) for name in "zqtuv" for level in reversed(LEVELS))
_SURFACE = (MSL, U10, V10, T2M)
_LEADING: dict[str, tuple[int, ...]] = {"input": (5, len(LEVELS)), "input_surface": (len(_SURFACE),)}
_GRAPHS = {hours: f"pangu_weather_{hours}.onnx" for hours in (6, 24)}
_VIEWED = [
    [field for field in part if field in wanted_fields(_UPPER + _SURFACE)] for part in (_UPPER, _SURFACE)
]


class Pangu(Network):
    name, title = "pangu", "Pangu-Weather"
    graphs = (_GRAPHS[6], _GRAPHS[24])
    licence = "Pangu-Weather's weights (Bi et al. 2023) are licensed CC BY-NC-SA 4.0: no commercial use."
    fields = _UPPER + _SURFACE

    def __init__(self, folder: Path, inputs: tuple[Field, ...], device: str, state: Path) -> None:
        super().__init__(folder, len(self.graphs), device)
        self.fingerprint = weights.fingerprint([file for files in self.files for file in files], state)
        self.inputs = inputs
        parts = zip(_LEADING.values(), (_UPPER, _SURFACE), _VIEWED, strict=True)
        self._viewers = [
            Viewer(leading, self.grid, [*map(part.index, viewed)], device) for leading, part, viewed in parts
        ]

    @classmethod
    def inspect(cls, path: Path) -> tuple[Grid, list[Path]]:
        inputs: dict[str, signature.Shape] = {
            name: (*leading, "rows", "columns") for name, leading in _LEADING.items()
        }
        return signature.inspect_graph(path, cls.title, inputs, list(inputs.values()))

    @classmethod
    def open(cls, settings: Settings, inputs: tuple[Field, ...], device: str) -> "Pangu":
        folder = settings.weights or weights.fetch(cls.name, cls.graphs, cls.licence, settings)
        return cls(folder, inputs, device, settings.state)

    @staticmethod
    def choose_inputs(available: Collection[Field]) -> tuple[Field, ...]:
        """Relative humidity stands in where the source has that and no specific humidity."""
        stand_ins = {f: Field("r", f.level) for f in _UPPER if f.name == "q" and f not in available}
        return tuple(stand_ins[f] if stand_ins.get(f) in available else f for f in Pangu.fields)

    def to_slot(self, snapshot: Snapshot) -> np.ndarray:
        self.require_grid(snapshot)
        values = snapshot.values
        for index, (name, level) in enumerate(self.inputs):
            if name == "r":
                values[index] = specific_humidity(
                    values[index], values[self.inputs.index(Field("t", level))], level
                )
        return values

    def forecast(self, states: np.ndarray, inits: Sequence[datetime], hours: int) -> Iterator[Step]:
        """A whole day comes from the day before in one step, and other leads from the lead before."""
        upper, surface = np.split(states[0, 0], [len(_UPPER)])
        state: Sequence[Tensor] = upper.reshape(5, len(LEVELS), *self.grid.shape), surface
        day = state
        for lead in range(0, hours + 1, STEP_H):
            if lead % 24:
                state = self._advance(state, 6)
            elif lead:
                state = day = self._advance(day, 24)
            yield Step(lead, partial(self._view, state), partial(self._states, state))

    def _advance(self, state: Sequence[Tensor], hours: int) -> Sequence[Tensor]:
        return self.session(_GRAPHS[hours]).run_all(dict(zip(_LEADING, state, strict=True)))

    def _view(self, state: Sequence[Tensor]) -> Snapshot:
        values = np.concatenate([viewer(part) for viewer, part in zip(self._viewers, state, strict=True)])
        return Snapshot(self.grid, (*_VIEWED[0], *_VIEWED[1]), values[None])

    def _states(self, state: Sequence[Tensor]) -> np.ndarray:
        return np.concatenate([to_host(part).reshape(-1, *self.grid.shape) for part in state])[None, None]
