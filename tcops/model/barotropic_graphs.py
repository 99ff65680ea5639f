"""The barotropic model's equations, written out as ONNX graphs.

    ∂(ζ − ψ/L²)/∂t = −∇·(v (ζ + f)) − hyperdiffusion

Transforms are dense matrix products, laid out so that only a reshape lies between the Legendre and
the Fourier product, and any number of members goes through the same graph. Two symmetries halve
both products. A harmonic is even or odd about the equator, as n − m is, and keeps or changes its
sign over half a turn, as m is even or odd. So each of these four kinds is summed over a quarter of
the globe, and a 4×4 matrix of signs gives the four quarters.

Coefficients are [parity of n − m, m (the even ones first), 2 × members, (n − m) // 2].
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tcops.grid import Grid
from tcops.model.harmonics import fourier, inverse_fourier, laplacian, legendre, wind_analysis
from tcops.units import EARTH_RADIUS_KM, EARTH_ROTATION

_RADIUS_M = EARTH_RADIUS_KM * 1000


@dataclass(frozen=True)
class Dynamics:
    truncation: int = 85
    """An odd number."""
    substeps: int = 9
    """Runge-Kutta steps in 6 h. Nine are stable at T85 up to about 88 m/s."""
    deformation_km: float = 2000.0
    damping_h: float = 6.0
    """The e-folding time of the shortest wave under ∇⁸ diffusion."""


def _even_first(waves: int) -> np.ndarray:
    return np.r_[0:waves:2, 1:waves:2]


def fold(array: np.ndarray) -> np.ndarray:
    """From [m, x, n] to the graphs' layout [parity, m, x, k], with zeros beyond the truncation."""
    waves = len(array)
    m = _even_first(waves)[:, None]
    n = m + 2 * np.arange(waves // 2) + np.arange(2)[:, None, None]
    return np.pad(array, ((0, 0), (0, 0), (0, waves)))[m, :, n].swapaxes(2, 3)


def _synthesis(matrix: np.ndarray) -> np.ndarray:
    """From [m, n, latitude] to [parity, m, k, latitude]."""
    return fold(matrix.swapaxes(1, 2)).swapaxes(2, 3)


def _reordered(basis: np.ndarray) -> np.ndarray:
    """A [longitude, 2m] basis with the even waves first."""
    return basis.reshape(len(basis), -1, 2)[:, _even_first(basis.shape[1] // 2)].reshape(basis.shape)


class _Builder:
    """Collects nodes. An array given as an operand becomes a constant."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def constant(self, array: np.ndarray) -> str:
        name = f"c{len(self._constants)}"
        if array.dtype.kind == "f":
            # Subnormal numbers, which Legendre functions reach near the poles, slow a CPU tenfold.
            array = np.where(np.abs(array) < 1e-20, 0, array).astype(np.float32)
        self._constants.append(numpy_helper.from_array(array, name))
        return name

    def __call__(self, op: str, *operands: str | np.ndarray, **attributes: Any) -> str:
        names = [x if isinstance(x, str) else self.constant(x) for x in operands]
        self._nodes.append(helper.make_node(op, names, [f"n{len(self._nodes)}"], **attributes))
        return self._nodes[-1].output[0]

    def reshape(self, x: str, *shape: int) -> str:
        return self("Reshape", x, np.array(shape, np.int64))

    def finish(self, input_shape: list[int | str], output: str) -> onnx.ModelProto:
        x = helper.make_tensor_value_info("x", TensorProto.FLOAT, input_shape)
        y = helper.make_tensor_value_info(output, TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, "barotropic", [x], [y], self._constants)
        return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 18)])


def step_graph(dynamics: Dynamics) -> onnx.ModelProto:
    """One classical Runge-Kutta substep, on a Gaussian grid that is free of aliasing."""
    g, truncation, waves = _Builder(), dynamics.truncation, dynamics.truncation + 1
    rows = -(-(3 * truncation + 1) // 4)  # in a hemisphere; half a turn has twice as many columns
    sine, weights = (x[rows:] for x in np.polynomial.legendre.leggauss(2 * rows))
    p = legendre(truncation, np.degrees(np.arcsin(sine)))
    bases = fourier(truncation, np.arange(4 * rows) * 90 / rows)
    to_even, to_odd, from_even, from_odd = (
        _reordered(basis)[: 2 * rows].reshape(2 * rows, 2, waves).swapaxes(0, 1)
        for basis in (*bases, *(inverse_fourier(basis).T for basis in bases))
    )
    signs = np.kron([[1.0, 1], [1, -1]], [[1, 1], [1, -1]])
    u_signs = signs * [[1], [1], [-1], [-1]]  # a slope in latitude has the opposite parity

    seconds = 6 * 3600 / dynamics.substeps
    eigen = laplacian(truncation)
    gain = (
        eigen**2
        / np.maximum(eigen + (EARTH_RADIUS_KM / dynamics.deformation_km) ** 2, 1)
        * seconds
        / _RADIUS_M
    )
    damping = np.exp(-seconds / (dynamics.damping_h * 3600) * (eigen / eigen[-1]) ** 4)
    planetary = np.zeros((waves, 2, waves))
    planetary[0, 0, 1] = 2 * EARTH_ROTATION * _RADIUS_M / np.sqrt(1.5)
    coriolis = g.constant(fold(planetary)[:, :, :, None])

    def to_grid(matrix: np.ndarray, basis: np.ndarray, quarters: np.ndarray) -> Callable[[str], str]:
        a, b, c = map(g.constant, (_synthesis(matrix), basis, quarters))
        return lambda x: g(
            "MatMul", c, g.reshape(g("MatMul", b, g.reshape(g("MatMul", x, a), 2, 2, waves, -1)), 4, -1)
        )

    def to_waves(matrix: np.ndarray, basis: np.ndarray, quarters: np.ndarray) -> Callable[[str], str]:
        a, b, c = map(
            g.constant, (fold((matrix * weights).swapaxes(1, 2) * gain), basis.swapaxes(1, 2), quarters.T)
        )
        return lambda x: g(
            "MatMul",
            g.reshape(g("MatMul", b, g.reshape(g("MatMul", c, x), 2, 2, 2 * rows, -1)), 2, waves, -1, rows),
            a,
        )

    vorticity, u, v = (
        to_grid(p.vorticity, to_even, signs),
        to_grid(p.u, to_even, u_signs),
        to_grid(p.v, to_odd, signs),
    )
    # Integrating the flux's divergence by parts reuses the wind matrices: ∇P = −n(n + 1)·(v, −u).
    from_eastward, from_northward = to_waves(-p.v, from_odd, signs), to_waves(p.u, from_even, u_signs)

    def change(state: str) -> str:
        absolute = g("Add", g.reshape(state, 2, waves, 2, -1, waves // 2), coriolis)
        carried = vorticity(g.reshape(absolute, 2, waves, -1, waves // 2))
        return g(
            "Add", from_eastward(g("Mul", u(state), carried)), from_northward(g("Mul", v(state), carried))
        )

    def add(state: str, factor: float, increment: str) -> str:
        return g("Add", state, g("Mul", increment, np.array(factor)))

    k1 = change("x")
    k2 = change(add("x", 0.5, k1))
    k3 = change(add("x", 0.5, k2))
    k4 = change(g("Add", "x", k3))
    stepped = add(add("x", 1 / 6, g("Add", k1, k4)), 1 / 3, g("Add", k2, k3))
    return g.finish([2, waves, "parts", waves // 2], g("Mul", stepped, fold(np.tile(damping, (waves, 1, 1)))))


def encode_graph(truncation: int, grid: Grid) -> onnx.ModelProto:
    """From winds [members, 2, rows, columns] to coefficients."""
    g = _Builder()
    winds = g("Transpose", "x", perm=[1, 3, 0, 2])
    parts = []
    for index, (basis, fit) in enumerate(
        zip(fourier(truncation, grid.lon), wind_analysis(truncation, grid), strict=True)
    ):
        wind = g.reshape(g("Gather", winds, np.array([index], np.int64)), grid.columns, -1)
        by_wave = g("MatMul", _reordered(inverse_fourier(basis).T).T, wind)
        parts.append(g("MatMul", g.reshape(by_wave, 1, truncation + 1, -1, grid.rows), fold(fit)))
    return g.finish(["members", 2, *grid.shape], g("Add", *parts))


def decode_graph(truncation: int, grid: Grid) -> onnx.ModelProto:
    """From coefficients to winds [members, 2, rows, columns]."""
    g, waves = _Builder(), truncation + 1
    winds = []
    for matrix, basis in zip(legendre(truncation, grid.lat)[1:], fourier(truncation, grid.lon), strict=True):
        by_wave = g("ReduceSum", g("MatMul", "x", _synthesis(matrix)), np.array([0], np.int64))
        winds.append(g("MatMul", _reordered(basis), g.reshape(by_wave, 2 * waves, -1)))
    output = g(
        "Transpose", g.reshape(g("Concat", *winds, axis=0), 2, grid.columns, -1, grid.rows), perm=[2, 0, 3, 1]
    )
    return g.finish([2, waves, "parts", waves // 2], output)
