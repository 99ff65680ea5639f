"""All the files of one storm in a revision."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from tcops import tables
from tcops.advisories.active import Storm
from tcops.atcf import ID
from tcops.products import contours, maps
from tcops.products.about import About
from tcops.products.picture import Picture
from tcops.products.places import assess_places
from tcops.products.strike import GRID_DEG, RADII_KM, Paths, frame_around
from tcops.products.strike_file import StrikeMaps
from tcops.settings import Settings
from tcops.site.view import storm_view
from tcops.times import STEP
from tcops.tracks.anchor import ANCHORED, early_aid, shift_onto
from tcops.tracks.forecasts import Forecast, forecasts
from tcops.tracks.write import write_tracks


@dataclass(frozen=True)
class StormForecast:
    about: About
    raw: pd.DataFrame
    anchored: pd.DataFrame
    early: pd.DataFrame | None
    picture: Picture

    @classmethod
    def make(
        cls, storm: Storm, raw: pd.DataFrame, observed: pd.DataFrame, about: About, settings: Settings
    ) -> "StormForecast":
        """`observed` holds identified fixes, which may go on after the cycle."""
        fade_h, cycle = settings.products.anchor_hours, about.cycle
        anchored = shift_onto(raw, storm.lat, storm.lon, fade_h)
        own = observed[observed.key == storm.key]
        newer = own[(own.time > cycle) & ((own.time - cycle) % STEP == pd.Timedelta(0))].tail(1)
        early = next((early_aid(raw, fix.time, fix.lat, fix.lon, fade_h) for fix in newer.itertuples()), None)
        past = np.vstack([own[own.time < cycle][["lat", "lon"]], [storm.lat, storm.lon]]).T
        nothing = Forecast(
            about.system + ANCHORED, storm.storm, cycle, about.members, slice(0), *np.zeros((4, 0), int)
        )
        title = " ".join(
            filter(
                None,
                ["SIMULATED" * about.simulated, storm.name.title(), storm.storm, "(invest)" * storm.invest],
            )
        )
        caption = (
            f"{about.line}. Tracks are anchored on the advisory. {about.notice} {' '.join(about.credits)}"
        )
        picture = Picture(next(forecasts(anchored), nothing), settings.forecast.hours, title, caption, past)
        return cls(about, raw, anchored, early, picture)


def _write_strike(
    folder: Path, name: str, strike: StrikeMaps, facts: dict[str, str], **more: np.ndarray
) -> None:
    strike.write(folder / f"{name}.nc", facts, **more)
    (folder / f"{name}.geojson").write_bytes(contours.to_geojson(strike, facts))


def write_storm(
    folder: Path, storm: StormForecast, endings: pd.DataFrame, places: pd.DataFrame
) -> dict[str, object]:
    """Returns what the manifest says of the forecast."""
    about, picture, forecast = storm.about, storm.picture, storm.picture.forecast
    facts = about.facts | {"storm": forecast.storm}

    def table(name: str, rows: pd.DataFrame, system: str = forecast.system) -> None:
        labelled = rows.assign(system=system, storm=forecast.storm, init=about.cycle)
        (folder / name).write_bytes(
            tables.to_csv(labelled[list(dict.fromkeys(["system", "storm", "init", *rows]))])
        )

    write_tracks(storm.raw, folder / "tracks.csv", facts)
    table("endings.csv", endings.sort_values("member"), about.system)
    table("summary.csv", picture.summary)
    for name in ("anchored.csv", "anchored.parquet", "anchored.geojson", "anchored.nc"):
        write_tracks(storm.anchored, folder / name, facts)
    if storm.early is not None:
        write_tracks(storm.early, folder / "early.csv", facts)
    if ID.fullmatch(forecast.storm):
        write_tracks(
            pd.concat([storm.anchored, storm.early]), folder / f"a{forecast.storm.lower()}.dat", facts
        )
    metadata = {"Title": picture.title, "Description": picture.caption}
    maps.track_map(picture).savefig(
        folder / "tracks.png", metadata=metadata, pil_kwargs={"compress_level": 3}
    )
    assessed = None
    if picture.strike:
        _write_strike(folder, "strike", picture.strike, facts, **picture.further_maps)
        maps.strike_map(picture).savefig(
            folder / "strike.png", metadata=metadata, pil_kwargs={"compress_level": 3}
        )
        table("landfall.csv", picture.landfalls)
        if len(places) and len(picture.paths.member):
            table("places.csv", assessed := assess_places(places, picture.paths, forecast.size, about.cycle))
    (folder / "README.txt").write_text(f"{picture.title}\n{picture.caption}\n", "utf-8")
    (folder / "view.js").write_bytes(
        storm_view(picture, assessed, sorted(path.name for path in folder.iterdir()))
    )
    return {
        "tracked": bool(len(storm.raw)),
        "members_tracked": len(np.setdiff1d(forecast.member, [0])),
        "landfall_probability": round(len(picture.landfalls) / forecast.size, 4) if forecast.size else None,
    }


def write_all_storms(folder: Path, storms: Sequence[StormForecast]) -> None:
    """The probability that any storm strikes. One run serves all storms, so it is counted by member."""
    parts = [
        storm.picture.paths for storm in storms if storm.picture.strike and len(storm.picture.paths.member)
    ]
    if parts:
        about, hours = storms[0].about, storms[0].picture.hours
        strike = StrikeMaps.of(
            Paths.joined(parts), about.members, hours, frame_around(parts, RADII_KM[0], GRID_DEG)
        )
        _write_strike(folder, "all-storms", strike, about.facts)
