import os
import shutil
import subprocess
import sys
import tempfile

import pytest
from hypothesis import settings as hypothesis_settings

import tcops  # noqa: F401  (switches telemetry off before any library is imported)

for name in list(os.environ):
    if name.startswith(("TCOPS_", "AWS_", "HF_ENDPOINT", "PREFECT_API")):
        del os.environ[name]
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="tcops-test-key",
    AWS_SECRET_ACCESS_KEY="tcops-test-secret-1234",
    AWS_DEFAULT_REGION="us-east-1",
    PREFECT_HOME=tempfile.mkdtemp(prefix="tcops-prefect-"),
    NO_PROXY="127.0.0.1",
    no_proxy="127.0.0.1",
)
hypothesis_settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
hypothesis_settings.load_profile("quick")

from support import graphs, services, weather  # noqa: E402
from support.needs import SHARED, need  # noqa: E402
from support.servers import PrefectServer, Seaweed  # noqa: E402

from tcops.settings import load_settings  # noqa: E402


def pytest_sessionfinish():
    shutil.rmtree(os.environ["PREFECT_HOME"], ignore_errors=True)


@pytest.fixture(scope="session")
def data():
    need(SHARED.is_dir(), f"{SHARED} is missing")
    return SHARED


@pytest.fixture(scope="session")
def prefect(tmp_path_factory):
    with PrefectServer(tmp_path_factory.mktemp("prefect")) as server:
        yield server


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory):
    need(shutil.which("weed"), "SeaweedFS's weed is not on PATH")
    with Seaweed(tmp_path_factory.mktemp("seaweed")) as server:
        yield server


@pytest.fixture
def bucket(seaweed, monkeypatch, request):
    monkeypatch.setenv("AWS_ENDPOINT_URL", seaweed.url)
    return seaweed.new_prefix()


@pytest.fixture(scope="session")
def browser():
    need(shutil.which("chromium"), "chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    # Nothing but loopback can be resolved, so no page can reach out.
    quiet = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)


@pytest.fixture(scope="session")
def cli():
    def run(*arguments, status=0, env=None, timeout=300):
        command = [sys.executable, "-m", "tcops", *map(str, arguments)]
        done = subprocess.run(
            command, capture_output=True, text=True, env=os.environ | (env or {}), timeout=timeout
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done.stdout + done.stderr

    return run


@pytest.fixture(scope="session")
def flow_cli(cli, prefect):
    return lambda *arguments, **options: cli(*arguments, env={"PREFECT_API_URL": prefect.api}, **options)


@pytest.fixture(scope="session")
def weights(tmp_path_factory):
    return graphs.write_fuxi(tmp_path_factory.mktemp("weights"), weather.GRID.shape)


@pytest.fixture(scope="session")
def era5_files(tmp_path_factory):
    """Eight days of analyses as CDS downloads, and advisories for them."""
    folder = tmp_path_factory.mktemp("era5")
    weather.write_cds(folder / "fields", weather.cycles(-8, 8))
    (folder / "storms.tcvitals").write_text(weather.tcvitals(weather.cycles(-8, 8)))
    return folder


@pytest.fixture
def small(tmp_path, weights, era5_files):
    """Settings for a quick FuXi-shaped cycle: five library entries, six members, 48 h."""

    def make(*assignments, **options):
        defaults = {
            "weights": weights,
            "source": str(era5_files / "fields"),
            "storms": era5_files / "storms.tcvitals",
            "store": str(tmp_path / "store"),
            "state": tmp_path / "state",
            "members": 6,
            "device": "cpu",
        }
        quick = ["library.window_days=2", "library.min_entries=3", "forecast.hours=48"]
        return load_settings(None, [*quick, *assignments], **(defaults | options))

    return make


@pytest.fixture
def server():
    with services.Services() as running:
        yield running


@pytest.fixture(scope="session")
def feb2026(data, flow_cli, tmp_path_factory):
    """The store after the real case's 50-member cycle."""
    folder, case = tmp_path_factory.mktemp("feb2026"), data / "feb2026"
    (folder / "places.csv").write_text(
        'name,lat,lon\nToamasina,-18.15,49.4\n"<img src=x onerror=alert(1)>",-20,57.5\n=1+1,-22,114\n'
    )
    flow_cli(
        *("run", "--cycle", "2026-02-08T00", "--model", "barotropic", "--source", case / "fields"),
        *("--storms", case / "storms.tcvitals", "--store", folder / "out", "--state", folder / "state"),
        *("--set", f"products.places={folder / 'places.csv'}"),
    )
    return folder / "out"


@pytest.fixture(scope="session")
def demo(flow_cli, tmp_path_factory):
    store = tmp_path_factory.mktemp("demo") / "store"
    assert flow_cli("demo", "--store", store).count((store / "index.html").as_uri()) == 1
    return store
