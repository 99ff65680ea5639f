"""A revision's content: each storm's products, and the manifest that says what they are."""

import logging
import math
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from tcops import __version__
from tcops.advisories.active import Storm, StormList
from tcops.advisories.feeds import recent_fixes
from tcops.cycle.journal import Journal
from tcops.cycle.plan import Plan
from tcops.cycle.station import Station
from tcops.files import digest
from tcops.library.entries import tropical_energy
from tcops.library.rolling import Selection
from tcops.model.base import Model
from tcops.products.about import About
from tcops.products.bundle import StormForecast, write_all_storms, write_storm
from tcops.settings import for_publication, public_text
from tcops.store.revisions import Json, Revision, publish
from tcops.times import iso, now
from tcops.tracks.table import make_tracks

log = logging.getLogger(__name__)


def folder_name(storm: str) -> str:
    """An ID as it is, and any other label made safe and kept distinct."""
    if re.fullmatch(r"[A-Z0-9]{1,40}", storm):
        return storm
    return f"{re.sub(r'[^A-Z0-9]+', '_', storm)[:40]}-{digest(storm)[:6]}"


def _describe(storm: Storm) -> Json:
    measured = {name: getattr(storm, name) for name in ("lat", "lon", "vmax_ms", "mslp_hpa")}
    known = {name: None if math.isnan(value) else round(value, 4) for name, value in measured.items()}
    identity = {name: getattr(storm, name) for name in ("storm", "name", "key", "aliases", "invest")}
    return identity | known


@dataclass(frozen=True)
class Publication:
    station: Station
    model: Model
    system: str
    plan: Plan
    storms: StormList
    selection: Selection
    places: pd.DataFrame
    timings: dict[str, float]

    def publish(
        self, journal: Journal, members: Sequence[int], asked: int, reasons: Sequence[str]
    ) -> Revision:
        settings, cycle = self.plan.settings, self.plan.analysis.time
        size = len(set(members) - {0})
        lost = {member: why for member, why in sorted(journal.lost.items()) if member <= asked}
        faults = [
            f"members lost to an error: {len(lost)}, the first being {m} ({why})"
            for m, why in list(lost.items())[:1]
        ]
        credits = (self.model.licence, self.station.source.credit)
        about = About(
            self.system, self.model.name, self.station.source.name, cycle, size, credits, settings.simulated
        )
        positions, endings = journal.tables(members)
        tracks = make_tracks(positions, system=self.system, init=cycle, members=size)
        observed = recent_fixes(settings, cycle) if self.storms.storms else pd.DataFrame()
        described, forecasts = [], []
        with TemporaryDirectory(prefix="tcops-") as name:
            staged = Path(name)
            for storm in self.storms.storms:
                folder = staged / folder_name(storm.storm)
                try:
                    raw = tracks[tracks.storm == storm.storm]
                    forecast = StormForecast.make(storm, raw, observed, about, settings)
                    facts = write_storm(folder, forecast, endings[endings.storm == storm.storm], self.places)
                except OSError:
                    raise
                except Exception as error:  # one storm must not sink the others
                    log.exception("The products of %s failed", storm.storm)
                    shutil.rmtree(folder, ignore_errors=True)
                    faults.append(f"storm {storm.storm} lost to an error: {type(error).__name__}: {error}")
                else:
                    forecasts.append(forecast)
                    described.append(_describe(storm) | {"folder": folder.name} | facts)
            write_all_storms(staged, forecasts)
            counts = {"asked": asked, "done": size, "lost": list(lost), "to_come": settings.members - asked}
            manifest = self._manifest(about, described, counts, [public_text(r) for r in (*reasons, *faults)])
            return publish(self.station.store, staged, manifest)

    def _manifest(self, about: About, storms: list[Json], members: Json, reasons: list[str]) -> Json:
        settings, selection = self.plan.settings, self.selection
        notes = (
            []
            if self.storms.storms or self.storms.faults
            else ["No active storms: this cycle only fed the library."]
        )
        notes += [
            f"{s['storm']} was found in no member, so it has no forecast." for s in storms if not s["tracked"]
        ]
        notes += [
            "The older slot's precipitation was unavailable, and is zero."
        ] * self.plan.analysis.zero_rain
        return {
            "system": self.system,
            "cycle": iso(about.cycle),
            "published": iso(now()),
            "status": "degraded" if reasons else "complete",
            "reasons": reasons,
            "notes": notes,
            "simulated": settings.simulated,
            "hindsight": self.storms.hindsight,
            "notice": about.notice,
            "members": members,
            "hours": settings.forecast.hours,
            "storms": storms,
            "library_entries": [iso(entry.time) for entry in selection.entries],
            "library": {
                "capacity": 2 * settings.library.window_days + 1,
                "tropical_wind_energy_m2_s2": tropical_energy(selection.entries),
                "fill_model_steps": selection.model_steps,
                "left_out": {iso(time): public_text(why) for time, why in selection.left_out.items()},
            },
            "provenance": {
                "tcops": __version__,
                "model": self.model.name,
                "weights_sha256": self.model.fingerprint,
                "source": self.station.source.name,
                "storm_list": self.storms.origin,
                "device": self.model.device,
                "seed": settings.ensemble.seed,
                "scale": self.plan.scale(self.model),
                "older_precipitation_zero_filled": self.plan.analysis.zero_rain,
                "settings": for_publication(settings),
                "timings_s": self.timings,
                "licences": about.credits,
            },
        }
