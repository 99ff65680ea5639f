import json
import re
import time
from collections import Counter
from datetime import datetime

import pytest
from support import services, stores, weather
from support.services import Fault
from support.weather import T0, H

from tcops.advisories.feeds import storm_list
from tcops.analysis import newest_cycle
from tcops.cycle.forecast import Cycle
from tcops.cycle.station import Station
from tcops.errors import MissingData, NotPublished, ServiceFailure
from tcops.fields import MSL, TP, Field
from tcops.model.fuxi import CHANNELS
from tcops.source import ecmwf, gfs, open_source
from tcops.source.gate import read_fields
from tcops.times import last_cycle, now


@pytest.fixture(scope="session")
def arco(tmp_path_factory):
    return services.write_arco(tmp_path_factory.mktemp("arco") / "store", weather.cycles(-4, 0), "2026-09-10")


@pytest.fixture
def online(small, server, arco):
    server.arco = arco
    return lambda source, *more, **options: small(
        *server.assignments, *more, source=source, storms=None, **options
    )


def cached(settings):
    return list((settings.state / "cache").glob("*"))


def test_each_service_drives_a_whole_cycle_from_the_same_input(online):
    tracks = []
    for source in ("ecmwf", "gfs", "era5"):
        station = Station(online(source, "library.window_days=1", "library.lag_hours=24", members=2))
        weather.assert_same_state(station.library(T0).analyses.read(T0).state, weather.fuxi_state(T0))
        outcome = Cycle(station, T0).run()
        manifest = outcome.revision.manifest
        assert (manifest["system"], manifest["status"]) == (f"fuxi-{source}-lag24-window1", "complete")
        assert len(manifest["library_entries"]) == 3
        tracks.append(stores.raw_tracks(stores.files_of(outcome))[["lat", "lon"]].to_numpy())
    assert len(tracks[0]) == 2 * 3 * 9
    assert tracks[1] == pytest.approx(tracks[0], abs=0.01)
    assert tracks[2] == pytest.approx(tracks[0], abs=0.01)


def test_run_with_no_cycle_source_or_storms_fetches_the_newest(flow_cli, server, weights, tmp_path):
    server.newest = last_cycle(now()) - 6 * H
    quick = ["library.window_days=0", "library.min_entries=1", "forecast.hours=12", *server.assignments]
    output = flow_cli(
        *("run", "--weights", weights, "--members", 2, "--store", tmp_path / "o", "--state", tmp_path / "s"),
        *(f"--set={assignment}" for assignment in quick),
    )
    manifest, _ = stores.latest(tmp_path / "o", "fuxi-ecmwf-window0")
    assert manifest["cycle"] == f"{last_cycle(server.newest):%Y-%m-%dT%H}:00:00Z"
    assert [storm["name"] for storm in manifest["storms"]] == ["IDA", "YASA"]
    assert "runs on cpu (chosen by auto)" in output or "runs on cuda" in output


@pytest.mark.parametrize("source", ["ecmwf", "gfs"])
def test_only_the_needed_ranges_are_fetched_and_only_once(online, server, source):
    for _ in range(2):
        Station(online(source)).library(T0).analyses.read(T0)
    ranges = Counter(request for request in server.requests if not request[0].endswith(("index", "idx")))
    assert (len(ranges), set(ranges.values())) == (140, {1})
    assert all(span for _, span in ranges)
    assert any(span.endswith("-") for _, span in ranges) == (source == "gfs")


def test_the_cache_is_bounded_and_survives_damage(online):
    settings = online("ecmwf", "http.cache_gb=0.001")
    expected = read_fields(open_source(settings), T0, CHANNELS).values
    assert 0.5e6 < sum(path.stat().st_size for path in cached(settings)) <= 1e6
    for path in cached(settings):
        path.write_bytes(path.read_bytes()[:500] + bytes(50) + path.read_bytes()[550:])
    assert (read_fields(open_source(settings), T0, CHANNELS[::-1]).values[::-1] == expected).all()


def test_each_run_is_read_from_the_stream_of_its_era(online, server):
    for cycle in (datetime(2026, 5, 12), datetime(2026, 5, 12, 12)):
        open_source(online("ecmwf")).rain(cycle)
    assert [path for path, _ in server.requests] == [
        "/a/ecmwf/20260511/18z/ifs/0p25/scda/20260511180000-6h-scda-fc.index",
        "/a/ecmwf/20260512/06z/ifs/0p25/oper/20260512060000-6h-oper-fc.index",
    ]
    folders = [ecmwf.key_stem("{folder}", datetime(2024, month, 15), 0, "oper", "fc") for month in (1, 2, 3)]
    assert folders == ["0p4-beta", "0p25", "ifs/0p25"]


@pytest.mark.parametrize(
    "key", ["products/atmos/grib2/0p25/gfs.t00z.pres_a.0p25.f000.grib2", "gfs.t00z.pgrb2.0p25.f000"]
)
def test_gfs_is_found_in_its_other_layouts(online, server, key):
    server.newest = datetime.min
    key = f"gfs/gfs.20260910/00/{key}"
    server.files[key], server.files[f"{key}.idx"] = services.gfs_files(T0, 0)
    assert read_fields(open_source(online("gfs")), T0, [MSL]).values[0] == pytest.approx(
        weather.Weather(T0)("msl"), abs=0.1
    )


def test_the_real_indexes_are_read(data):
    folder = data / "opendata"
    recent = ecmwf.parse_index(
        (folder / "ecmwf/20260812000000-24h-oper-fc.index").read_text(), datetime(2026, 8, 12), 24
    )
    assert set(CHANNELS) <= set(recent)
    for path in (folder / "gfs").iterdir():
        run, step = datetime.strptime(path.name[:16], "%Y%m%d.gfs.t%H"), int(path.name[-7:-4])
        entries = gfs.parse_index(path.read_text(), run, step)
        assert set(CHANNELS) - {TP} <= set(entries)
        assert (TP in entries) == bool(step)
        assert f":{entries[MSL].start}:d={run:%Y%m%d%H}:MSLET:" in path.read_text()


def test_a_run_with_nine_levels_is_refused_before_any_download(online, server, data):
    name = "20231201000000-0h-oper-fc.index"
    server.files[f"ecmwf/20231201/00z/0p4-beta/oper/{name}"] = (data / "opendata/ecmwf" / name).read_bytes()
    with pytest.raises(MissingData, match=r"t at 100, 150, 400, 600 hPa.*--source era5"):
        read_fields(open_source(online("ecmwf")), datetime(2023, 12, 1), CHANNELS)
    assert len(server.requests) == 1


def shifted(index):
    return re.sub(
        rb'(?m)(^\d+:|"_offset": )(\d+)', lambda match: match[1] + b"%d" % (int(match[2]) + 100), index
    )


def swapped(index):
    return re.sub(
        rb'(:|")(850|700)( mb|")',
        lambda match: match[1] + {b"850": b"700", b"700": b"850"}[match[2]] + match[3],
        index,
    )


INDEX, DATA = r"\.(index|idx) ", "bytes="
FAULTS = {
    "429": ("", 429, "HTTP 429"),
    "503": ("", 503, "HTTP 503"),
    "403": ("", 403, "HTTP 403"),
    "stall": (DATA, "stall", "Timeout"),
    "cut body": (DATA, "cut", "RemoteProtocolError"),
    "shifted index": (INDEX, shifted, "index may be stale|bytes"),
    "index of other fields": (INDEX, swapped, "index is stale"),
    "index of another run": (INDEX, lambda index: index.replace(b"20260910", b"20260909"), "index is stale"),
    "ignored range": (DATA, "no range", "ignored the byte range"),
    "page for an index": (INDEX, "html", "web page"),
    "page for data": (DATA, "html", "web page"),
}
SOME = [Field("u", 850), Field("u", 700)]


@pytest.mark.parametrize("source", ["ecmwf", "gfs"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_survived_on_one_mirror_and_reported_on_all(online, server, source, fault):
    pattern, action, words = FAULTS[fault]
    settings = online(source, "http.timeout_s=0.5", "http.attempts=2")
    server.faults = [Fault(pattern, action)]
    with pytest.raises(ServiceFailure, match=words) as failure:
        read_fields(open_source(settings), T0, SOME)
    assert "not published" not in str(failure.value)
    assert len(server.requests) <= 12
    assert not cached(settings)

    server.faults, server.requests = [Fault(f"^/a/.*{pattern}", action)], []
    values = read_fields(open_source(settings), T0, SOME).values
    assert values[0] == pytest.approx(weather.Weather(T0)("u", 850), abs=1e-3)
    assert {bool(span) for path, span in server.requests if path.startswith("/b/")} == {False, True}


@pytest.mark.parametrize("action", [429, 503, "cut", "html"])
def test_a_passing_fault_is_retried_on_the_same_mirror(online, server, action):
    server.faults = [Fault(DATA, action, times=2)]
    read_fields(open_source(online("ecmwf")), T0, [MSL])
    assert [path[:3] for path, _ in server.requests] == ["/a/"] * 4


def test_retry_after_is_honoured_unless_it_is_too_long(online, server):
    server.faults, started = [Fault("^/a/", 429, times=1, retry_after="1")], time.monotonic()
    open_source(online("ecmwf")).instant(T0)
    assert time.monotonic() - started >= 1
    server.faults, server.requests = [Fault("^/a/", 429, retry_after="Wed, 01 Jan 2098 00:00:00 GMT")], []
    open_source(online("ecmwf")).instant(T0)
    assert [path[:3] for path, _ in server.requests] == ["/a/", "/b/"]


def test_one_field_missing_for_good_is_named(online, server):
    lines = map(json.loads, services.ecmwf_files(T0, 0)[1].splitlines())
    [offset] = [line["_offset"] for line in lines if (line["param"], line.get("levelist")) == ("v", "300")]
    server.faults = [Fault(f"20260910/00z.*bytes={offset}-", 500)]
    with pytest.raises(ServiceFailure, match=r"v at 300 hPa for 2026-09-10T00:00:00Z from ecmwf"):
        Cycle(Station(online("ecmwf")), T0).run()
    assert not stores.latest(online("ecmwf").store, "fuxi-ecmwf-window2")


def test_values_out_of_range_are_not_cached(online, server):
    bad = weather.message("msl", 0, weather.Weather(T0)("msl") / 100, T0)
    key = "ecmwf/20260910/00z/ifs/0p25/oper/20260910000000-0h-oper-fc"
    line = {
        "date": "20260910",
        "time": "0000",
        "step": "0",
        "param": "msl",
        "levtype": "sfc",
        "_offset": 0,
        "_length": len(bad),
    }
    server.files = {f"{key}.grib2": bad, f"{key}.index": json.dumps(line).encode()}
    with pytest.raises(ServiceFailure, match=r"msl for.*outside"):
        read_fields(open_source(online("ecmwf")), T0, [MSL])
    assert not cached(online("ecmwf"))


def test_not_published_is_told_from_failing(online, server):
    server.newest = last_cycle(now()) - 12 * H
    station = Station(online("ecmwf"))
    with pytest.raises(NotPublished, match="not published"):
        station.source.instant(last_cycle(now()))
    server.faults = [Fault("^/b/", 503)]
    with pytest.raises(ServiceFailure):
        station.source.instant(last_cycle(now()))
    assert newest_cycle(station.source, station.kind) == server.newest
    server.faults = [Fault("", 503)]
    with pytest.raises(ServiceFailure, match="failing"):
        newest_cycle(Station(online("ecmwf")).source, station.kind)


def test_a_failing_service_does_not_pass_for_absent_rain(online, server):
    server.faults = [Fault("20260909/12z.*-6h-", 503)]
    with pytest.raises(ServiceFailure):
        Station(online("ecmwf")).library(T0).analyses.read(T0)
    server.faults = [Fault("20260909/12z.*-6h-", 404)]
    assert Station(online("ecmwf")).library(T0).analyses.read(T0).zero_rain


def test_era5s_unfilled_times_are_recognised(online, server):
    source = open_source(online("era5"))
    with pytest.raises(NotPublished, match="it runs from 1940-01-01"):
        source.instant(T0 + 24 * H)
    with pytest.raises(NotPublished, match="has not filled"):
        read_fields(source, T0 + 12 * H, [MSL])
    server.faults = [Fault("mean_sea_level_pressure/", 503)]
    with pytest.raises(ServiceFailure, match="msl for"):
        read_fields(source, T0, [MSL])
    assert not cached(online("era5"))


def test_a_password_or_token_in_a_root_is_never_shown(small, server):
    server.faults = [Fault("", 503)]
    root = server.url.replace("://", "://me:hunter2@") + "/a/ecmwf?sig=hunter2"
    with pytest.raises(ServiceFailure) as failure:
        open_source(small(*server.assignments, f"ecmwf.roots={root}", source="ecmwf")).instant(T0)
    assert "hunter2" not in str(failure.value)


CYCLE_FILE = "gfs/gfs.20260910/00/atmos/gfs.t00z.syndata.tcvitals.tm00"
NOW, LONG_AGO = weather.tcvitals([T0]), weather.tcvitals([T0 - 500 * H])


@pytest.mark.parametrize(
    ("cycle_file", "season_file", "expected"),
    [
        (NOW, None, "storms"),
        (None, LONG_AGO + NOW, "storms"),
        ("", NOW, "storms"),
        ("<html>Moved</html>", NOW, "storms"),
        ("", LONG_AGO, "quiet"),
        (None, LONG_AGO + weather.tcvitals([T0 + 500 * H]), "quiet"),
        (None, None, "unavailable"),
        ("", None, "unavailable"),
        ("", "", "unavailable"),
        (None, LONG_AGO, "unavailable"),
        ("<html>Moved</html>", "<!DOCTYPE html>", "unavailable"),
        ("Service unavailable", LONG_AGO, "unavailable"),
        ("", weather.tcvitals([T0 - 6 * H]), "unavailable"),
    ],
)
def test_no_storms_is_never_said_when_the_list_is_unavailable(
    online, server, cycle_file, season_file, expected
):
    texts = {CYCLE_FILE: cycle_file, "season/combined_tcvitals.2026.dat": season_file}
    server.files = {key: None if text is None else text.encode() for key, text in texts.items()}
    listed = storm_list(online("ecmwf"), T0)
    assert len(listed.storms) == 2 * (expected == "storms")
    assert [fault.partition(":")[0] for fault in listed.faults] == ["storm list unavailable"] * (
        expected == "unavailable"
    )


def test_the_feeds_carry_an_invests_identity_to_its_storm(online, server):
    earlier = weather.tcvitals([T0 - 12 * H]).replace("09L IDA   ", "91L INVEST")
    server.files["gfs/gfs.20260909/12/atmos/gfs.t12z.syndata.tcvitals.tm00"] = earlier.encode()
    invest, storm = (storm_list(online("ecmwf"), cycle).storms[0] for cycle in (T0 - 12 * H, T0))
    assert (invest.invest, storm.invest, storm.aliases) == (True, False, ("AL912026", "AL092026"))
    assert invest.key == storm.key


def test_an_unavailable_list_is_published_as_degraded_and_made_good_later(small, server):
    settings = small(*server.assignments, storms=None)
    server.faults = [Fault("", "html")]
    manifest = Cycle(Station(settings), T0).run().revision.manifest
    assert (manifest["status"], manifest["storms"], manifest["notes"]) == ("degraded", [], [])
    server.faults = []
    assert len(Cycle(Station(settings), T0).run().revision.manifest["storms"]) == 2
