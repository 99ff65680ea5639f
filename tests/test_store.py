"""The store, on a folder and on a real S3 server, through kills and outages."""

import json
import os
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from support import stores
from support.servers import free_port
from support.weather import T0, H

from tcops import api
from tcops.cycle.forecast import Cycle
from tcops.cycle.station import Station
from tcops.errors import InputError, StoreFailure, TcopsError
from tcops.settings import exported
from tcops.store import open_store
from tcops.store.revisions import publish
from tcops.store.s3 import S3Store


@pytest.fixture(params=["folder", "s3"])
def uri(request, tmp_path):
    return request.getfixturevalue("bucket") if request.param == "s3" else str(tmp_path / "store")


def manifest(cycle):
    return {
        "system": "s",
        "cycle": f"2026-09-{cycle}:00:00Z",
        "status": "complete",
        "published": "",
        "hours": 120,
        "storms": [],
    }


def test_racing_publishers_get_their_own_revisions_and_latest_ends_on_the_newest(uri, tmp_path):
    (tmp_path / "staged").mkdir()
    (tmp_path / "staged/a.csv").write_text("a")
    cycles = ["10T12", "11T00", "10T00", "11T00", "10T12", "11T00"]
    with ThreadPoolExecutor(6) as pool:
        keys = [
            r.key
            for r in pool.map(
                lambda cycle: publish(open_store(uri), tmp_path / "staged", manifest(cycle)), cycles
            )
        ]
    store = open_store(uri)
    assert store.find("s", "*/r*/manifest.json") == sorted(set(keys)) == sorted(keys)
    assert json.loads(store.read("s/latest.json"))["manifest"] == "s/2026-09-11T00/r0003/manifest.json"
    assert [
        summary["revision"] for summary in json.loads(store.read("s/cycles.json"))["cycles"].values()
    ] == [1, 2, 3]


def test_s3_objects_have_types_and_cache_headers_and_large_ones_go_in_parts(bucket, seaweed, tmp_path):
    (tmp_path / "big.nc").write_bytes(os.urandom(20_000_000))
    (tmp_path / "t.geojson").write_text("{}")
    revision = publish(open_store(bucket), tmp_path, manifest("10T00"))

    def head(key):
        return seaweed.client.head_object(Bucket="tcops", Key=f"{bucket.split('/')[-1]}/{key}")

    big, small, pointer = map(
        head, (f"{revision.folder}/big.nc", f"{revision.folder}/t.geojson", "s/latest.json")
    )
    assert [answer["ContentType"] for answer in (big, small, pointer)] == [
        "application/x-netcdf",
        "application/geo+json",
        "application/json",
    ]
    assert ("immutable" in big["CacheControl"], pointer["CacheControl"], "-" in big["ETag"]) == (
        True,
        "no-cache",
        True,
    )
    assert revision.read("big.nc") == (tmp_path / "big.nc").read_bytes()


def test_wrong_credentials_are_reported_without_them(bucket, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
    with pytest.raises(StoreFailure, match="SignatureDoesNotMatch") as failure:
        open_store(bucket).read("x")
    assert "secret" not in str(failure.value)


def test_a_newer_format_and_a_changed_file_are_refused(small):
    outcome = Cycle(Station(small(members=0)), T0).run()
    folder = Path(small().store) / outcome.revision.folder
    (folder / "AL092026/tracks.csv").write_text("changed")
    with pytest.raises(InputError, match="missing or damaged"):
        api.open_store(small().store).cycle().tracks(raw=True)
    (folder / "manifest.json").write_text(json.dumps(outcome.revision.manifest | {"schema_version": 2}))
    with pytest.raises(TcopsError, match="newer tcops"):
        api.open_store(small().store).cycle()


@pytest.fixture
def undisturbed(small, tmp_path):
    outcome = Cycle(Station(small(store=str(tmp_path / "calm"), state=tmp_path / "calm-state")), T0).run()
    return stores.raw_tracks(stores.files_of(outcome))


def start(settings, prefect, *sabotage, **options):
    with exported(settings):
        env = os.environ | {"PREFECT_API_URL": prefect.api}
    program = (
        [Path(__file__).parent / "support/sabotage.py", *map(str, sabotage)] if sabotage else ["-m", "tcops"]
    )
    command = [sys.executable, *program, "run", "--cycle", "2026-09-10T00"]
    return subprocess.Popen(
        command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )


def check_whole(uri):
    """All that a reader can reach, by the pointer or by listing manifests."""
    store = open_store(uri)
    stores.latest(uri)
    return [stores.whole_revision(store, key) for key in store.find(stores.SYSTEM, "*/r*/manifest.json")]


def test_after_kill_9_at_each_stage_readers_see_whole_cycles_and_the_tracks_are_the_same(
    small, bucket, prefect, undisturbed
):
    settings = small(store=bucket)
    Cycle(Station(settings), T0 - 12 * H).run()
    stages = [
        ("tcops.analysis:Analyses.read", 1, 1),
        ("tcops.library.stored.write_bytes", 1, 1),  # between an entry's array and its facts
        ("tcops.cycle.journal:Journal.add", 4, 1),
        ("tcops.store.s3:S3Store.write", 1, 1),  # after the files, before the manifest
        ("tcops.store.revisions.announce", 1, 2),
        ("tcops.scores.running.publish_scorecards", 1, 2),
    ]
    for target, call, revisions in stages:
        process = start(settings, prefect, target, call)
        output = process.communicate()[0]
        assert process.returncode == -signal.SIGKILL, output
        assert len(check_whole(bucket)) == revisions
    process = start(settings, prefect)
    output = process.communicate()[0]
    assert process.returncode == 0, output
    manifest, files = stores.latest(bucket)
    pd.testing.assert_frame_equal(stores.raw_tracks(files), undisturbed)
    assert open_store(bucket).read(f"{stores.SYSTEM}/verification/scorecards.json")
    for secret in ("AWS_SECRET_ACCESS_KEY", "AWS_ACCESS_KEY_ID"):
        assert (
            os.environ[secret]
            not in output + json.dumps(manifest) + open_store(bucket).read("site/catalogue.js").decode()
        )


@pytest.mark.parametrize("warm", [False, True])
def test_a_disk_that_takes_no_more_fails_cleanly(small, prefect, undisturbed, warm):
    """A limit on file size fails writes as a full disk does: the library's or, if warm, the products'."""
    if warm:
        Cycle(Station(small("ensemble.deadline_minutes=0", store=small().store + "-other")), T0).run()
    process = start(
        small(), prefect, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))
    )
    output = process.communicate()[0]
    assert (process.returncode, "Traceback" in output, check_whole(small().store)) == (1, False, []), output
    assert ("Ensemble: 4 of 4" in output) == warm
    assert not list(small().state.rglob("*.part"))
    pd.testing.assert_frame_equal(
        stores.raw_tracks(stores.files_of(Cycle(Station(small()), T0).run())), undisturbed
    )


def test_s3_going_down_in_mid_publish_loses_nothing(small, bucket, undisturbed, monkeypatch):
    real = S3Store.upload

    def half(self, files):
        keys = list(files)
        real(self, {key: files[key] for key in keys[:5]})
        with monkeypatch.context() as outage:
            outage.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
            outage.setenv("AWS_MAX_ATTEMPTS", "1")
            real(open_store(bucket), {key: files[key] for key in keys[5:]})

    with monkeypatch.context() as patch:
        patch.setattr(S3Store, "upload", half)
        with pytest.raises(StoreFailure, match="cannot be used"):
            Cycle(Station(small(store=bucket)), T0).run()
    assert not check_whole(bucket)
    outcome = Cycle(Station(small(store=bucket)), T0).run()
    assert outcome.revision.manifest["revision"] == 2
    pd.testing.assert_frame_equal(stores.raw_tracks(stores.latest(bucket)[1]), undisturbed)


@pytest.mark.parametrize("one_host", [True, False])
def test_two_runs_of_one_cycle_at_once(small, bucket, prefect, undisturbed, tmp_path, one_host):
    states = [tmp_path / "a", tmp_path / ("a" if one_host else "b")]
    processes = [start(small(store=bucket, state=state), prefect) for state in states]
    outputs = [process.communicate()[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 0], outputs
    revisions = check_whole(bucket)
    assert len(revisions) in ((1,) if one_host else (1, 2))
    for _, files in revisions:
        pd.testing.assert_frame_equal(stores.raw_tracks(files), undisturbed)
