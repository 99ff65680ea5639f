"""Checking a graph file against a model's contract, before its weights are loaded."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from tcops.errors import InputError
from tcops.grid import Grid

Shape = tuple[int | str, ...]
"""Sizes, among which "rows" and "columns" stand for the grid's."""


def _sizes(value: onnx.ValueInfoProto) -> list[int | None]:
    return [dim.dim_value or None for dim in value.type.tensor_type.shape.dim]


def _fits(value: onnx.ValueInfoProto, shape: Shape, grid: Mapping[object, int]) -> bool:
    """A size that the graph leaves open fits anything."""
    sizes = _sizes(value) or [None] * len(shape)
    agree = all(size in (None, grid.get(wanted, wanted)) for size, wanted in zip(sizes, shape, strict=False))
    return value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT and len(sizes) == len(shape) and agree


def inspect_graph(
    path: Path, model: str, inputs: Mapping[str, Shape], outputs: Sequence[Shape]
) -> tuple[Grid, list[Path]]:
    """A graph's grid, read from its first input, and the files that it is made of. Outputs go by position."""
    if not path.is_file():
        raise InputError(f"{model}'s graph {path.name} is not in {path.parent}")
    try:
        graph = onnx.load(path, load_external_data=False).graph
    except DecodeError:
        raise InputError(f"{path} is not an ONNX graph") from None
    constants = {tensor.name for tensor in graph.initializer}
    taken = {value.name: value for value in graph.input if value.name not in constants}
    first = taken.get(next(iter(inputs)))
    grid: dict[object, int] = {
        name: n
        for name, n in zip(("rows", "columns"), _sizes(first)[-2:] if first else (), strict=False)
        if n and n > 1
    }
    if not (
        len(grid) == 2
        and taken.keys() == inputs.keys()
        and len(graph.output) == len(outputs)
        and all(_fits(taken[name], shape, grid) for name, shape in inputs.items())
        and all(_fits(value, shape, grid) for value, shape in zip(graph.output, outputs, strict=True))
    ):
        found = [
            ", ".join(f"{v.name} {_sizes(v)}" for v in values) or "nothing"
            for values in (taken.values(), graph.output)
        ]
        raise InputError(
            f"{path} does not have {model}'s signature: float32 {dict(inputs)} in and {list(outputs)} out. "
            f"It takes {found[0]} and gives {found[1]}"
        )
    names = {e.value for tensor in graph.initializer for e in tensor.external_data if e.key == "location"}
    weights = [path.parent / name for name in sorted(names)]
    for file in weights:
        if not file.is_file():
            raise InputError(f"{path} needs its weights file {file.name!r} beside it, under that name")
    return Grid.whole_globe(grid["rows"], grid["columns"]), [path, *weights]
