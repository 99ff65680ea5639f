"""Whole cycles, on generated weather and FuXi-shaped graphs."""

import gc
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from support import graphs, weather
from support.servers import PrefectServer

from benchmarks import world
from benchmarks.timing import elapsed
from tcops import api
from tcops.cycle.forecast import Cycle
from tcops.cycle.station import Station
from tcops.library.entries import pack
from tcops.model.fuxi import CHANNELS
from tcops.scores.running import update_scores
from tcops.settings import load_settings
from tcops.site.build import build_site


def _megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def season(folder: Path) -> Iterator[str]:
    """60 cycles in one process, of which 9 are missed, with a 12-day library and verification."""
    weights = graphs.write_fuxi(folder / "weights", weather.GRID.shape)
    paths = {"source": str(folder / "fields"), "storms": folder / "storms", "store": str(folder / "store")}
    settings = load_settings(
        None, ["forecast.hours=48"], weights=weights, state=folder / "state", members=4, device="cpu", **paths
    )
    weather.write_cds(folder / "fields", weather.cycles(-27, -1))
    rows = []
    for number, cycle in enumerate(weather.cycles(0, 59)):
        weather.write_cds(folder / "fields", [cycle])
        for old in (folder / "fields").glob(f"{cycle - 28 * 12 * weather.H:%Y%m%d%H}-*"):
            old.unlink()
        (folder / "storms").write_text(weather.tcvitals(weather.cycles(-1, number)))
        if number in (7, 19, 41) or 30 <= number < 36:
            continue
        started = time.perf_counter()
        station = Station(settings)
        manifest = Cycle(station, cycle).run().revision.manifest
        published = time.perf_counter()
        update_scores(settings, station.store, manifest["system"])
        build_site(station.store, settings)
        assert (manifest["status"], len(manifest["library_entries"])) == ("complete", 25)
        gc.collect()
        sizes = _megabytes(folder / "state"), psutil.Process().memory_info().rss / 1e6
        rows.append((number, published - started, time.perf_counter() - published, *sizes))
    for first in (5, 25, 50):
        forecast, verification, state, memory = np.median(
            [row[1:] for row in rows if first <= row[0] < first + 10], axis=0
        )
        yield (
            f"cycles {first + 1} to {first + 10}: {forecast:.1f} s and {verification:.1f} s to verify, "
            f"state {state:.0f} MB, memory {memory:.0f} MB"
        )


def memory(folder: Path) -> Iterator[str]:
    """The peak resident size of `tcops run`, with 50 members and with 2,000."""
    (folder / "storms").write_text(weather.tcvitals([weather.T0]))
    weather.write_cds(folder / "fields", weather.cycles(-27, 0))
    options = {
        "weights": graphs.write_fuxi(folder / "weights", weather.GRID.shape),
        "source": folder / "fields",
    }
    options |= {"storms": folder / "storms", "state": folder / "state", "device": "cpu"}
    for members in (50, 2000):
        arguments = [
            f"--{name}={value}"
            for name, value in (options | {"members": members, "store": folder / str(members)}).items()
        ]
        run = subprocess.Popen(
            [sys.executable, "-m", "tcops", "run", *arguments],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(run.pid, 0)
        assert status == 0
        yield f"{members} members: {usage.ru_maxrss / 1000:.0f} MB"


def _ready_to_run(folder: Path, weights: Path) -> list[str]:
    """The options of a run whose library stands as the cycle before would have left it."""
    (folder / "fields").mkdir()
    for step_h, slot in zip((-6, 0), world.analysis().state, strict=True):
        world.write_grib(folder / "fields" / f"{step_h}.grib2", CHANNELS, slot, step_h)
    options = {
        "weights": weights,
        "source": str(folder / "fields"),
        "state": folder / "state",
        "device": "cpu",
    }
    options |= {"storms": world.write_storms(folder / "storms.csv"), "store": str(folder / "store")}
    library = Station(load_settings(**options)).library(world.INIT)
    analysis = library.analyses.read(world.INIT)
    forecast = analysis.state + np.random.default_rng(0).normal(0, 0.02, world.GRID.shape).astype(np.float32)
    library.pending.put(world.INIT, forecast, {"stamps": [""]})
    packed, facts = pack(forecast, analysis, library.model)
    for k, time_ in enumerate(library.window(world.INIT)[:-1], 1):
        library.entries.put(time_, np.roll(packed, k), facts | {"stamps": ["", ""]})
    return [f"--{name}={value}" for name, value in options.items()]


def cycle(folder: Path) -> Iterator[str]:
    """`tcops run` at 721×1440 from GRIB files to the site, with six storms, 50 members and a cheap graph."""
    line = [sys.executable, "-m", "tcops", "run", *_ready_to_run(folder, world.graph(folder / "weights"))]
    (folder / "prefect").mkdir()
    with PrefectServer(folder / "prefect") as server:
        env = os.environ | {"PREFECT_API_URL": server.api}
        whole = elapsed(partial(subprocess.run, line, check=True, capture_output=True, env=env))
    manifest = api.open_store(folder / "store").cycle().manifest
    assert len(manifest["library_entries"]) == 25
    assert {storm["members_tracked"] for storm in manifest["storms"]} == {50}
    stages = manifest["provenance"]["timings_s"]
    yield f"{whole:.0f} s, of which {whole - stages['ensemble']:.1f} s outside the ensemble; stages {stages}"


ALL = (season, memory, cycle)
