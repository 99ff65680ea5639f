"""The barotropic model's equations, written out as ONNX graphs.

    ∂(ζ − ψ/L²)/∂t = −∇·(v (ζ + f)) − hyperdiffusion

Transforms are dense matrix products. Coefficients are laid out [m, 2 × members, n] and grid values
[longitude, members × latitude], so that a reshape is all that lies between the Legendre and the
Fourier product, and any number of members goes through the same graph.
"""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tcops.grid import Grid
from tcops.model.harmonics import fourier, inverse_fourier, laplacian, legendre, wind_analysis
from tcops.units import EARTH_RADIUS_KM, EARTH_ROTATION

_RADIUS_M = EARTH_RADIUS_KM * 1000
Operand = str | np.ndarray


@dataclass(frozen=True)
class Dynamics:
    truncation: int = 85
    substeps: int = 9
    """Runge-Kutta steps in 6 h. Nine are stable at T85 up to about 88 m/s."""
    deformation_km: float = 2000.0
    damping_h: float = 6.0
    """The e-folding time of the shortest wave under ∇⁸ diffusion."""


class _Builder:
    """Collects nodes. An array given as an operand becomes a constant."""

    def __init__(self, truncation: int) -> None:
        self.waves = truncation + 1
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def constant(self, array: np.ndarray) -> str:
        name = f"c{len(self._constants)}"
        if array.dtype.kind == "f":
            # Subnormal numbers, which Legendre functions reach near the poles, slow a CPU tenfold.
            array = np.where(np.abs(array) < 1e-20, 0, array).astype(np.float32)
        self._constants.append(numpy_helper.from_array(array, name))
        return name

    def __call__(self, op: str, *operands: Operand, **attributes: int | list[int]) -> str:
        names = [x if isinstance(x, str) else self.constant(x) for x in operands]
        self._nodes.append(helper.make_node(op, names, [f"n{len(self._nodes)}"], None, None, None, None, **attributes))
        return self._nodes[-1].output[0]

    def reshape(self, x: str, *shape: int) -> str:
        return self("Reshape", x, np.array(shape, np.int64))

    def to_grid(self, coefficients: str, legendre: Operand, basis: Operand) -> str:
        return self("MatMul", basis, self.reshape(self("MatMul", coefficients, legendre), 2 * self.waves, -1))

    def to_waves(self, values: str, basis: Operand, legendre: Operand, rows: int) -> str:
        return self("MatMul", self.reshape(self("MatMul", basis, values), self.waves, -1, rows), legendre)

    def finish(self, input_shape: list[int | str], output: str) -> onnx.ModelProto:
        x = helper.make_tensor_value_info("x", TensorProto.FLOAT, input_shape)
        y = helper.make_tensor_value_info(output, TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, "barotropic", [x], [y], self._constants)
        return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 18)])


def step_graph(dynamics: Dynamics) -> onnx.ModelProto:
    """One classical Runge-Kutta substep, on a Gaussian grid that is free of aliasing."""
    truncation = dynamics.truncation
    g = _Builder(truncation)
    columns = 3 * truncation + 1
    sine, weights = np.polynomial.legendre.leggauss((columns + 1) // 2)
    rows = len(sine)
    p = legendre(truncation, np.degrees(np.arcsin(sine)))
    even, odd = fourier(truncation, np.arange(columns) * 360 / columns)
    seconds = 6 * 3600 / dynamics.substeps
    eigen = laplacian(truncation)
    # Integrating the flux's divergence by parts reuses the wind matrices: ∇P = −n(n + 1)·(v, −u).
    gain = eigen**2 / np.maximum(eigen + (EARTH_RADIUS_KM / dynamics.deformation_km) ** 2, 1)
    gain *= seconds / _RADIUS_M
    from_eastward, from_northward = (
        g.constant((sign * matrix * weights).transpose(0, 2, 1) * gain) for sign, matrix in ((-1, p.v), (1, p.u))
    )
    to_vorticity, to_u, to_v = map(g.constant, p)
    to_even, to_odd = g.constant(even), g.constant(odd)
    from_even, from_odd = g.constant(inverse_fourier(even)), g.constant(inverse_fourier(odd))
    planetary = np.zeros((g.waves, 2, 1, g.waves))
    planetary[0, 0, 0, 1] = 2 * EARTH_ROTATION * _RADIUS_M / np.sqrt(1.5)
    coriolis = g.constant(planetary)

    def change(state: str) -> str:
        absolute = g.reshape(g("Add", g.reshape(state, g.waves, 2, -1, g.waves), coriolis), g.waves, -1, g.waves)
        vorticity = g.to_grid(absolute, to_vorticity, to_even)
        eastward = g("Mul", g.to_grid(state, to_u, to_even), vorticity)
        northward = g("Mul", g.to_grid(state, to_v, to_odd), vorticity)
        return g(
            "Add",
            g.to_waves(eastward, from_odd, from_eastward, rows),
            g.to_waves(northward, from_even, from_northward, rows),
        )

    def add(state: str, factor: float, increment: str) -> str:
        return g("Add", state, g("Mul", increment, np.array(factor)))

    k1 = change("x")
    k2 = change(add("x", 0.5, k1))
    k3 = change(add("x", 0.5, k2))
    k4 = change(g("Add", "x", k3))
    stepped = add(add("x", 1 / 6, g("Add", k1, k4)), 1 / 3, g("Add", k2, k3))
    damping = np.exp(-seconds / (dynamics.damping_h * 3600) * (eigen / eigen[-1]) ** 4)
    return g.finish([g.waves, "parts", g.waves], g("Mul", stepped, damping))


def encode_graph(truncation: int, grid: Grid) -> onnx.ModelProto:
    """From winds [members, 2, rows, columns] to coefficients."""
    g = _Builder(truncation)
    winds = g("Transpose", "x", perm=[1, 3, 0, 2])
    parts = []
    for index, (basis, fit) in enumerate(zip(fourier(truncation, grid.lon), wind_analysis(truncation, grid), strict=True)):
        wind = g.reshape(g("Gather", winds, np.array([index], np.int64)), grid.columns, -1)
        parts.append(g.to_waves(wind, inverse_fourier(basis), fit, grid.rows))
    return g.finish(["members", 2, *grid.shape], g("Add", *parts))


def decode_graph(truncation: int, grid: Grid) -> onnx.ModelProto:
    """From coefficients to winds [members, 2, rows, columns]."""
    g = _Builder(truncation)
    pairs = zip(legendre(truncation, grid.lat)[1:], fourier(truncation, grid.lon), strict=True)
    winds = g("Concat", *(g.to_grid("x", matrix, basis) for matrix, basis in pairs), axis=0)
    output = g("Transpose", g.reshape(winds, 2, grid.columns, -1, grid.rows), perm=[2, 0, 3, 1])
    return g.finish([g.waves, "parts", g.waves], output)
