"""The names of meteorological fields, and the values that each can physically take."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from tcops.units import GRAVITY


class Field(NamedTuple):
    """A quantity on a pressure level in hPa, or at level 0 a single-level one."""

    name: str
    level: int = 0

    def __str__(self) -> str:
        return describe([self])


LEVELS = (50, 100, 150, 200, 250, 300, 400, 500, 600, 700, 850, 925, 1000)
"""Those of FuXi and its peers."""
T2M, U10, V10 = Field("t2m"), Field("u10"), Field("v10")
MSL, TP, OROGRAPHY = Field("msl"), Field("tp"), Field("orography")
MAX_RAIN_MM = 1000
"""In 6 h. FuXi's authors clip to this."""

# Wide enough for any weather, and narrow enough to catch a wrong unit or a fill value.
_RANGES = {
    "t": (150, 350, "K"),
    "t2m": (150, 350, "K"),
    "u": (-200, 200, "m/s"),
    "v": (-200, 200, "m/s"),
    "u10": (-150, 150, "m/s"),
    "v10": (-150, 150, "m/s"),
    "r": (-20, 250, "%"),
    "q": (-0.002, 0.1, "kg/kg"),
    "msl": (85_000, 112_000, "Pa"),
    "tp": (-1, 5000, "mm"),
    "orography": (-1500, 9500, "m"),
}


def standard_height_m(level_hpa: float) -> float:
    """Roughly the height of a pressure level."""
    return 44_331 * (1 - (level_hpa / 1013.25) ** 0.1903)


def physical_range(field: Field) -> tuple[float, float, str]:
    """The lowest and highest believable value, and their unit."""
    if field.name == "z":
        height = standard_height_m(field.level)
        return (0.6 * height - 1500) * GRAVITY, (1.3 * height + 1000) * GRAVITY, "m2/s2"
    return _RANGES[field.name]


def describe(fields: Iterable[Field]) -> str:
    """For messages: "msl; u at 700, 850 hPa"."""
    parts = []
    for name, group in groupby(sorted(set(fields)), key=lambda field: field.name):
        levels = ", ".join(str(field.level) for field in group if field.level)
        parts.append(f"{name} at {levels} hPa" if levels else name)
    return "; ".join(parts)
