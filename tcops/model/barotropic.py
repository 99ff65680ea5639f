"""The built-in model: a global barotropic vorticity model on the deep-layer mean wind."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from functools import partial

import numpy as np

from tcops.errors import InputError
from tcops.fields import Field
from tcops.grid import Grid, Snapshot
from tcops.model.barotropic_graphs import Dynamics, decode_graph, encode_graph, fold, step_graph
from tcops.model.base import Model, Step
from tcops.model.harmonics import vorticity_from_wind
from tcops.model.runtime import Session, Tensor, to_host
from tcops.settings import Settings
from tcops.times import STEP_H
from tcops.tracker.thresholds import Thresholds

_EDITION = 1  # raise it when the equations change, so that old libraries are not reused
_STANDARD_LEVELS = (200, 250, 300, 400, 500, 600, 700, 850)


class Barotropic(Model):
    name = "barotropic"
    licence = "The barotropic model is part of tcops (Apache-2.0). It is a fallback with low skill."
    fields = (Field("u", 500), Field("v", 500))  # the mean wind, filed under a mid-level
    grid = Grid.whole_globe(181, 360)
    batch = 9
    scale = 0.6
    thresholds = Thresholds(min_vorticity=1.5e-5, centroid_km=300)

    def __init__(self, inputs: tuple[Field, ...], device: str, dynamics: Dynamics | None = None) -> None:
        levels = [field.level for field in inputs if field.name == "u"]
        thickness = np.gradient(np.array(levels, float)) if len(levels) > 1 else np.ones(1)
        self._weights = (thickness / thickness.sum()).astype(np.float32)
        # A mean of upper levels alone holds the jets at full strength, and needs shorter substeps.
        self._dynamics = dynamics or Dynamics(substeps=9 if self._weights @ levels >= 500 else 14)
        self.inputs = inputs
        self.device = device
        self.fingerprint = hashlib.sha256(repr((_EDITION, levels, self._dynamics)).encode()).hexdigest()
        self._encode = Session(encode_graph(self._dynamics.truncation, self.grid), device)
        self._step = Session(step_graph(self._dynamics), device)
        self._decode = Session(decode_graph(self._dynamics.truncation, self.grid), device)

    @classmethod
    def open(cls, settings: Settings, inputs: tuple[Field, ...], device: str) -> "Barotropic":
        return cls(inputs, device)

    @staticmethod
    def choose_inputs(available: Collection[Field]) -> tuple[Field, ...]:
        """Both winds on the levels from 200 to 850 hPa that have them; the standard ones if there are any."""
        paired = sorted(f.level for f in available if f.name == "u" and Field("v", f.level) in available)
        paired = [level for level in paired if 200 <= level <= 850]
        levels = [level for level in paired if level in _STANDARD_LEVELS] or paired or _STANDARD_LEVELS
        return tuple(Field(name, level) for name in "uv" for level in levels)

    def to_slot(self, snapshot: Snapshot) -> np.ndarray:
        if not snapshot.grid.is_global:
            raise InputError(f"its grid is {snapshot.grid}, but the barotropic model takes a global grid")
        winds = snapshot.values.reshape(2, len(self._weights), *snapshot.grid.shape)
        u, v = np.einsum("l,clyx->cyx", self._weights, winds)
        coefficients = vorticity_from_wind(self._dynamics.truncation, snapshot.grid, u, v)
        return self._winds(np.ascontiguousarray(fold(coefficients), np.float32))[0]

    def forecast(self, states: np.ndarray, inits: Sequence[datetime], hours: int) -> Iterator[Step]:
        state = self._encode.run({"x": np.ascontiguousarray(states[:, 0])})
        for lead in range(0, hours + 1, STEP_H):
            for _ in range(self._dynamics.substeps if lead else 0):
                state = self._step.run({"x": state})
            yield Step(lead, partial(self._view, state), partial(self._states, state))

    def _winds(self, state: Tensor) -> np.ndarray:
        return to_host(self._decode.run({"x": state}))

    def _view(self, state: Tensor) -> Snapshot:
        return Snapshot(self.grid, self.fields, self._winds(state))

    def _states(self, state: Tensor) -> np.ndarray:
        return self._winds(state)[:, None]
