"""Following storms through 721×1440 fields that are already in memory."""

import importlib.util
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from benchmarks import world
from benchmarks.timing import seconds
from tcops.fields import MSL, U10, V10, Field
from tcops.grid import Snapshot
from tcops.model.fuxi import CHANNELS
from tcops.sphere import distance_km
from tcops.times import STEP
from tcops.tracker.follow import Tracker
from tcops.tracker.roles import wanted_fields
from tcops.tracker.seed import Seed
from tcops.tracker.thresholds import Thresholds

_STEPS = 21


def _steps(fields: tuple[Field, ...]) -> list[np.ndarray]:
    first = world.slot(fields)
    return [world.moved(first, k) for k in range(_STEPS)]


def _arrived(seed: Seed, lat: float, lon: float) -> bool:
    return distance_km(lat, lon, seed.lat, seed.lon - (_STEPS - 1) * world.DRIFT * world.GRID.dlon) < 30


def _ours(seeds: list[Seed]) -> Callable[[], object]:
    fields = wanted_fields(CHANNELS)
    steps = _steps(fields)

    def follow() -> Tracker:
        tracker = Tracker(seeds, [0], Thresholds())
        for k, values in enumerate(steps):
            tracker.advance(6 * k, Snapshot(world.GRID, fields, values[None]))
        return tracker

    ends = follow().positions().groupby("storm").last()
    assert all(map(_arrived, seeds, ends.lat, ends.lon))
    return lambda: follow().positions()


def _line(ours: Callable[[], object], peer: str, theirs: Callable[[], object], storms: int) -> str:
    own, other = (1000 * seconds(work, n) / _STEPS / storms for work, n in ((ours, 10), (theirs, 3)))
    return (
        f"{storms} storms, each a step: tcops {own:.3g} ms, {peer} {other:.3g} ms: {other / own:.1f}× as fast"
    )


def aurora(folder: Path) -> Iterator[str]:
    import torch

    # The package's own start would import the whole model's requirements.
    sys.modules["aurora"] = importlib.util.module_from_spec(importlib.util.find_spec("aurora"))
    from aurora.batch import Batch, Metadata
    from aurora.tracker import Tracker as Theirs

    axes = torch.tensor(world.GRID.lat), torch.tensor(world.GRID.lon)
    batches = [
        Batch(
            {name: planes[None, None, i] for i, name in enumerate(("msl", "10u", "10v"))},
            {"lsm": torch.zeros(world.GRID.shape)},
            {"z": planes[None, None, 3:]},
            Metadata(*axes, (world.INIT + k * STEP,), (700,)),
        )
        for k, planes in enumerate(map(torch.from_numpy, _steps((MSL, U10, V10, Field("z", 700)))))
    ]
    for seeds in (world.SEEDS[:1], world.SEEDS):

        def theirs(seeds: list[Seed] = seeds) -> None:
            for seed in seeds:
                tracker = Theirs(seed.lat, seed.lon % 360, world.INIT)
                for batch in batches:
                    tracker.step(batch)
                assert _arrived(seed, *tracker.results()[["lat", "lon"]].iloc[-1])

        yield _line(_ours(seeds), "Aurora", theirs, len(seeds))


def vitart(folder: Path) -> Iterator[str]:
    """It searches the whole globe, so its time is shared among the six storms."""
    import xarray as xr
    from earth2studio.models.dx import TCTrackerVitart

    names = TCTrackerVitart().input_coords()["variable"].values
    surface = {"u10m": U10, "v10m": V10, "msl": MSL}
    fields = tuple(surface.get(name) or Field(name[0], int(name[1:])) for name in names)
    axes = {"batch": [0], "variable": names, "lat": world.GRID.lat, "lon": world.GRID.lon}
    steps = [xr.DataArray(values[None], axes, list(axes)) for values in _steps(fields)]

    def theirs() -> None:
        tracker = TCTrackerVitart()
        paths = [tracker(step) for step in steps][-1]
        assert np.isfinite(paths.values[0, :, -1, 0]).any()

    yield _line(_ours(world.SEEDS), "earth2studio's Vitart", theirs, len(world.SEEDS))


ALL = (aurora, vitart)
