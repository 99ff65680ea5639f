"""Taking the few fields that the tracker reads out of a state that stays on its device."""

from collections.abc import Sequence

import numpy as np

from tcops.grid import Grid
from tcops.model.runtime import Session, Tensor, text_graph, to_host


class Viewer:
    """Picks planes, counted through all the leading axes, from a tensor of `leading` + the grid's shape."""

    def __init__(self, leading: Sequence[int], grid: Grid, planes: Sequence[int], device: str) -> None:
        self._planes, self._shape = list(planes), grid.shape
        plane = f"{grid.rows}, {grid.columns}"
        graph = f"""
            view (float[{", ".join(map(str, leading))}, {plane}] x) => (float[{len(planes)}, {plane}] y)
            <int64[3] flat = {{-1, {plane}}}, int64[{len(planes)}] wanted = {{{", ".join(map(str, planes))}}}>
            {{ planes = Reshape(x, flat)  y = Gather(planes, wanted) }}"""
        self._session = Session(text_graph(graph), device)

    def __call__(self, tensor: Tensor) -> np.ndarray:
        if isinstance(tensor, np.ndarray):
            return tensor.reshape(-1, *self._shape)[self._planes]
        return to_host(self._session.run({"x": tensor}))
