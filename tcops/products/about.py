"""What a product says of itself."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from tcops.times import iso

NOTICE = "Not an official warning. Intensity is uncalibrated, and new storms are not forecast."
SIMULATED = "SIMULATED: neither the weather nor the storms are real."


def notice(simulated: bool) -> str:
    return f"{SIMULATED} {NOTICE}" if simulated else NOTICE


def about_tracks(systems: Iterable[str]) -> dict[str, str]:
    """For what is made from a user's tracks, of which only the systems are known."""
    names = sorted(systems)
    return {"systems": ", ".join(names), "comment": notice(any("simulated" in name for name in names))}


@dataclass(frozen=True)
class About:
    system: str
    model: str
    source: str
    cycle: datetime
    members: int
    credits: tuple[str, ...]
    simulated: bool

    @property
    def notice(self) -> str:
        return notice(self.simulated)

    @property
    def line(self) -> str:
        size = f"{self.members} members" if self.members else "control only"
        return (
            f"{self.system}: model {self.model}, source {self.source}, "
            f"cycle {self.cycle:%Y-%m-%d %H} UTC, {size}"
        )

    @property
    def facts(self) -> dict[str, str]:
        return {
            "system": self.system,
            "model": self.model,
            "source": self.source,
            "cycle": iso(self.cycle),
            "ensemble_size": str(self.members),
            "comment": self.notice,
            "license": " ".join(self.credits),
        }
