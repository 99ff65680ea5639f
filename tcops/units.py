"""Constants and conversions. Inside tcops fields are SI, but for humidity (%) and rain (mm)."""

import numpy as np

GRAVITY = 9.80665
EARTH_RADIUS_KM = 6371.0
EARTH_ROTATION = 7.292115e-5
DRY_AIR_CONSTANT = 287.05
KNOT_MS = 1852 / 3600
KMH_PER_MS = 3.6


def relative_humidity(q: np.ndarray, t: np.ndarray, level_hpa: float) -> np.ndarray:
    """ECMWF's mixed-phase relative humidity in percent, from specific humidity (kg/kg) and kelvin."""
    vapour = level_hpa * 100 * q / (0.621981 + 0.378019 * q)
    over_water = 611.21 * np.exp(17.502 * (t - 273.16) / (t - 32.19))
    over_ice = 611.21 * np.exp(22.587 * (t - 273.16) / (t + 0.7))
    liquid = np.clip((t - 250.16) / 23, 0, 1) ** 2
    return 100 * vapour / (liquid * over_water + (1 - liquid) * over_ice)
