import json
import os
import subprocess
import sys
import threading
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pandas as pd
import psutil
import pytest
import xarray as xr
from support import stores, weather
from support.needs import need
from support.servers import wait_for
from support.stores import files_of, raw_tracks
from support.weather import T0, H

from tcops import api
from tcops.cycle import ensemble, publication
from tcops.cycle.backfill import backfill, cycles_between
from tcops.cycle.forecast import Cycle, Observer
from tcops.cycle.station import Station
from tcops.cycle.workers import Workers
from tcops.errors import TcopsError
from tcops.model.fuxi import FuXi
from tcops.sampler import Members
from tcops.sphere import distance_km


def run(settings, time=T0, **options):
    return Cycle(Station(settings), time, **options).run()


@pytest.fixture
def forecasts_made(monkeypatch):
    """Each call of the model, as its start."""
    calls, real = [], FuXi.forecast
    monkeypatch.setattr(
        FuXi,
        "forecast",
        lambda self, states, inits, hours: calls.append(inits[0]) or real(self, states, inits, hours),
    )
    return calls


def test_the_real_case_publishes_50_members_for_gezani_and_mitchell(feb2026):
    manifest, files = stores.latest(feb2026, "barotropic-local")
    assert (manifest["status"], manifest["cycle"], manifest["members"]["done"]) == (
        "complete",
        "2026-02-08T00:00:00Z",
        50,
    )
    assert {storm["storm"]: storm["name"] for storm in manifest["storms"]} == {
        "SH202026": "MITCHELL",
        "SH212026": "GEZANI",
    }
    assert len(manifest["library_entries"]) == 10
    assert manifest["library"]["tropical_wind_energy_m2_s2"] > 1
    tracks = raw_tracks(files)
    assert tracks.groupby("storm").member.nunique().tolist() == [51, 51]
    assert (tracks.lead_h.max(), set(tracks.members), tracks.mslp_hpa.count()) == (120, {50}, 0)
    published = api.open_store(feb2026).cycle()
    for storm in manifest["storms"]:
        maps = published.probabilities(storm["storm"]).strike_probability
        assert maps.sel(lat=storm["lat"], lon=storm["lon"], method="nearest").min() == 1
        assert (maps.diff("window") >= 0).all()
        assert (maps.diff("radius") <= 0).all()
        assert (
            published.probabilities()
            .strike_probability.sel(lat=maps.lat, lon=maps.lon, method="nearest")
            .sum()
            >= maps.sum()
        )
    assert "SH212026/early.csv" in files
    assert str(feb2026.parent) not in json.dumps(manifest)


def test_on_the_real_case_the_control_beats_extrapolation(data, flow_cli, tmp_path):
    case = data / "feb2026"
    flow_cli(
        *(
            "backfill",
            "--start",
            "2026-02-02T00",
            "--end",
            "2026-02-08T12",
            "--model",
            "barotropic",
            "--members",
            0,
        ),
        *(
            "--source",
            case / "fields",
            "--storms",
            case / "storms.tcvitals",
            "--store",
            tmp_path,
            "--state",
            tmp_path / ".s",
        ),
        "--set=verification.enabled=false",
    )
    tracks = api.read_tracks(tmp_path / "*/*/*/*/tracks.csv", case / "fnv3")
    result = api.verify(
        tracks, case / "storms.tcvitals", systems=["barotropic-local", "FNV3", "extrapolation"]
    )
    print(result.text())
    error = result.summaries["by_lead"].set_index(["lead_h", "system"]).error_km
    for lead in (24, 48):
        assert error[lead, "FNV3"] < error[lead, "barotropic-local"] < error[lead, "extrapolation"]


def test_the_flow_runs_fuxi_on_era5_files_with_a_full_library(flow_cli, weights, tmp_path):
    fields = weather.write_cds(tmp_path / "fields", weather.cycles(-27, 0))
    (tmp_path / "storms").write_text(weather.tcvitals([T0]))
    arguments = [
        "run",
        "--model",
        "fuxi",
        "--weights",
        weights,
        "--source",
        fields,
        "--storms",
        tmp_path / "storms",
    ]
    arguments += ["--device", "cpu", "--store", tmp_path / "out", "--state", tmp_path / "state"]
    flow_cli(*arguments)
    manifest, files = stores.latest(tmp_path / "out", "fuxi-local")
    assert (
        len(manifest["library_entries"]),
        manifest["members"]["done"],
        manifest["provenance"]["device"],
    ) == (25, 50, "cpu")
    assert "no commercial use" in manifest["provenance"]["licences"][0]
    for storm, name in zip(("AL092026", "SH022027"), weather.STORMS, strict=True):
        end = raw_tracks(files).query(f"storm == '{storm}' and lead_h == 120")
        assert len(end) == 51
        assert distance_km(end.lat, end.lon, *weather.position(name, T0 + 120 * H)).max() < 100
        assert end.lat.std() > 0
        assert end.mslp_hpa.between(975, 995).all()
    assert "not run again" in flow_cli(*arguments)
    assert "control only" in flow_cli(*arguments, "--force", "--set", "library.min_entries=26", status=3)
    assert "lacks any field for 2020-01-01" in flow_cli(*arguments, "--cycle", "2020-01-01T00", status=1)


def test_the_demo_is_a_full_cycle_verified_and_marked_simulated_throughout(demo):
    manifest, files = stores.latest(demo, "barotropic-local-simulated")
    assert (manifest["status"], len(manifest["library_entries"]), manifest["members"]["done"]) == (
        "complete",
        25,
        50,
    )
    assert raw_tracks(files).groupby("storm").lead_h.max().tolist() == [120, 120]
    for name, content in files.items():
        if name.endswith(".nc"):
            assert (
                "SIMULATED"
                in xr.load_dataset(
                    next(demo.glob(f"*/{manifest['cycle'][:13]}/*/{name}")), decode_times=False
                ).comment
            )
        elif not name.endswith(".dat") and content.count(b"\n") != 1:
            assert b"simulated" in content.lower(), name
        elif name.endswith(".dat"):
            assert b"SIMULATED" in content
    card = demo / "barotropic-local-simulated/verification/30-days"
    cases = pd.read_csv(card / "cases.csv")
    assert (cases.init.nunique(), cases.lead_h.max()) == (3, 48)
    assert "SIMULATED" in (card / "report.html").read_text()


def test_a_cycle_without_storms_only_feeds_the_library(small, tmp_path, forecasts_made):
    (tmp_path / "none").touch()
    manifest = run(small(storms=tmp_path / "none")).revision.manifest
    assert (manifest["status"], manifest["storms"], manifest["files"]) == ("complete", [], [])
    assert "only fed the library" in manifest["notes"][0]
    forecasts_made.clear()
    for time in weather.cycles(1, 3):
        run(small(storms=tmp_path / "none"), time)
    assert forecasts_made == weather.cycles(1, 3)


def test_too_small_a_library_gives_the_control_alone(small):
    outcome = run(small(), T0 - 48 * H)
    files = files_of(outcome)
    assert outcome.degraded
    assert set(raw_tracks(files).member) == {0}
    assert not [name for name in files if "strike" in name]


def test_a_short_forecast_still_feeds_the_library(small):
    assert raw_tracks(files_of(run(small("forecast.hours=12")))).lead_h.max() == 12
    assert Station(small()).library(T0).pending.times()[-1] == T0 + 36 * H


def test_a_complete_cycle_runs_again_only_for_more_members_or_by_force(small):
    first = run(small(members=4))
    assert run(small(members=2)).skipped
    more, forced = run(small()), run(small(), force=True)
    assert [outcome.revision.manifest["revision"] for outcome in (first, more, forced)] == [1, 2, 3]
    nested = raw_tracks(files_of(more)).query("member <= 4").reset_index(drop=True)
    pd.testing.assert_frame_equal(nested.assign(members=4), raw_tracks(files_of(first)))
    assert files_of(forced)["AL092026/tracks.csv"] == files_of(more)["AL092026/tracks.csv"]


def test_late_cycles_in_any_order_leave_latest_on_the_newest(small):
    for hours in (24, 0, 12):
        run(small(members=0), T0 + hours * H)
    assert stores.latest(small().store)[0]["cycle"] == "2026-09-11T00:00:00Z"
    assert api.open_store(small().store).cycles() == weather.cycles(0, 2)


def test_a_trial_has_its_own_system(small):
    manifest = run(small("ensemble.sampler=paired", "ensemble.scale=0.5", members=12)).revision.manifest
    assert manifest["system"] == "fuxi-local-paired-scale0.5-window2"
    assert (manifest["status"], manifest["members"]["done"]) == ("degraded", 10)
    assert not stores.latest(small().store)


@pytest.mark.parametrize("poison", [np.nan, RuntimeError("out of memory")])
def test_a_member_lost_to_an_error_leaves_n(small, monkeypatch, poison):
    real = Members.states

    def states(self, members, following):
        if 3 in members and isinstance(poison, Exception):
            raise poison
        return real(self, members) * (poison if 3 in members else 1)

    monkeypatch.setattr(Members, "states", states)
    outcome = run(small())
    tracks = raw_tracks(files_of(outcome))
    assert outcome.degraded
    assert (outcome.revision.manifest["members"]["lost"], set(tracks.members), set(tracks.member)) == (
        [3],
        {5},
        {0, 1, 2, 4, 5, 6},
    )
    monkeypatch.undo()
    assert not run(small()).degraded


def test_losing_every_member_is_a_failure(small, monkeypatch):
    monkeypatch.setattr(Members, "states", lambda *_: np.full((1, 2, 70, 91, 180), np.nan, np.float32))
    with pytest.raises(TcopsError, match="every member was lost"):
        run(small())
    assert not stores.latest(small().store)


def test_one_storms_error_spares_the_other(small, monkeypatch):
    real = publication.write_storm
    monkeypatch.setattr(
        publication,
        "write_storm",
        lambda folder, *rest: 1 / 0 if "AL" in folder.name else real(folder, *rest),
    )
    manifest = run(small()).revision.manifest
    assert [storm["storm"] for storm in manifest["storms"]] == ["SH022027"]
    assert "AL092026 lost" in manifest["reasons"][0]


def test_a_storm_that_no_member_finds_is_said_so_and_its_name_stays_in_its_folder(small, tmp_path):
    (tmp_path / "s.csv").write_text(
        "storm,time,lat,lon\n../../escape,2026-09-10,10,100\nIda,2026-09-10,20,-50\n"
    )
    outcome = run(small(storms=tmp_path / "s.csv"))
    manifest = outcome.revision.manifest
    assert (outcome.degraded, [storm["members_tracked"] for storm in manifest["storms"]]) == (False, [0, 6])
    assert "found in no member" in manifest["notes"][0]
    assert not [name for name in files_of(outcome) if ".." in name or name.count("/") > 1]


def test_the_first_members_are_published_early_and_a_killed_run_keeps_its_members(
    small, monkeypatch, tmp_path, forecasts_made
):
    monkeypatch.setattr(ensemble, "FIRST_RELEASE", 4)

    class Kill(Observer):
        def progress(self, done, total):
            if done == 8:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(small(members=10), observer=Kill())
    assert stores.latest(small().store)[0]["members"] == {"asked": 4, "done": 4, "lost": [], "to_come": 6}
    forecasts_made.clear()
    resumed = run(small(members=10))
    assert (len(forecasts_made), resumed.revision.manifest["revision"]) == (3, 2)
    undisturbed = run(small(members=10, store=str(tmp_path / "other")))
    pd.testing.assert_frame_equal(raw_tracks(files_of(resumed)), raw_tracks(files_of(undisturbed)))
    assert not list((small().state / "runs").iterdir())


def test_at_a_deadline_whole_pairs_are_published_and_a_changed_plan_starts_afresh(small, forecasts_made):
    class Late(Observer):
        def progress(self, done, total):
            cycle.deadline = T0 if done == 4 else None

    cycle = Cycle(Station(small()), T0, observer=Late())
    outcome = cycle.run()
    assert set(raw_tracks(files_of(outcome)).member) == {0, 1, 2}
    assert outcome.revision.manifest["reasons"] == ["deadline: 2 of 6 members were finished"]
    forecasts_made.clear()
    run(small("ensemble.seed=1"))
    assert len(forecasts_made) == 7


def test_memory_does_not_grow_with_the_members(small):
    resident = []

    class Gauge(Observer):
        def progress(self, done, total):
            resident.append(psutil.Process().memory_info().rss)

    run(small("forecast.hours=120", members=50), observer=Gauge())
    assert resident[-1] - resident[5] < 200e6


def test_after_an_outage_of_three_days_the_library_is_full(small):
    run(small(members=0))
    manifest = run(small(), T0 + 84 * H).revision.manifest
    assert (manifest["status"], len(manifest["library_entries"])) == ("complete", 5)


def test_a_backfill_gives_live_tracks_passes_bad_cycles_and_resumes(small, tmp_path, monkeypatch):
    live = run(small(store=str(tmp_path / "live")), T0 + 96 * H)
    loads, real = [], FuXi.__init__
    monkeypatch.setattr(FuXi, "__init__", lambda *arguments: loads.append(1) or real(*arguments))
    cycles = cycles_between(T0 + 40 * H, T0 + 150 * H, 4)
    tally = backfill(small(), cycles, lambda station, time: Cycle(station, time).run())
    assert (len(tally.complete), list(tally.failed), len(loads)) == (2, ["2026-09-16T00:00:00Z"], 1)
    assert stores.latest(small().store)[1]["SH022027/tracks.csv"] == files_of(live)["SH022027/tracks.csv"]
    assert len(backfill(small(), cycles, lambda station, time: Cycle(station, time).run()).skipped) == 2
    assert Station(small()).library(T0).entries.times() == weather.cycles(4, 8)


def test_a_backfill_gives_way_to_a_live_cycle_between_members(small):
    events = []
    live = threading.Thread(target=lambda: events.append(run(small(), T0 + 48 * H).revision.cycle))

    class Interrupted(Observer):
        def progress(self, done, total):
            events.append(done)
            if done == 2:
                live.start()
                wait_for(lambda: stations[0].turns.wanted, "the live cycle to queue")

    stations = []
    backfill(
        small(),
        [T0],
        lambda station, time: stations.append(station) or Cycle(station, time, observer=Interrupted()).run(),
    )
    live.join()
    assert events == [1, 2, T0 + 48 * H, 3, 4, 5, 6, 7]


def test_ray_workers_give_the_tracks_of_one_process_even_if_one_is_killed(small, tmp_path, monkeypatch):
    need(find_spec("ray"), "the ray extra is not installed")
    alone, killed = raw_tracks(files_of(run(small(members=24, store=str(tmp_path / "alone"))))), []

    class Killer(Observer):
        def progress(self, done, total):
            workers = [
                p
                for p in psutil.Process().children(True)
                if p.status() != "zombie" and "ray::Worker" in " ".join(p.cmdline())
            ]
            if done == 5:
                killed.append(len(workers))
                workers[0].kill()

    outcome = run(small("ray.workers=2", members=24), observer=Killer())
    assert (killed, outcome.degraded) == ([2], False)
    pd.testing.assert_frame_equal(raw_tracks(files_of(outcome)), alone)

    # A host without the state folder gets the library through Ray.
    real = Workers.run

    def elsewhere(plan):
        return replace(plan, entries=[replace(e, folder=tmp_path / "absent") for e in plan.entries])

    monkeypatch.setattr(Workers, "run", lambda self, plan, *rest: real(self, elsewhere(plan), *rest))
    pd.testing.assert_frame_equal(
        raw_tracks(files_of(run(small("ray.workers=1", members=24), force=True))), alone
    )


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import tcops.rollout, tcops.library.rolling, tcops.model.load", "prefect eccodes boto3"),
        ("import tcops.cli", "prefect onnxruntime numpy pydantic"),
        (
            "import tcops.api, tcops.scores.report, tcops.tracker.files, tcops.tracks.write",
            "prefect onnxruntime",
        ),
    ],
)
def test_layers_import_only_what_they_need(code, absent):
    env = {
        name: value for name, value in os.environ.items() if "TRACK" not in name and "TELEMETRY" not in name
    }
    check = (
        f"{code}; import os, sys; "
        "print(*sys.modules, os.environ['DO_NOT_TRACK'] + os.environ['ORT_DISABLE_TELEMETRY'])"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", check], capture_output=True, text=True, check=True, env=env
    ).stdout.split()
    assert not set(absent.split()) & set(loaded)
    assert loaded[-1] == "11"
