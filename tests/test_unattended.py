"""The schedule, the standby source, the doctor and the deployment files."""

import json
import os
import shutil
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import httpx
import pytest
from support import graphs, stores, weather
from support.needs import ROOT, need
from support.servers import Process, free_port, query, wait_for
from support.services import Fault
from support.weather import T0, H

from tcops.cycle.forecast import Observer
from tcops.cycle.schedule import Scheduled
from tcops.cycle.station import Station
from tcops.doctor import examine
from tcops.errors import TcopsError
from tcops.settings import exported, load_settings
from tcops.store import open_store
from tcops.times import last_cycle, now

QUICK = ["library.window_days=0", "library.min_entries=1", "forecast.hours=12", "verification.baseline=false"]
BIN = Path(sys.executable).parent


def test_a_scheduled_run_fires_waits_for_late_data_and_publishes_to_s3(
    small, server, bucket, browser, tmp_path
):
    if last_cycle(now() + timedelta(minutes=5)) != last_cycle(now()):
        wait_for(lambda: last_cycle(now() + timedelta(minutes=5)) == last_cycle(now()), "the next cycle", 400)
    cycle, port, store = last_cycle(now()), free_port(), open_store(bucket)
    server.newest, api = cycle - 6 * H, f"http://127.0.0.1:{port}/api"
    schedule = [
        "schedule.cron=* * * * *",
        "schedule.poll_seconds=1",
        "schedule.wait_hours=13",
        "schedule.notify=custom-webhook/ops",
    ]
    settings = small(
        *server.assignments,
        *QUICK,
        *schedule,
        "library.min_entries=2",
        source="ecmwf",
        storms=None,
        store=bucket,
    )
    env = {"PREFECT_HOME": str(tmp_path / "prefect"), "PREFECT_RUNNER_POLL_FREQUENCY": "1"}

    def runs(*states):
        named = query(api, "flow_runs", flows={"name": {"any_": ["scheduled-cycle"]}})
        return [run for run in named if run["state_name"] in states]

    with (
        exported(settings),
        Process(tmp_path, [sys.executable, "-m", "tcops", "serve", "--port", port], env) as serving,
    ):
        wait_for(lambda: b"waiting" in (store.read("status.json") or b""), "the wait to show")
        save = "from prefect.blocks.notifications import CustomWebhookNotificationBlock as B; import sys\n"
        save += "B(name='ops', url=sys.argv[1], method='GET', params={'text': '{{subject}}'}).save('ops')"
        subprocess.run(
            [sys.executable, "-c", save, f"{server.url}/a/notified"],
            env=os.environ | env | {"PREFECT_API_URL": api},
            check=True,
        )
        server.files["notified"] = b"ok"
        wait_for(lambda: [run for run in runs("Running") if run["auto_scheduled"]], "cron to fire")
        assert not store.find("", "*/latest.json")
        server.newest = cycle
        run, *_ = wait_for(
            lambda: [run for run in runs("Degraded") if run["auto_scheduled"]], "the run to end"
        )

        assert (run["name"], run["state"]["message"].endswith("control only")) == (
            f"cycle {cycle:%Y-%m-%dT%H}",
            True,
        )
        own = {"id": {"any_": [run["id"]]}}
        stages = {task["name"] for task in query(api, "task_runs", flow_runs=own)}
        assert stages >= {"wait for data", "storms", "analysis", "library", "ensemble", "publish"}
        shown = query(api, "artifacts", flow_runs=own)
        assert {artifact["type"] for artifact in shown} >= {"table", "image", "progress"}
        assert {artifact["key"] for artifact in shown} >= {"manifest", "site"}
        assert (
            os.environ["AWS_SECRET_ACCESS_KEY"]
            not in json.dumps([shown, run, query(api, "logs")]) + serving.log.read_text()
        )
        deployments = {
            d["entrypoint"].rpartition(".")[2]: d["parameter_openapi_schema"]["properties"]
            for d in query(api, "deployments")
        }
        assert set(deployments) == {"scheduled_cycle", "backfill_cycles", "running_verification"}
        assert deployments["backfill_cycles"]["start"]["format"] == "date-time"
        assert ("/a/notified", None) in server.requests

        page = browser.new_page(viewport={"width": 1400, "height": 1000})
        page.goto(f"http://127.0.0.1:{port}/runs/flow-run/{run['id']}")
        page.get_by_text("Degraded").first.wait_for()
        page.wait_for_timeout(2000)
        page.screenshot(path=tmp_path / "prefect.png")
        page.close()
    with pytest.raises(httpx.ConnectError):
        httpx.get(api)
    status = json.loads(store.read("status.json"))
    assert (status["published_cycle"][:13], status["overdue_after"][:13]) == (
        f"{cycle:%Y-%m-%dT%H}",
        f"{cycle + 24 * H:%Y-%m-%dT%H}",
    )
    assert len(stores.latest(bucket, "fuxi-ecmwf-window0")[0]["storms"]) == 2


def test_past_the_deadline_the_warm_standby_takes_over_and_says_so(small, server):
    settings = small(*server.assignments, *QUICK, source="ecmwf", storms=None)
    usual = Scheduled(settings, T0, False, Observer(), print)
    assert not usual.run().degraded
    usual.warm_standby()
    server.faults = [Fault("ecmwf", 404)]
    manifest = Scheduled(settings, T0 + 12 * H, False, Observer(), print).run().revision.manifest
    assert (manifest["system"], manifest["members"]["done"]) == ("fuxi-gfs-window0-standby", 6)
    assert (manifest["library"]["fill_model_steps"], manifest["reasons"][0].partition(":")[0]) == (
        0,
        "standby source",
    )
    assert stores.latest(settings.store, "fuxi-ecmwf-window0")[0]["cycle"] == "2026-09-10T00:00:00Z"
    server.faults = [Fault("ecmwf|pgrb2", 503)]
    with pytest.raises(TcopsError, match="standby source failed too"):
        Scheduled(settings, T0 + 24 * H, False, Observer(), print).run()


def test_on_a_work_pool_a_late_run_keeps_its_cycle_and_a_stale_one_is_skipped(
    small, server, prefect, tmp_path
):
    with exported(
        small(*server.assignments, *QUICK, "schedule.standby=none", source="ecmwf", storms=None, members=0)
    ):
        env = os.environ | {"PREFECT_API_URL": prefect.api}

    def call(*arguments):
        done = subprocess.run(
            [BIN / "prefect", "--no-prompt", *arguments],
            env=env,
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr

    call("work-pool", "create", "gpu", "--type", "process")
    call("deploy", "--all", "--prefect-file", shutil.copy(ROOT / "deployments/prefect.yaml", tmp_path))
    deployment = httpx.get(f"{prefect.api}/deployments/name/scheduled-cycle/tcops").json()
    assert deployment["schedules"][0]["schedule"]["cron"] == "0 0,12 * * *"
    slots = [last_cycle(now()) - hours * H for hours in (12, 600, 24)]
    for slot in slots:
        state = {"type": "SCHEDULED", "state_details": {"scheduled_time": f"{slot.isoformat()}Z"}}
        httpx.post(
            f"{prefect.api}/deployments/{deployment['id']}/create_flow_run", json={"state": state}
        ).raise_for_status()
    call("worker", "start", "--pool", "gpu", "--run-once")
    ended = {
        run["name"]: run["state_name"]
        for run in query(prefect.api, "flow_runs", deployments={"id": {"any_": [deployment["id"]]}})
    }
    assert [ended[f"cycle {slot:%Y-%m-%dT%H}"] for slot in slots] == ["Completed", "Stale", "Completed"]
    for document in (
        stores.latest(small().store, "fuxi-ecmwf-window0")[0],
        json.loads((tmp_path / "store/status.json").read_text()),
    ):
        assert document["cycle"][:13] == f"{slots[0]:%Y-%m-%dT%H}"


def test_the_doctor_passes_a_sound_set_up_and_catches_weights_that_lose_to_persistence(small, tmp_path):
    findings = {finding.check: finding for finding in examine(small(), T0)}
    assert {check: f.verdict for check, f in findings.items() if f.verdict != "ok"} == {"library": "warn"}
    assert "6 members take about" in findings["speed"].detail
    folder = graphs.write_fuxi(tmp_path / "w", weather.GRID.shape, drift=10)
    *_, skill = examine(small(weights=folder), T0)
    assert (skill.verdict, "Do not publish" in skill.detail) == ("FAIL", True)


def test_the_doctor_gives_each_failure_a_remedy_and_skips_what_depends_on_it(small, cli, server):
    server.faults = [Fault("", 503)]
    with exported(small(*server.assignments, source="ecmwf")):
        lines = cli("doctor", status=1).splitlines()
    assert any(
        line.startswith("FAIL  analyses") and "HTTP 503" in line and "Check --source" in line
        for line in lines
    )
    assert "skip  skill: it needs the speed check to pass" in lines


def test_the_deployment_files_pass_their_linters(tmp_path):
    assert Station(load_settings(ROOT / "deployments/tcops.toml", state=tmp_path)).source.name == "ecmwf"
    for tool in ("docker-compose", "systemd-analyze"):
        need(shutil.which(tool), f"{tool} is not on PATH")
    unit = (ROOT / "deployments/tcops.service").read_text().replace("/opt/tcops/.venv/bin", str(BIN))
    (tmp_path / "tcops.service").write_text(unit)
    for command in (
        [BIN / "hadolint", ROOT / "Dockerfile"],
        ["docker-compose", "--file", ROOT / "deployments/compose.yaml", "config", "--quiet"],
        ["systemd-analyze", "verify", tmp_path / "tcops.service"],
    ):
        done = subprocess.run(
            command, capture_output=True, text=True, env=os.environ | {"POSTGRES_PASSWORD": "x"}
        )
        assert (done.returncode, done.stdout + done.stderr) == (0, "")
