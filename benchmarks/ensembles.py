"""Members at FuXi's size, from 25 library entries."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from benchmarks import world
from benchmarks.timing import elapsed, seconds
from tcops.cycle.plan import Plan
from tcops.model.fuxi import CHANNELS, FuXi, time_embedding
from tcops.model.runtime import Session
from tcops.rollout import Rollout
from tcops.sampler import Members, coefficients
from tcops.settings import Settings

STEPS = 20


def _rollout(folder: Path, weights: Path) -> Rollout:
    plan = Plan(Settings(), world.analysis(), world.library(folder / "entries"), world.SEEDS, 50)
    return plan.rollout(FuXi(weights, 6 * STEPS, "cpu", folder), print)


def _run(rollout: Rollout, members: range) -> None:
    rows = sum(len(batch.positions) for batch in rollout.run(members))
    assert rows == len(members) * len(world.SEEDS) * (STEPS + 1)


def bare_calls(session: Session, state: np.ndarray, steps: int = STEPS) -> None:
    value, temb = state[None], time_embedding(world.INIT)
    for _ in range(steps):
        value = session.run({"input": value, "temb": temb})


def one_second_graph(folder: Path, state: np.ndarray) -> Path:
    def step_s(products: int) -> float:
        session = Session(world.graph(folder, products) / "short.onnx", "cpu")
        return seconds(lambda: bare_calls(session, state, 3), 1) / 3

    cheap = step_s(0)
    return world.graph(folder, round(16 * (1 - cheap) / (step_s(16) - cheap)))


def _anonymous_gb() -> float:
    info = psutil.Process().memory_info()
    return (info.rss - info.shared) / 1e9


@contextmanager
def _watching_memory(readings: list[float]) -> Iterator[None]:
    done = threading.Event()

    def watch() -> None:
        while not done.wait(0.1):
            readings.append(_anonymous_gb())

    threading.Thread(target=watch).start()
    try:
        yield
    finally:
        done.set()


def states(folder: Path) -> Iterator[str]:
    """18 members' initial states. The two libraries do not fit in memory together, so they take turns."""
    analysis, entries, own, count = world.analysis(), world.library(folder), {}, 18
    for sampler in ("exact", "random"):
        members = Members(analysis, CHANNELS, entries, sampler=sampler, seed=0, scale=1)

        def ours(members: Members = members) -> np.ndarray:
            for member in range(1, count + 1):
                members.recycle(state := members.states([member], range(member + 1, count + 1)))
            return state.ravel()[::9973].copy()

        own[sampler], last = seconds(ours, 2) / count, ours()
    del members, ours
    library = np.empty((len(entries), analysis.state.size), np.float32)
    for row in library:
        np.multiply(entries.pop(0).values.ravel(), np.float32(1e-6), out=row)

    def theirs() -> np.ndarray:
        for draw in range(count):
            c = coefficients("random", 0, world.INIT, len(library), draw).astype(np.float32)
            state = analysis.state.ravel() + c @ library
        return state[::9973].copy()

    np.testing.assert_allclose(last, theirs(), rtol=1e-6, atol=1e-6)
    other = elapsed(theirs) / count
    for sampler, took in own.items():
        yield f"a member: `{sampler}` {took:.3g} s, NumPy {other:.3g} s: {other / took:.1f}× as fast"


def ensemble(folder: Path) -> Iterator[str]:
    """Analysis to tracks on a cheap graph. The peer is given its initial states for nothing."""
    import xarray as xr
    from earth2studio.models.dx import TCTrackerVitart
    from earth2studio.models.px import FuXi as Theirs

    weights = world.graph(folder / "weights")
    rollout = _rollout(folder, weights)
    _run(rollout, range(49, 51))
    own, state = elapsed(partial(_run, rollout, range(1, 9))) / 8, rollout.members.analysis.state
    del rollout
    model = Theirs(*[str(weights / "short.onnx")] * 3)
    wanted = model.input_coords()
    axes = {"time": [np.datetime64(world.INIT, "ns")]}
    axes |= {name: wanted[name].values for name in ("lead_time", "variable", "lat", "lon")}
    start = xr.DataArray(state[None], axes, list(axes))

    def theirs(steps: int) -> None:
        tracker = TCTrackerVitart()
        for _, step in zip(range(steps), model.create_iterator(start), strict=False):
            paths = tracker(step.sel(variable=tracker.input_coords()["variable"].values).isel(lead_time=0))
        assert np.isfinite(paths.values[..., -1, 0]).any()

    theirs(2)
    other = elapsed(lambda: theirs(STEPS))
    yield f"a member: tcops {own:.3g} s, earth2studio {other:.3g} s: {other / own:.1f}× as fast"


def overhead(folder: Path) -> Iterator[str]:
    """Members on a graph of about 1 s a step, each followed by as many bare calls of the same session."""
    rollout = _rollout(folder, one_second_graph(folder / "weights", world.analysis().state))
    state, before = rollout.members.analysis.state, _anonymous_gb()
    bare = partial(bare_calls, rollout.model.session("short.onnx"), state)
    bare(4)
    models_own, readings = _anonymous_gb() - before, []
    with _watching_memory(readings):
        batches = rollout.run(range(1, 51))
        next(batches)  # the start-up
        # Twelve members take two passes over the library, as they do in a longer run.
        own, theirs = np.transpose([(elapsed(partial(next, batches)), elapsed(bare)) for _ in range(12)])
    doubt = np.std(own / theirs, ddof=1) / np.sqrt(len(own))
    yield (
        f"a member: tcops {own.mean():.2f} s, bare calls {theirs.mean():.2f} s: "
        f"{own.sum() / theirs.sum():.3f} ± {doubt:.3f} times as long"
    )
    yield f"{max(readings) - models_own:.1f} GB of anonymous memory besides the model's {models_own:.1f} GB"
    view = next(rollout.model.forecast(state[None], [world.INIT], 0)).view().values
    yield f"{view.nbytes / 1e6:.0f} MB leave the device a step, {view.nbytes / state.nbytes:.1%} of the state"


ALL = (states, ensemble, overhead)
