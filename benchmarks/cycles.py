"""Whole cycles, on generated weather and a small FuXi-shaped graph."""

import gc
import os
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil
from support import graphs, weather

from benchmarks.timing import seconds
from tcops.analysis import Analysis
from tcops.cycle.forecast import Cycle
from tcops.cycle.plan import Plan
from tcops.cycle.station import Station
from tcops.grid import Grid
from tcops.library.stored import Shelf
from tcops.model.fuxi import FuXi
from tcops.scores.running import update_scores
from tcops.settings import load_settings
from tcops.site.build import build_site
from tcops.tracker.seed import Seed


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


def full_size(folder: Path) -> Iterator[str]:
    """Eight members of 24 h at 721×1440 from 25 entries, beside the bare calls of the same graph."""
    grid, rng = Grid.whole_globe(721, 1440), np.random.default_rng(0)
    model = FuXi(graphs.write_fuxi(folder / "weights", grid.shape), 24, "cpu", folder)
    analysis, shelf = (
        Analysis(weather.T0, weather.fuxi_state(weather.T0, grid), "", False),
        Shelf(folder / "entries"),
    )
    noise = rng.integers(-30_000, 30_000, (140, grid.rows * grid.columns), np.int16)
    for k, time_ in enumerate(weather.cycles(-24, 0)):
        shelf.put(time_, np.roll(noise, k), {"scales": [1e-6] * 140})
    del noise
    seeds = [Seed(name, *place) for name, place in weather.STORMS.items()]
    plan = Plan(
        load_settings(None, ["forecast.hours=24"]), analysis, [*map(shelf.get, shelf.times())], seeds, 8
    )
    peak, done = [0.0], threading.Event()

    def watch() -> None:
        while not done.wait(0.02):
            info = psutil.Process().memory_info()
            peak[0] = max(peak[0], info.rss - info.shared)

    def ensemble() -> None:
        assert sum(len(batch.positions) for batch in plan.rollout(model, print).run(range(1, 9))) == 8 * 2 * 5

    bare = seconds(lambda: deque(model.forecast(analysis.state[None], [weather.T0], 24), 0), 2)
    threading.Thread(target=watch).start()
    whole = seconds(ensemble, 1) / 8
    done.set()
    states = (
        seconds(
            lambda: [len(m.states([k])) for m in [plan.rollout(model, print).members] for k in range(1, 9)], 1
        )
        / 8
    )
    yield (
        f"a member takes {whole:.2f} s: {bare:.2f} s in 4 model steps, {states:.2f} s for its initial state; "
        f"peak anonymous memory {peak[0] / 1e9:.1f} GB, the graph's included"
    )


ALL = (season, memory, full_size)
