"""The numerical parts, each beside the plain way of doing it."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree
from scipy.spatial.distance import pdist
from support import tracks as made
from support import weather

from benchmarks import world
from benchmarks.timing import beside, seconds
from tcops import api
from tcops.advisories.active import active_storms
from tcops.advisories.identity import identify
from tcops.products.about import About
from tcops.products.bundle import StormForecast, write_all_storms, write_storm
from tcops.products.strike import Paths, frame_around, strike_counts
from tcops.scores.energy import energy_distances_km
from tcops.settings import Settings
from tcops.sphere import arc_km, unit_vectors
from tcops.tracks.forecasts import forecasts


def _ensemble() -> pd.DataFrame:
    return made.ensemble(np.random.default_rng(0), 2000)


def energy(folder: Path) -> Iterator[str]:
    """2,000 members at 21 leads."""
    leads, observed = next(forecasts(_ensemble())).ensemble.points, unit_vectors(20, -65)

    def theirs() -> list[float]:
        return [2 * arc_km(p, observed).mean() - 2 * 6371 * np.arcsin(pdist(p) / 2).mean() for p in leads]

    def ours() -> np.ndarray:
        return energy_distances_km(leads, observed[None])

    np.testing.assert_allclose(ours(), theirs(), rtol=1e-7)
    yield beside(ours, "a pdist loop", theirs)


def strike(folder: Path) -> Iterator[str]:
    """2,000 members, 120 km, 120 h. The tree has hourly points, and so misses some strikes."""
    forecast = next(forecasts(_ensemble())).counted
    paths = Paths.of(forecast.member, forecast.lead_h, forecast.lat, forecast.lon)
    api.write_tracks(_ensemble(), folder / "t.csv")
    for step in (0.25, 0.1):
        frame = frame_around([paths], 120, step)

        def theirs(frame=frame) -> np.ndarray:
            tree = cKDTree(unit_vectors(frame.lat[:, None], frame.lon).reshape(-1, 3))
            counts, share = np.zeros(tree.n), np.arange(6)[:, None, None] / 6
            for track in paths.points.reshape(2000, -1, 3):
                hourly = np.vstack(
                    [(track[:-1] * (1 - share) + track[1:] * share).reshape(-1, 3), track[-1:]]
                )
                near = tree.query_ball_point(
                    hourly / np.linalg.norm(hourly, axis=1, keepdims=True), 120 / 6371
                )
                counts[np.unique(np.concatenate(near).astype(int))] += 1
            return counts

        yield f"{step}°; " + beside(partial(strike_counts, paths, frame, [120], [120]), "cKDTree", theirs, 1)
    command = [
        sys.executable,
        "-m",
        "tcops",
        "strike",
        folder / "t.csv",
        "--grid-deg",
        "0.1",
        "--out",
        folder / "s.nc",
    ]
    yield "the whole command at 0.1°; " + beside(
        partial(subprocess.run, command, check=True), "cKDTree", theirs, 1
    )


def pproc(folder: Path) -> Iterator[str]:
    """2,000 members, 120 km, 0.25°. The peer has its tree cached, and samples points along each path."""
    import eccodes
    from pproc import pts

    pts.nullcontext = str  # pproc 2.0.1 forgets to enter it, and then cannot open a template of ours

    tracks = _ensemble().query("member > 0")
    api.write_tracks(tracks, folder / "t.csv")
    valid = tracks.init + pd.to_timedelta(tracks.lead_h, "h")
    points = tracks[["lat", "lon", "member"]].assign(
        date=valid.dt.strftime("%Y%m%d"), time=valid.dt.strftime("%H%M"), wind=30, msl=980
    )
    points.to_csv(folder / "points", sep=" ", header=False, index=False)
    template = weather.message("msl", 0, np.zeros(world.GRID.shape), made.INIT, grid=world.GRID, edition=1)
    (folder / "template").write_bytes(template)
    os.environ.update(PTS_HOME_DIR=str(folder), PTS_CACHE_DIR=str(folder))
    arguments = ["--input", "points", "--distance", "120000", "--grib-template", "template"]
    theirs = partial(pts.main, [*arguments, str(folder / "out.grib"), str(folder / "points")])
    paths = Paths.counted(next(forecasts(tracks)))
    frame = frame_around([paths], 120, 0.25)
    count = partial(strike_counts, paths, frame, [120], [120])
    yield "the map alone; " + beside(count, "pproc-pts", theirs, 1)
    yield "file to file; " + beside(
        lambda: api.strike(api.read_tracks(folder / "t.csv"), folder / "s.nc"), "pproc-pts", theirs, 1
    )
    percent = eccodes.codes_get_values(eccodes.codes_new_from_message((folder / "out.grib").read_bytes()))
    within = np.ix_(360 - np.array(frame.rows), np.array(frame.columns) % 1440)
    assert np.abs(percent.reshape(world.GRID.shape)[within] - count()[0, 0] / 20).max() < 5


def products(folder: Path) -> Iterator[str]:
    """Every file of one storm with 2,000 members and 100 places."""
    tracks, fixes = _ensemble(), made.fixes([(18, -60), (18.4, -61)], quality="advisory")
    [storm] = active_storms(fixes, made.INIT, "").storms
    about = About("X", "fuxi", "ecmwf", made.INIT, 2000, (), True)
    places = pd.DataFrame(
        {"name": "place", "lat": np.linspace(15, 30, 100), "lon": np.linspace(-60, -85, 100)}
    )

    def write() -> None:
        forecast = StormForecast.make(storm, tracks, identify(fixes), about, Settings())
        write_storm(folder / "storm", forecast, pd.DataFrame({"member": range(2001)}), places)
        write_all_storms(folder, [forecast])

    yield f"{seconds(write, 2):.1f} s"


def start(folder: Path) -> Iterator[str]:
    command = [Path(sys.executable).with_name("tcops"), "--help"]
    took = seconds(partial(subprocess.run, command, check=True, capture_output=True))
    yield f"tcops --help takes {took:.2f} s"


ALL = (energy, strike, pproc, products, start)
