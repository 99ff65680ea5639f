"""Where a track starts."""

from dataclasses import dataclass
from math import nan


@dataclass(frozen=True)
class Seed:
    """A storm's reported position and, if known, its motion."""

    storm: str
    lat: float
    lon: float
    east_ms: float = nan
    north_ms: float = nan
