"""Whole cycles, on generated weather and a small FuXi-shaped graph."""

import gc
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil
from support import graphs, weather

from tcops.cycle.forecast import Cycle
from tcops.cycle.station import Station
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


ALL = (season,)
