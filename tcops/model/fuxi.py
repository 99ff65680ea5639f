"""FuXi, by the contract of its published ONNX graphs."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from tcops.errors import InputError, UsageError
from tcops.fields import MSL, T2M, TP, U10, V10, Field
from tcops.grid import Grid, Snapshot
from tcops.model.base import Model, Step
from tcops.model.runtime import Session, Tensor, text_graph, to_host
from tcops.model.weights import LICENCE, fingerprint
from tcops.times import STEP, STEP_H
from tcops.tracker.roles import wanted_fields
from tcops.tracker.thresholds import Thresholds

LEVELS = (50, 100, 150, 200, 250, 300, 400, 500, 600, 700, 850, 925, 1000)
CHANNELS = (*(Field(name, level) for name in "ztuvr" for level in LEVELS), T2M, U10, V10, MSL, TP)
FULL_SIZE = (721, 1440)
_STAGES = ("short", "medium", "long")
_STAGE_H = 120
_VIEWED = wanted_fields(CHANNELS)


def stages(hours: int) -> Sequence[str]:
    """The graphs that a forecast of this length needs."""
    return _STAGES[: -(-hours // _STAGE_H)]


def time_embedding(time: datetime) -> np.ndarray:
    """[1, 12] for the step that starts at `time`. The angles have no factor of 2π."""
    moments = (time - STEP, time, time + STEP)
    angles = np.array([[moment.timetuple().tm_yday / 366, moment.hour / 24] for moment in moments])
    return np.hstack([np.sin(angles), np.cos(angles)]).reshape(1, 12).astype(np.float32)


def refuse_slow_device(asked: str, device: str) -> None:
    """Full-size FuXi goes on a CPU only at the user's word."""
    if asked == "auto" and device == "cpu":
        raise UsageError(
            "no usable CUDA GPU was found, and full-size FuXi is too slow on a CPU for a cycle. "
            "--device cuda tells what is missing; --device cpu runs it there all the same; "
            "--model barotropic needs no GPU but is far less skilful."
        )


def _shape(value: onnx.ValueInfoProto) -> list[int | None]:
    return [dim.dim_value or None for dim in value.type.tensor_type.shape.dim]


def _fits(value: onnx.ValueInfoProto, expected: Sequence[int]) -> bool:
    shape = _shape(value)
    sizes_agree = all(size in (None, want) for size, want in zip(shape, expected, strict=False))
    is_float = value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT
    return is_float and len(shape) == len(expected) and sizes_agree


def inspect_graph(path: Path) -> tuple[Grid, list[Path]]:
    """A graph's grid, and the files that it is made of. Any signature but FuXi's is refused."""
    if not path.is_file():
        raise InputError(f"FuXi's graph {path.name} is not in {path.parent}")
    try:
        graph = onnx.load(path, load_external_data=False).graph
    except DecodeError:
        raise InputError(f"{path} is not an ONNX graph") from None
    constants = {tensor.name for tensor in graph.initializer}
    inputs = {value.name: value for value in graph.input if value.name not in constants}
    size = [n for n in _shape(inputs["input"])[3:] if n and n > 1] if "input" in inputs else []
    state = [1, 2, len(CHANNELS), *size]
    if not (
        inputs.keys() == {"input", "temb"}
        and len(size) == 2
        and _fits(inputs["input"], state)
        and _fits(inputs["temb"], [1, 12])
        and len(graph.output) == 1
        and (not _shape(graph.output[0]) or _fits(graph.output[0], state))
    ):
        found = [
            ", ".join(f"{v.name} [{onnx.helper.printable_type(v.type)}]" for v in values) or "nothing"
            for values in (inputs.values(), graph.output)
        ]
        raise InputError(
            f"{path} does not have FuXi's signature: float32 input [1, 2, 70, rows, columns] and temb "
            f"[1, 12], and one output shaped like input. It takes {found[0]} and gives {found[1]}"
        )
    names = {e.value for tensor in graph.initializer for e in tensor.external_data if e.key == "location"}
    weights = [path.parent / name for name in sorted(names)]
    for file in weights:
        if not file.is_file():
            raise InputError(f"{path} needs its weights file {file.name!r} beside it, under that name")
    return Grid.whole_globe(*size), [path, *weights]


class FuXi(Model):
    name = "fuxi"
    licence = LICENCE
    inputs = fields = CHANNELS
    slots = 2
    batch = 1
    scale = 1.0
    thresholds = Thresholds()

    def __init__(self, folder: Path, hours: int, device: str, state: Path) -> None:
        self._graphs = [folder / f"{stage}.onnx" for stage in stages(hours)]
        self.grid, files = inspect_graph(self._graphs[0])
        for path in self._graphs[1:]:
            if inspect_graph(path)[0] != self.grid:
                raise InputError(f"{path} is for another grid than {self._graphs[0].name}")
        self.fingerprint = fingerprint(files, state)
        self.device = device
        self._sessions: dict[int, Session] = {}
        newest = ", ".join(str(len(CHANNELS) + CHANNELS.index(field)) for field in _VIEWED)
        rows, columns = self.grid.shape
        self._viewer = Session(
            text_graph(f"""
                view (float[1, 2, 70, {rows}, {columns}] state) => (float[1, {len(_VIEWED)}, {rows}, {columns}] y)
                <int64[4] flat = {{1, 140, {rows}, {columns}}}, int64[{len(_VIEWED)}] newest = {{{newest}}}>
                {{ channels = Reshape(state, flat)  y = Gather <axis = 1> (channels, newest) }}"""),
            device,
        )

    @staticmethod
    def choose_inputs(available: Collection[Field]) -> tuple[Field, ...]:
        return CHANNELS

    def to_slot(self, snapshot: Snapshot) -> np.ndarray:
        if not snapshot.grid.matches(self.grid):
            raise InputError(f"its grid is {snapshot.grid}, but this FuXi graph takes {self.grid}")
        return snapshot.values

    def forecast(self, states: np.ndarray, inits: Sequence[datetime], hours: int) -> Iterator[Step]:
        state: Tensor = states
        for lead in range(0, hours + 1, STEP_H):
            if lead:
                stage = (lead - STEP_H) // _STAGE_H
                if stage not in self._sessions:
                    self._sessions[stage] = Session(self._graphs[stage], self.device, frugal=True)
                temb = time_embedding(inits[0] + (lead // STEP_H - 1) * STEP)
                state = self._sessions[stage].run({"input": state, "temb": temb})
                if tuple(state.shape()) != states.shape:
                    raise InputError(f"{self._graphs[stage]} gave {state.shape()}, not FuXi's two slots")
            yield Step(lead, partial(self._view, state), partial(to_host, state))

    def release(self) -> None:
        self._sessions.clear()

    def _view(self, state: Tensor) -> Snapshot:
        if isinstance(state, np.ndarray):
            return Snapshot(self.grid, _VIEWED, state[:, -1, [CHANNELS.index(field) for field in _VIEWED]])
        return Snapshot(self.grid, _VIEWED, to_host(self._viewer.run({"state": state})))
