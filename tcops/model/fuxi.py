"""FuXi, by the contract of its published ONNX graphs."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np

from tcops.errors import InputError
from tcops.fields import LEVELS, MSL, T2M, TP, U10, V10, Field
from tcops.grid import Grid, Snapshot
from tcops.model import signature, weights
from tcops.model.base import Step
from tcops.model.network import Network
from tcops.model.runtime import Tensor, to_host
from tcops.model.viewer import Viewer
from tcops.settings import Settings
from tcops.times import STEP, STEP_H
from tcops.tracker.roles import wanted_fields

CHANNELS = (*(Field(name, level) for name in "ztuvr" for level in LEVELS), T2M, U10, V10, MSL, TP)
_STATE = (1, 2, len(CHANNELS), "rows", "columns")
_STAGES = ("short", "medium", "long")
_STAGE_H = 120
_VIEWED = wanted_fields(CHANNELS)


def _stages(hours: int) -> Sequence[str]:
    """The graphs that a forecast of this length needs."""
    return _STAGES[: -(-hours // _STAGE_H)]


def time_embedding(time: datetime) -> np.ndarray:
    """[1, 12] for the step that starts at `time`. The angles have no factor of 2π."""
    moments = (time - STEP, time, time + STEP)
    angles = np.array([[moment.timetuple().tm_yday / 366, moment.hour / 24] for moment in moments])
    return np.hstack([np.sin(angles), np.cos(angles)]).reshape(1, 12).astype(np.float32)


class FuXi(Network):
    name, title = "fuxi", "FuXi"
    graphs = tuple(f"{stage}.onnx" for stage in _STAGES)
    licence = "FuXi's weights (Chen et al. 2023) are licensed CC BY-NC-SA 4.0: no commercial use."
    inputs = fields = CHANNELS
    slots = 2

    def __init__(self, folder: Path, hours: int, device: str, state: Path) -> None:
        super().__init__(folder, len(_stages(hours)), device)
        # A library's lag is within the first stage, so longer forecasts share the library.
        self.fingerprint = weights.fingerprint(self.files[0], state)
        newest = [len(CHANNELS) + CHANNELS.index(field) for field in _VIEWED]
        self._viewer = Viewer((1, 2, len(CHANNELS)), self.grid, newest, device)

    @classmethod
    def inspect(cls, path: Path) -> tuple[Grid, list[Path]]:
        return signature.inspect_graph(path, cls.title, {"input": _STATE, "temb": (1, 12)}, [_STATE])

    @classmethod
    def open(cls, settings: Settings, inputs: tuple[Field, ...], device: str) -> "FuXi":
        hours = max(settings.forecast.hours, settings.library.lag_hours)
        files = [stage + suffix for stage in _stages(hours) for suffix in (".onnx", "")]
        return cls(
            settings.weights or weights.fetch(cls.name, files, cls.licence, settings),
            hours,
            device,
            settings.state,
        )

    @staticmethod
    def choose_inputs(available: Collection[Field]) -> tuple[Field, ...]:
        return CHANNELS

    def to_slot(self, snapshot: Snapshot) -> np.ndarray:
        self.require_grid(snapshot)
        return snapshot.values

    def forecast(self, states: np.ndarray, inits: Sequence[datetime], hours: int) -> Iterator[Step]:
        state: Tensor = states
        for lead in range(0, hours + 1, STEP_H):
            if lead:
                graph = self.graphs[(lead - STEP_H) // _STAGE_H]
                temb = time_embedding(inits[0] + (lead // STEP_H - 1) * STEP)
                state = self.session(graph).run({"input": state, "temb": temb})
                if tuple(state.shape()) != (1, *self.shape):
                    raise InputError(f"{graph} gave {state.shape()}, not FuXi's two slots")
            yield Step(lead, partial(self._view, state), partial(to_host, state))

    def _view(self, state: Tensor) -> Snapshot:
        return Snapshot(self.grid, _VIEWED, self._viewer(state)[None])
