"""Commands as whole processes, and the API, each on a usual input and on a far larger one."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks import history, world
from benchmarks.history import SYSTEM
from benchmarks.timing import elapsed
from tcops import api
from tcops.demo.files import write_season
from tcops.demo.weather import Vortex
from tcops.model.fuxi import CHANNELS
from tcops.scores.running import update_scores
from tcops.settings import load_settings
from tcops.site.build import build_site
from tcops.store import open_store
from tcops.store.revisions import cycle_index, publish, versioned
from tcops.times import CYCLE, STEP, iso
from tcops.tracker.roles import wanted_fields


def command(*arguments: object) -> str:
    line = [sys.executable, "-m", "tcops", *map(str, arguments)]
    return f"{elapsed(partial(subprocess.run, line, check=True, capture_output=True)):.2f} s"


def tools(folder: Path) -> Iterator[str]:
    """`convert`, `strike` and a plot."""
    tracks, storms = folder / "tracks.csv", folder / "storms.csv"
    for count, members in ((2, 50), (20, 2000)):
        fixes = history.best_tracks(count, 0)
        fixes.to_csv(storms)
        api.write_tracks(table := history.ensembles(fixes, 1, members), tracks)
        size = f"{count} storms of {members} members"
        jobs = {
            f"convert to {kind}": ("convert", f"out.{kind}")
            for kind in ("csv", "parquet", "geojson", "nc", "dat")
        }
        jobs |= {"anchor": ("convert", "out.parquet", "--anchor", storms), "strike": ("strike", "strike.nc")}
        for job, (name, out, *options) in jobs.items():
            yield f"{size}: {job} {command(name, tracks, '--out', folder / out, *options)}"
        one = table[table.storm == table.storm[0]]
        took = elapsed(lambda one=one: api.plot(one).savefig(folder / "map.png"))
        yield f"{size}: api.plot of one {took:.2f} s"


def track(folder: Path) -> Iterator[str]:
    """The tracker's 13 fields at 0.25°, as a GRIB file for each step."""
    fields = wanted_fields(CHANNELS)
    first, done = world.slot(fields), 0
    storms = world.write_storms(folder / "storms.csv")
    for steps in (5, 41):
        for k in range(done, steps):
            world.write_grib(folder / f"{k}.grib2", fields, world.moved(first, k), 6 * k)
        timed, done = (
            command("track", folder / "*.grib2", "--storms", storms, "--out", folder / "t.csv"),
            steps,
        )
        assert len(pd.read_csv(folder / "t.csv")) == steps * len(world.SEEDS)
        yield f"6 storms, {steps} steps: {timed}"


def flows(folder: Path) -> Iterator[str]:
    """The barotropic model on simulated weather, with 50 members and Prefect's temporary server."""
    for count in (2, 20):
        root, start = folder / str(count), world.INIT - 30 * CYCLE
        storms = {f"{k + 1:02d}L SIMULATED": Vortex(12 * (-1) ** k, 18 * k) for k in range(count)}
        lines = write_season(root / "fields", start, world.INIT - CYCLE, world.INIT + 4 * CYCLE, storms)
        (root / "storms").write_text("".join(line for _, line in lines))
        options = ["--model=barotropic", f"--source={root / 'fields'}", f"--storms={root / 'storms'}"]
        options += [f"--state={root / 'state'}"]
        store, cycles = f"--store={root / 'store'}", [iso(world.INIT + k * CYCLE) for k in range(5)]
        jobs = {
            "run, cold library": ("run", store, "--cycle", cycles[0]),
            "run": ("run", store, "--cycle", cycles[1]),
            "backfill of 3 cycles": ("backfill", store, "--start", cycles[2], "--end", cycles[4]),
            "doctor": ("doctor", store, "--cycle", cycles[0]),
        }
        for name in ("growth", "spectra", "correlation", "lag", "samplers"):
            span = "--start", cycles[0], "--end", cycles[0], "--members=10"
            jobs[f"study {name} of a cycle"] = "study", name, *span, "--out", root / "studies"
        for job, arguments in jobs.items():
            yield f"{count} storms: {job} {command(*arguments, *options)}"


def verify(folder: Path) -> Iterator[str]:
    """Ten forecasts of each storm, with 50 members."""
    for name, storms in (("a storm", 1), ("a season", 90), ("ten seasons", 900)):
        fixes = history.best_tracks(storms)
        fixes.to_csv(folder / "best.csv")
        api.write_tracks(tracks := history.ensembles(fixes, 10, 50), folder / "t.parquet")
        timed = command("verify", folder / "t.parquet", "--best-track", folder / "best.csv", "--out", folder)
        yield f"{name}, {len(tracks):,} rows: {timed}"


def archive(folder: Path) -> Iterator[str]:
    """What a cycle does after publishing, in a store of one season and of ten. Ensembles have 4 members."""
    for seasons in (1, 10):
        root = folder / str(seasons)
        fixes = history.best_tracks(90 * seasons)
        tracks = history.ensembles(fixes, 4, 4)
        paths = {"source": str(root), "storms": folder / "storms.csv", "store": str(root / "store")}
        settings = load_settings(None, state=root / "state", **paths)
        store, cycles = open_store(settings.store), {}
        *past, (newest, last) = tracks.groupby("init")
        for init, rows in past:
            _publish(store, root / "staged", init, rows)
            cycles |= cycle_index(store, SYSTEM)
            store.write(f"{SYSTEM}/cycles.json", versioned({"cycles": {}}))  # a short one is quick
        store.write(f"{SYSTEM}/cycles.json", versioned({"cycles": cycles}))
        fixes[fixes.time < newest - STEP].to_csv(settings.storms)
        afresh = elapsed(partial(update_scores, settings, store, SYSTEM))
        fixes[fixes.time <= newest].to_csv(settings.storms)
        timed = {
            "publishing": partial(_publish, store, root / "staged", newest, last),
            "verification": partial(update_scores, settings, store, SYSTEM),
            "site": partial(build_site, store, settings),
            "api.open_store to tracks": lambda s=settings: api.open_store(s.store).cycle().tracks(),
        }
        parts = ", ".join(f"{name} {elapsed(work):.2f} s" for name, work in timed.items())
        yield f"{len(cycles) + 1} cycles: {parts}; scoring them all afresh {afresh:.0f} s"


def _publish(store, staged: Path, init, tracks: pd.DataFrame) -> None:
    staged, storms = staged / f"{init:%Y%m%d%H}", []
    for storm, rows in tracks.groupby("storm"):
        api.write_tracks(rows, staged / storm / "tracks.csv")
        api.write_tracks(rows.assign(system=f"{SYSTEM}-anchored"), staged / storm / "anchored.parquet")
        place = {"lat": rows.lat.iloc[0], "lon": rows.lon.iloc[0], "invest": False, "tracked": True}
        storms.append(dict.fromkeys(("storm", "name", "key", "folder"), storm) | place)
    manifest = dict.fromkeys(
        ("reasons", "notes", "notice", "simulated", "members", "library", "library_entries"), ""
    )
    manifest |= {
        "provenance": dict.fromkeys(("model", "source", "device", "licences"), ""),
        "status": "complete",
    }
    publish(
        store,
        staged,
        manifest
        | {"system": SYSTEM, "cycle": iso(init), "published": iso(init), "hours": 120, "storms": storms},
    )


ALL = (tools, track, flows, verify, archive)
