"""Commands that work on files."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from tcops.cli.options import with_settings
from tcops.errors import UsageError

if TYPE_CHECKING:
    from tcops.settings import Settings

Tracks = Annotated[list[Path], Argument(metavar="TRACKS...", help="Track tables, a-decks, BUFR or CXML.")]
TracksOut = Annotated[
    Path, Option(metavar="FILE", help="Ends in .csv, .parquet, .geojson, .nc or .dat (an a-deck).")
]
Systems = Annotated[
    list[str] | None, Option("--system", metavar="NAME", help="Only this system; repeatable.")
]
Start = Annotated[str | None, Option(metavar="TIME", help="Only forecasts that start then.")]


def protect(out: Path, inputs: Iterable[Path | str | None]) -> None:
    if out.is_dir():
        raise UsageError(f"--out {out} is a folder; name a file")
    if out.exists() and any(path and Path(path).exists() and out.samefile(path) for path in inputs):
        raise UsageError(f"--out {out} is one of the inputs, which would be lost")


@with_settings()
def track(
    settings: "Settings",
    fields: Annotated[
        list[str], Argument(metavar="FIELDS...", help="GRIB, NetCDF or Zarr: files, folders, patterns.")
    ],
    storms: Annotated[Path, Option(metavar="FILE", help="Where the storms are at the start.")],
    out: TracksOut,
    init: Annotated[str | None, Option(metavar="TIME", help="The start. Default: the first time.")] = None,
) -> None:
    """Follow storms through files of fields."""
    from tcops import api
    from tcops.tracks.write import check_format

    check_format(out)
    protect(out, [*fields, storms])
    tracks, endings = api.track(fields, storms, init, settings)
    api.write_tracks(tracks, out)
    for storm, last, reason in endings[["storm", "last_lead_h", "reason"]].itertuples(index=False):
        print(f"{storm}: {f'tracked to {last:g} h' if last >= 0 else 'no track'} ({reason})", file=sys.stderr)


@with_settings()
def convert(
    settings: "Settings",
    tracks: Tracks,
    out: TracksOut,
    anchor: Annotated[
        Path | None, Option(metavar="STORMS", help="Shift the tracks onto these advisories.")
    ] = None,
    systems: Systems = None,
    init: Start = None,
) -> None:
    """Convert tracks to another format, and anchor them if asked."""
    from tcops import api
    from tcops.tracks.write import check_format

    check_format(out)
    protect(out, [*tracks, anchor])
    table = api.read_tracks(*tracks, systems=systems or (), init=init)
    api.write_tracks(api.anchor(table, anchor, settings) if anchor else table, out)


def strike(
    tracks: Tracks,
    out: Annotated[Path, Option(metavar="FILE", help="CF NetCDF, with a map for each storm.")],
    radius_km: Annotated[float, Option(help="Distance from the centre that counts as a strike.")] = 120,
    hours: Annotated[float, Option(help="The end of the window, which opens at hour 0.")] = 120,
    grid_deg: Annotated[float, Option(help="The grid step.")] = 0.25,
    systems: Systems = None,
    init: Start = None,
) -> None:
    """Map the probability that a storm passes within a distance."""
    from tcops import api

    protect(out, tracks)
    api.strike(api.read_tracks(*tracks, systems=systems or (), init=init), out, radius_km, hours, grid_deg)


@with_settings()
def verify(
    settings: "Settings",
    tracks: Tracks,
    best_track: Annotated[
        list[Path], Option(metavar="FILE", help="IBTrACS, b-decks, HURDAT2 or advisories; repeatable.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="For the tables and report.html.")],
    systems: Annotated[
        list[str] | None, Option("--system", metavar="NAME", help="Compare just these; repeatable.")
    ] = None,
    reference: Annotated[
        str | None, Option(metavar="NAME", help="The system that differences are taken from.")
    ] = None,
    smooth: Annotated[
        bool, Option("--smooth", help="Also score smooth strike probabilities; slower.")
    ] = False,
) -> None:
    """Score forecasts against observed tracks."""
    from tcops import api
    from tcops.files import write_bytes

    verification = api.verify(
        api.read_tracks(*tracks),
        *best_track,
        systems=systems or (),
        reference=reference,
        smooth=smooth,
        settings=settings,
    )
    files = verification.files("Track verification")
    for name in files:
        protect(out / name, [*tracks, *best_track])
    for name, content in files.items():
        write_bytes(out / name, content)
    print(verification.text())
    print(f"Tables and report: {out / 'report.html'}")
