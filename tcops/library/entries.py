"""One evolved perturbation: its packing into int16, and its size."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tcops.analysis import Analysis
from tcops.errors import InputError
from tcops.fields import TP, Field
from tcops.library.stored import Stored
from tcops.model.base import Model

_TROPICS_LAT = 30
_OUTLIER_FACTOR = 5


def pack(forecast: np.ndarray, analysis: Analysis, model: Model) -> tuple[np.ndarray, dict[str, Any]]:
    """Forecast minus analysis as [channels, points], each channel scaled to fill int16, and its facts."""
    packed = np.zeros((model.slots * len(model.fields), model.grid.rows * model.grid.columns), np.int16)
    scales, means, squares = np.zeros((3, len(packed)))
    area = np.cos(np.radians(model.grid.lat)) * (np.abs(model.grid.lat) <= _TROPICS_LAT)
    tropical = []
    for channel, (slot, index) in enumerate(np.ndindex(model.slots, len(model.fields))):
        field, newest = model.fields[index], slot == model.slots - 1
        if field == TP and analysis.zero_rain and not newest:
            continue  # a difference from a zero that was filled in is no forecast error
        error = forecast[slot, index] - analysis.state[slot, index]
        peak = float(np.abs(error).max())
        if not np.isfinite(peak):
            raise InputError(f"the forecast's {field} is not finite")
        by_row = np.square(error, dtype=float).mean(axis=1)
        means[channel], squares[channel] = error.mean(dtype=float), by_row.mean()
        if peak > 1e-30:
            scales[channel] = peak / 32767
            packed[channel] = np.rint(error / np.float32(scales[channel])).ravel()
        if newest and is_deep_layer_wind(field) and area.any():
            tropical.append(area @ by_row / area.sum())
    # Half of u² + v² is the mean of the squares over both components.
    energy = float(np.mean(tropical)) if tropical else None
    return packed, {
        "scales": scales.tolist(),
        "means": means.tolist(),
        "squares": squares.tolist(),
        "energy": energy,
    }


def is_deep_layer_wind(field: Field) -> bool:
    return field.name in ("u", "v") and 200 <= field.level <= 850


def tropical_energy(entries: Sequence[Stored]) -> float | None:
    """Mean kinetic energy at 850-200 hPa, 30°S to 30°N, weighted by area, in m²/s²."""
    energies = [entry.facts["energy"] for entry in entries if entry.facts["energy"] is not None]
    return float(np.mean(energies)) if energies else None


def outliers(entries: Sequence[Stored]) -> dict[int, float]:
    """The entries far outside the others' size, by index, with their size as a multiple of the median."""
    if len(entries) < 3:
        return {}
    squares = np.array([entry.facts["squares"] for entry in entries])
    typical = np.median(squares, axis=0)
    if not typical.any():
        return {}
    sizes = np.sqrt((squares[:, typical > 0] / typical[typical > 0]).mean(axis=1))
    return {k: size for k, size in enumerate(sizes) if not 1 / _OUTLIER_FACTOR <= size <= _OUTLIER_FACTOR}
