"""tcops for a notebook. Tracks are pandas tables with the columns of `tracks.csv`, and times are naive UTC.

Each function imports what it needs when it is called, which keeps the commands built on them quick.
"""

import math
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from tcops.errors import InputError, UsageError
from tcops.times import iso, naive_utc, parse_time

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

    from tcops.scores.report import Verification
    from tcops.settings import Settings
    from tcops.store.revisions import Revision

__all__ = [
    "Archive",
    "Published",
    "anchor",
    "open_store",
    "plot",
    "read_tracks",
    "strike",
    "track",
    "verify",
    "write_tracks",
]
PathLike = str | Path
Time = str | datetime


def _time(time: Time) -> datetime:
    return parse_time(time) if isinstance(time, str) else naive_utc(time)


def _or_default(settings: "Settings | None") -> "Settings":
    from tcops.settings import Settings

    return settings or Settings()


def read_tracks(*paths: PathLike, systems: Sequence[str] = (), init: Time | None = None) -> pd.DataFrame:
    """Track tables, a-decks, BUFR or CXML: files, folders or patterns."""
    from tcops.tracks import read

    tracks = read.read_tracks([Path(path) for path in paths])
    held = list(tracks.system.unique())
    if absent := [system for system in systems if system not in held]:
        raise UsageError(f"these tracks have no system {absent[0]}, but {', '.join(held)}")
    tracks = tracks[tracks.system.isin(systems)] if systems else tracks
    if init and not (tracks.init == _time(init)).any():
        raise UsageError(f"no forecast starts at {iso(_time(init))}")
    return (tracks[tracks.init == _time(init)] if init else tracks).reset_index(drop=True)


def _checked(tracks: pd.DataFrame) -> pd.DataFrame:
    """A caller may have sorted, joined or built the table."""
    from tcops.tracks.table import from_frame

    return from_frame(tracks)


def write_tracks(tracks: pd.DataFrame, path: PathLike) -> None:
    """As .csv, .parquet, .geojson, .nc or .dat (an a-deck)."""
    from tcops.products.about import about_tracks
    from tcops.tracks import write

    write.write_tracks(_checked(tracks), Path(path), about_tracks(tracks.system.unique()))


def track(
    fields: PathLike | Sequence[PathLike],
    storms: PathLike,
    init: Time | None = None,
    settings: "Settings | None" = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Follow the storms of an advisory file through files of fields. Returns tracks, and why each ended."""
    from tcops.tracker.files import track_files

    locations = [fields] if isinstance(fields, str | Path) else fields
    return track_files(
        [*map(str, locations)], Path(storms), _time(init) if init else None, _or_default(settings)
    )


def anchor(tracks: pd.DataFrame, storms: PathLike, settings: "Settings | None" = None) -> pd.DataFrame:
    """Shift tracks onto the advisory positions, by an amount that fades out with lead."""
    from tcops.advisories.identity import identify
    from tcops.advisories.read import read_fixes
    from tcops.tracks import anchor as anchoring
    from tcops.tracks.matching import Observed

    settings, tracks = _or_default(settings), _checked(tracks)
    fixes = read_fixes(Path(storms), settings.verification.agency)
    observed = Observed(identify(fixes[fixes.time.isin(tracks.init.unique())]))
    return anchoring.anchor(tracks, observed, settings.products.anchor_hours)


def strike(
    tracks: pd.DataFrame, path: PathLike, radius_km: float = 120, hours: float = 120, grid_deg: float = 0.25
) -> None:
    """Write a strike-probability map for each storm, as CF NetCDF."""
    from tcops.products.strike_file import write_maps

    for name, value, least, most in (
        ("radius", radius_km, 0.1, 5000),
        ("window", hours, 0, math.inf),
        ("grid step", grid_deg, 0.001, 10),
    ):
        if not least <= value <= most:
            raise UsageError(f"the {name} must be from {least:g} to {most:g}, not {value:g}")
    write_maps(Path(path), _checked(tracks), radius_km, hours, grid_deg)


def verify(
    tracks: pd.DataFrame,
    *best_tracks: PathLike,
    systems: Sequence[str] = (),
    reference: str | None = None,
    smooth: bool = False,
    settings: "Settings | None" = None,
) -> "Verification":
    """See the result's `scores.cases`, `summaries`, `text()` and `files()`."""
    from tcops.advisories.read import read_fixes
    from tcops.scores.cases import control_name, score
    from tcops.scores.report import Verification
    from tcops.scores.truth import observed_between

    wanted, tracks = _or_default(settings).verification, _checked(tracks)
    if tracks.empty:
        raise InputError("these tracks have no row to verify")
    if systems:
        kept = [system for system in tracks.system.unique() if {system, control_name(system)} & {*systems}]
        tracks = tracks[tracks.system.isin(kept)] if kept else tracks
    fixes = pd.concat([read_fixes(Path(path), wanted.agency) for path in best_tracks], ignore_index=True)
    observed = observed_between(fixes, tracks.init.min(), tracks.init.max())
    return Verification(
        score(tracks, observed, all_stages=wanted.stages == "all", smooth=smooth), systems, reference
    )


def plot(
    tracks: pd.DataFrame, kind: Literal["strike", "tracks"] = "strike", hours: int = 120, credit: str = ""
) -> "Figure":
    """A map of one system's forecast of one storm from one start."""
    from tcops.products import maps
    from tcops.products.picture import Picture
    from tcops.tracks.forecasts import forecasts

    found = list(forecasts(_checked(tracks)))
    if len(found) != 1 or (kind == "strike" and not found[0].size):
        raise UsageError(
            f"a map shows one forecast, and a strike map one with members; these tracks hold {len(found)}"
        )
    picture = Picture.of(found[0], hours, credit)
    return maps.strike_map(picture) if kind == "strike" else maps.track_map(picture)


class Published:
    """One revision of a cycle. Each file is checked against the manifest as it is read."""

    def __init__(self, revision: "Revision") -> None:
        self._revision = revision
        self.manifest: dict[str, Any] = revision.manifest
        self._folders = {storm["storm"]: storm["folder"] for storm in self.manifest["storms"]}
        self.storms: list[str] = list(self._folders)

    def _read(self, storm: str, name: str) -> bytes:
        if storm not in self._folders:
            raise UsageError(
                f"this cycle has no storm {storm}, but {', '.join(self.storms) or 'none at all'}"
            )
        return self._revision.read(f"{self._folders[storm]}/{name}")

    def tracks(self, storm: str | None = None, *, raw: bool = False) -> pd.DataFrame:
        """Of one storm or all; anchored unless `raw`."""
        from tcops.tracks.read import parse_tracks
        from tcops.tracks.table import no_tracks

        name = "tracks.csv" if raw else "anchored.parquet"
        parts = [parse_tracks(self._read(each, name), name) for each in ([storm] if storm else self.storms)]
        return pd.concat([no_tracks(), *parts], ignore_index=True)

    def probabilities(self, storm: str | None = None) -> "xr.Dataset":
        """Strike probability of all storms together, or of one with its arrival times."""
        import netCDF4
        import xarray as xr

        if not self.manifest["members"]["done"]:
            raise InputError("this cycle has no perturbed member, and so no probabilities")
        data = self._read(storm, "strike.nc") if storm else self._revision.read("all-storms.nc")
        return xr.load_dataset(xr.backends.NetCDF4DataStore(netCDF4.Dataset("strike.nc", memory=data)))


class Archive:
    """A store, opened for reading."""

    def __init__(self, uri: PathLike) -> None:
        from tcops import store
        from tcops.store.revisions import systems

        self._store = store.open_store(str(uri))
        self.systems: list[str] = systems(self._store)
        if not self.systems:
            raise InputError(f"{self._store.locate()} holds no published cycle")

    def _index(self, system: str | None) -> dict[str, Any]:
        from tcops.store.revisions import cycle_index

        if system not in self.systems and (system or len(self.systems) > 1):
            raise UsageError(f"name one of this store's systems: {', '.join(self.systems)}")
        return cycle_index(self._store, system or self.systems[0])

    def cycles(self, system: str | None = None) -> list[datetime]:
        return [parse_time(cycle) for cycle in self._index(system)]

    def cycle(self, time: Time | None = None, system: str | None = None) -> Published:
        """The newest revision of a cycle, by default of the latest."""
        from tcops.store.revisions import Revision

        index = self._index(system)
        key = iso(_time(time)) if time else max(index)
        if key not in index:
            raise UsageError(f"{key} is not published; the cycles run from {min(index)} to {max(index)}")
        return Published(Revision.open(self._store, index[key]["manifest"]))


def open_store(uri: PathLike) -> Archive:
    """A folder or s3://bucket/prefix."""
    return Archive(uri)
