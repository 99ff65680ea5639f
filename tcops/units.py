"""Constants and conversions. Inside tcops fields are SI, but for humidity (%) and rain (mm)."""

import numpy as np

GRAVITY = 9.80665
EARTH_RADIUS_KM = 6371.0
EARTH_ROTATION = 7.292115e-5
DRY_AIR_CONSTANT = 287.05
KNOT_MS = 1852 / 3600
KMH_PER_MS = 3.6
_WATER_TO_AIR = 0.621981  # their molar masses


def _saturation_pa(t: np.ndarray) -> np.ndarray:
    """ECMWF's: over water above 0 °C, over ice below −23 °C, and a blend between."""
    over_water = 611.21 * np.exp(17.502 * (t - 273.16) / (t - 32.19))
    over_ice = 611.21 * np.exp(22.587 * (t - 273.16) / (t + 0.7))
    liquid = np.clip((t - 250.16) / 23, 0, 1) ** 2
    return liquid * over_water + (1 - liquid) * over_ice


def relative_humidity(q: np.ndarray, t: np.ndarray, level_hpa: float) -> np.ndarray:
    """In percent, from specific humidity (kg/kg) and kelvin."""
    return 100 * level_hpa * 100 * q / (_WATER_TO_AIR + (1 - _WATER_TO_AIR) * q) / _saturation_pa(t)


def specific_humidity(r: np.ndarray, t: np.ndarray, level_hpa: float) -> np.ndarray:
    vapour = r / 100 * _saturation_pa(t)
    return _WATER_TO_AIR * vapour / (level_hpa * 100 - (1 - _WATER_TO_AIR) * vapour)
