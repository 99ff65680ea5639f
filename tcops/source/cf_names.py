"""The names and units under which NetCDF and Zarr datasets hold fields."""

import re

import numpy as np

from tcops.errors import InputError
from tcops.units import GRAVITY, KMH_PER_MS, KNOT_MS

_ALIASES = {
    "z": "z geopotential",
    "height": "gh hgt zg geopotential_height",
    "t": "t ta temperature air_temperature",
    "u": "u ua uwnd ugrd u_component_of_wind eastward_wind",
    "v": "v va vwnd vgrd v_component_of_wind northward_wind",
    "r": "r rh hur rhum relative_humidity",
    "q": "q hus shum spfh specific_humidity",
    "t2m": "t2m 2t var_2t tas 2m_temperature",
    "u10": "u10 10u u10m var_10u uas 10m_u_component_of_wind",
    "v10": "v10 10v v10m var_10v vas 10m_v_component_of_wind",
    "msl": "msl mslp slp psl mslet prmsl mean_sea_level_pressure air_pressure_at_mean_sea_level "
    "air_pressure_at_sea_level",
    "tp": "tp total_precipitation",
    "tp6": "tp06 tp6h total_precipitation_6hr",
    "orography": "orog orography surface_altitude geopotential_at_surface surface_geopotential",
}
_KINDS = {alias: kind for kind, aliases in _ALIASES.items() for alias in aliases.split()}
ON_LEVELS = ("z", "height", "t", "u", "v", "r", "q")

# Each unit's factor, under its spelling in lower case without spaces, "*", "^" and "_".
_GEOPOTENTIAL = {"m2s-2": 1, "m2/s2": 1, "jkg-1": 1, "dam": 10 * GRAVITY} | dict.fromkeys(
    ["m", "gpm", "meters", "metres"], GRAVITY
)
_WIND = {"ms-1": 1, "m/s": 1, "km/h": 1 / KMH_PER_MS} | dict.fromkeys(["kt", "kts", "knot", "knots"], KNOT_MS)
_TEMPERATURE = dict.fromkeys(["k", "kelvin", "degk"], 1)
_CELSIUS = ("c", "degc", "°c", "celsius", "degreecelsius", "degreescelsius")
_RAIN = {"m": 1000, "mm": 1, "kgm-2": 1, "kg/m2": 1}
_FACTORS: dict[str, dict] = {
    "z": _GEOPOTENTIAL,
    "height": _GEOPOTENTIAL,
    "orography": {unit: factor / GRAVITY for unit, factor in _GEOPOTENTIAL.items()},
    "r": dict.fromkeys(["%", "percent", "1", "(0-1)", "0-1", "fraction"], 1),  # the gate refuses fractions
    "q": {"kgkg-1": 1, "kg/kg": 1, "1": 1, "gkg-1": 1e-3, "g/kg": 1e-3},
    "msl": dict.fromkeys(["pa", "pascal", "pascals"], 1)
    | dict.fromkeys(["hpa", "mb", "mbar", "millibar", "millibars"], 100),
    **dict.fromkeys(["tp", "tp6"], _RAIN),
    **dict.fromkeys(["t", "t2m"], _TEMPERATURE),
    **dict.fromkeys(["u", "v", "u10", "v10"], _WIND),
}


def recognise(name: str, standard_name: str) -> tuple[str | None, int | None]:
    """A variable's kind, and its level if the name holds one, as `u850` does."""
    name = name.lower()
    if name in _KINDS:
        return _KINDS[name], None
    if (match := re.fullmatch(r"([a-z]+)_?(\d{2,3}[05]|50)", name)) and _KINDS.get(match[1]) in ON_LEVELS:
        # At 50 and 100 such names, like ERA5's u100, mean metres above the ground.
        return (_KINDS[match[1]], int(match[2])) if int(match[2]) > 100 else (None, None)
    # Standard names of rain do not tell its parts from its total.
    return _KINDS.get(standard_name), None


def convert(values: np.ndarray, kind: str, units: str) -> np.ndarray:
    """To tcops's unit for this kind of variable."""
    unit = re.sub(r"[\s*^_]", "", units.lower())
    if kind in ("t", "t2m") and unit in _CELSIUS:
        return values + np.float32(273.15)
    if not unit:
        factor = _unlabelled_factor(values, kind)
    elif unit in _FACTORS[kind]:
        factor = _FACTORS[kind][unit]
    else:
        raise InputError(f"its unit {units!r} is not one of {', '.join(_FACTORS[kind])}")
    return values if factor == 1 else values * np.float32(factor)


def _unlabelled_factor(values: np.ndarray, kind: str) -> float:
    """The possible units of pressure and of rain are too far apart to be confused."""
    if kind == "msl":
        return 100 if values.max() < 2000 else 1
    if kind in ("tp", "tp6"):
        return 1000 if values.max() < 0.5 else 1
    return {"height": GRAVITY, "orography": 1 / GRAVITY if values.max() > 9500 else 1}.get(kind, 1)
