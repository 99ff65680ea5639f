"""The running verification."""

import json
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
from support import stores, weather
from support.services import Fault
from support.weather import T0, H

from tcops.cycle.forecast import Cycle
from tcops.cycle.station import Station
from tcops.scores.running import update_scores
from tcops.settings import exported
from tcops.store import open_store


def update(settings, system=stores.SYSTEM):
    return update_scores(settings, open_store(settings.store), system)


def cases(settings, card="30-days", system=stores.SYSTEM):
    return pd.read_csv(Path(settings.store) / system / "verification" / card / "cases.csv")


def test_cycles_are_scored_as_positions_come_and_again_on_a_better_track(small, tmp_path):
    storms = tmp_path / "storms"
    settings = small(storms=storms)
    for k, time in enumerate(weather.cycles(0, 1)):
        storms.write_text(weather.tcvitals(weather.cycles(-1, k)))
        Cycle(Station(settings), time).run()
        assert len(update(settings).scored) == k + 1
        assert (cases(settings).lead_h.max(), set(cases(settings).truth)) == (12 * k, {"advisory"})
    assert (update(settings).scored, update(settings).scorecards) == ([], [])
    own = {stores.SYSTEM + suffix for suffix in ("", "-anchored", "-control", "-control-anchored")}
    assert set(cases(settings).system) == own | {"extrapolation"}
    assert [set(cases(settings, card).storm) for card in ("season-2026", "season-2027")] == [
        {"AL092026"},
        {"SH022027"},
    ]

    rows = [(time, *weather.position("09L IDA", time)) for time in weather.cycles(-1, 6)]
    (tmp_path / "bal092026.dat").write_text(
        "".join(f"AL,09,{t:%Y%m%d%H},,BEST,0,210N,{-x * 10:.0f}W,60,990,TS\n" for t, _, x in rows)
    )
    better = small(f"verification.best_tracks={tmp_path / 'bal092026.dat'}", storms=storms)
    assert len(update(better).scored) == 2
    table = cases(better).query("system == @stores.SYSTEM").groupby("storm")
    assert table.truth.unique().map(list).tolist() == [["best track"], ["advisory"]]
    assert table.lead_h.max().tolist() == [48, 12]
    assert np.allclose(table.error_km.mean(), [111, 0], atol=30)

    rebuilt = better.model_copy(update={"state": tmp_path / "fresh"})
    assert (len(update(rebuilt).scored), update(rebuilt).scorecards) == (2, [])


def test_ecmwfs_ensemble_is_fetched_once_as_the_baseline_and_ibtracs_as_truth(small, server, data, tmp_path):
    """Our storm is put where Yasa was, so that ECMWF's real run is for the same case."""
    cycle, shift = datetime(2020, 12, 14), T0 + 24 * H - datetime(2020, 12, 14)
    (tmp_path / "fields").mkdir()
    for time in weather.cycles(-5, 2):
        for k, dataset in enumerate(weather.cds(time)):
            moved = dataset.assign_coords(valid_time=dataset.valid_time - np.timedelta64(shift)).roll(
                longitude=-3
            )
            moved.to_netcdf(tmp_path / "fields" / f"{time:%d%H}{k}.nc")
    line = (
        weather.tcvitals([T0])
        .splitlines()[1]
        .replace("02P", "05P")
        .replace("20260910", "20201214")
        .replace("1740W", "1720E")
    )
    server.files["gfs/gfs.20201214/00/atmos/gfs.t00z.syndata.tcvitals.tm00"] = line.encode()
    bufr = next((data / "forecasts/ecmwf/yasa").glob("*20201214000000*"))
    server.files["ecmwf/20201214/00z/0p4-beta/enfo/20201214000000-240h-enfo-tf.bufr"] = bufr.read_bytes()
    rows = (
        f"X,{cycle + 6 * k * H},TS,-16,{172 - 0.1 * k},-16,{172 - 0.1 * k},SH052021,PROVISIONAL\n"
        for k in range(9)
    )
    header = "SID,ISO_TIME,NATURE,LAT,LON,USA_LAT,USA_LON,USA_ATCF_ID,TRACK_TYPE\n"
    server.files["ibtracs/ibtracs.last3years.list.v04r01.csv"] = (header + "".join(rows)).encode()
    settings = small(*server.assignments, source=str(tmp_path / "fields"), storms=None)
    Cycle(Station(settings), cycle).run()

    server.faults = [Fault("ecmwf|ibtracs", 503)]
    update(settings)
    assert (set(cases(settings).truth), "ECMWF" in set(cases(settings).system)) == ({"advisory"}, False)
    server.faults = []
    update(settings)
    table = cases(settings)
    assert (set(table.truth), table[table.system == "ECMWF"].lead_h.max()) == ({"provisional best track"}, 48)
    differences = pd.read_csv(
        Path(settings.store) / stores.SYSTEM / "verification/season-2021/differences.csv"
    )
    pairs = differences[["system", "reference"]].drop_duplicates().to_numpy().tolist()
    assert pairs == [[stores.SYSTEM, "ECMWF"], [f"{stores.SYSTEM}-anchored", "ECMWF-anchored"]]
    server.requests.clear()
    assert (update(settings).scored, server.requests) == ([], [])


def test_a_failing_verification_never_blocks_a_forecast(small, flow_cli, tmp_path):
    (tmp_path / "bad").write_text("not a best track")
    with exported(small(f"verification.best_tracks={tmp_path / 'bad'}")):
        assert "Verification failed" in flow_cli("run", "--cycle", "2026-09-10T00")
    assert json.loads((tmp_path / "store/status.json").read_text())["state"] == "complete"
