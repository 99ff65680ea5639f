import hashlib
import os
import threading
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import onnxruntime as ort
import psutil
import pytest
from support import graphs, weather
from support.needs import need
from support.weather import T0, H

from tcops.demo.weather import Vortex, eddies
from tcops.errors import InputError, TcopsError, UsageError
from tcops.fields import MSL, Field
from tcops.grid import Grid, Snapshot
from tcops.model import runtime
from tcops.model.barotropic import Barotropic
from tcops.model.barotropic_graphs import Dynamics
from tcops.model.fuxi import CHANNELS, FuXi, time_embedding
from tcops.model.harmonics import laplacian, vorticity_from_wind
from tcops.model.load import check_model
from tcops.sphere import offset_km
from tcops.tracker.follow import Tracker
from tcops.tracker.seed import Seed

WINDS = Barotropic.fields
without_cuda = pytest.mark.skipif(runtime.choose_device("auto") == "cuda", reason="this machine has CUDA")


def last_state(model, states, hours, init=T0):
    return [step.states().copy() for step in model.forecast(states, [init] * len(states), hours)][-1]


def test_channels_are_where_the_contract_puts_them():
    places = {
        Field("z", 500): 7,
        Field("t", 850): 23,
        Field("u", 850): 36,
        Field("v", 850): 49,
        Field("r", 50): 52,
    }
    assert {field: CHANNELS.index(field) for field in places} == places
    assert [field.name for field in CHANNELS[65:]] == ["t2m", "u10", "v10", "msl", "tp"]


def test_time_embedding_matches_the_authors_values():
    a, b = [0.519656, 0.681639, 0.854376, 0.731689], [0.521988, 0, 0.852953, 1]
    c, d = [0.521988, 0.247404, 0.852953, 0.968912], [0.521988, 0.479426, 0.852953, 0.877583]
    assert time_embedding(datetime(2021, 7, 20))[0] == pytest.approx(a + b + c, abs=1e-6)
    assert time_embedding(datetime(2021, 7, 20, 6))[0] == pytest.approx(b + c + d, abs=1e-6)
    new_year = [0.841471, 0.681639, 0.540302, 0.731689, 0.002732, 0, 0.999996, 1]
    assert time_embedding(datetime(2021, 1, 1))[0, :8] == pytest.approx(new_year, abs=1e-6)


def test_fuxi_follows_its_contract_through_a_change_of_stage(tmp_path):
    folder = graphs.write_fuxi(tmp_path / "w", (7, 12), ("short", "medium"))
    expected = state = np.random.default_rng(0).normal(size=(2, 70, 7, 12)).astype(np.float32)
    for step in FuXi(folder, 132, "cpu", tmp_path).forecast(state[None], [T0], 132):
        if step.lead_h:
            temb = time_embedding(T0 + (step.lead_h - 6) * H)
            expected = graphs.reference_step(expected, temb, "short" if step.lead_h <= 120 else "medium")
        np.testing.assert_allclose(step.states()[0], expected, atol=2e-5)
        view = step.view()
        np.testing.assert_array_equal(
            view.values[0], step.states()[0, 1, [CHANNELS.index(f) for f in view.fields]]
        )
    assert step.lead_h == 132
    assert view.values.size <= 0.1 * state.size


def test_fuxi_at_full_size_holds_its_memory_flat(tmp_path):
    model = FuXi(graphs.write_fuxi(tmp_path / "w", (721, 1440)), 120, "cpu", tmp_path)
    state = np.zeros((1, *model.shape), np.float32)
    state[0, :, 68, 300, 5] = -1000
    resident = []
    for step in model.forecast(state, [T0], 36):
        view = step.view()
        resident.append(psutil.Process().memory_info().rss)
    assert view.values[0, view.fields.index(MSL), 300].argmin() == 1439
    assert max(resident[3:]) - resident[2] < state.nbytes / 2


@pytest.mark.parametrize(
    ("options", "named"), [({"extra_input": ", float[1] prob"}, "prob"), ({"channels": 78}, "78")]
)
def test_another_signature_is_refused(tmp_path, options, named):
    with pytest.raises(InputError, match=f"does not have FuXi's signature.*{named}"):
        FuXi(graphs.write_fuxi(tmp_path / "w", (7, 12), **options), 120, "cpu", tmp_path)


def test_the_weights_file_is_needed_and_is_part_of_the_fingerprint(tmp_path):
    folder = graphs.write_fuxi(tmp_path / "w", (7, 12))
    before = FuXi(folder, 120, "cpu", tmp_path).fingerprint
    (folder / "short").write_bytes((folder / "short").read_bytes()[::-1])
    assert FuXi(folder, 120, "cpu", tmp_path).fingerprint != before
    with pytest.raises(InputError, match=r"medium\.onnx is not in"):
        FuXi(folder, 126, "cpu", tmp_path)
    (folder / "short").unlink()
    with pytest.raises(InputError, match="needs its weights file 'short'"):
        FuXi(folder, 120, "cpu", tmp_path)


def test_weights_come_from_the_hub_once_and_at_one_commit(cli, tmp_path, weights, era5_files):
    asked, commit = [], "c0ffee" + "0" * 34

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            body = (weights / self.path.rpartition("/")[2]).read_bytes() if "/resolve/" in self.path else b""
            self.send_response(200 if body else 404)
            for header in {
                "X-Repo-Commit": commit,
                "ETag": hashlib.sha256(body).hexdigest(),
                "Content-Length": len(body),
            }.items():
                self.send_header(*header)
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path / "hf")}
        arguments = ["doctor", "--source", era5_files / "fields", "--storms", era5_files / "storms.tcvitals"]
        arguments += ["--device", "cpu", "--state", tmp_path / "state", "--store", tmp_path / "store"]
        assert "no commercial use" in cli(*arguments, env=env)
        files = [path for path in asked if "/resolve/" in path]
        assert len(files) > 2
        assert all(f"/resolve/{commit}/fuxi/short" in path for path in files[1:])
        asked.clear()
        assert "ok    weights" in cli(*arguments, env=env)
        assert not asked
        hub.shutdown()


@without_cuda
def test_cuda_that_cannot_run_stops_with_the_remedy(cli, tmp_path):
    output = cli(
        "run", "--device", "cuda", "--state", tmp_path / "state", "--store", tmp_path / "store", status=1
    )
    assert "cannot run on cuda" in output
    assert "--extra cuda" in output
    assert not list(tmp_path.iterdir())


@without_cuda
def test_auto_will_not_start_full_size_fuxi_on_a_cpu(small, tmp_path):
    full = graphs.write_fuxi(tmp_path / "full", (721, 1440))
    for folder in (full, None):
        with pytest.raises(UsageError, match="--device cpu"):
            check_model(small(device="auto", weights=folder))
    assert check_model(small(device="cpu", weights=full)) == check_model(small(device="auto")) == "cpu"


def test_on_webgpu_the_state_stays_on_the_device(weights, tmp_path, monkeypatch):
    need(os.environ.get("VK_ICD_FILENAMES"), "no Vulkan driver is named in VK_ICD_FILENAMES")
    try:
        device = runtime.choose_device("webgpu")
    except TcopsError as error:
        need(False, str(error))
    state, fed, run = weather.fuxi_state(T0)[None], [], runtime.Session.run
    expected = last_state(FuXi(weights, 120, "cpu", tmp_path), state, 24)
    monkeypatch.setattr(
        runtime.Session, "run", lambda self, inputs: fed.append(inputs.get("input")) or run(self, inputs)
    )
    steps = [
        (step.view().values, step) for step in FuXi(weights, 120, device, tmp_path).forecast(state, [T0], 24)
    ]
    np.testing.assert_allclose(steps[-1][1].states(), expected, rtol=1e-5, atol=1e-3)
    states = [value for value in fed if value is not None]
    assert [isinstance(value, ort.OrtValue) and value.device_name().lower() != "cpu" for value in states] == [
        False,
        True,
        True,
        True,
    ]

    winds = np.stack([Vortex(20, 130).winds(), Vortex(-15, 60).winds()])[:, None]
    on_device, on_cpu = (last_state(Barotropic(WINDS, name), winds, 6) for name in (device, "cpu"))
    np.testing.assert_allclose(on_device, on_cpu, atol=2e-3)


def rossby_haurwitz(grid, seconds):
    rate, radius, wavenumber = 7.848e-6, 6371e3, 4
    speed = (wavenumber * (3 + wavenumber) * rate - 2 * 7.292115e-5) / ((1 + wavenumber) * (2 + wavenumber))
    lat, phase = np.radians(grid.lat)[:, None], wavenumber * (np.radians(grid.lon) - speed * seconds)
    size = radius * rate * np.cos(lat) ** (wavenumber - 1)
    u = radius * rate * np.cos(lat) + size * (wavenumber * np.sin(lat) ** 2 - np.cos(lat) ** 2) * np.cos(
        phase
    )
    return np.float32([u, -size * wavenumber * np.sin(lat) * np.sin(phase)])


@pytest.mark.parametrize(
    "grid",
    [Grid.whole_globe(73, 144), Grid.whole_globe(721, 1440), Grid(89.25, -89.25, 0.75, 359.25, 120, 240)],
)
def test_a_rossby_haurwitz_wave_from_any_grid_keeps_its_shape_and_speed(grid):
    model = Barotropic(WINDS, "cpu", Dynamics(deformation_km=np.inf))
    divergent = np.float32([0 * grid.lat, 5 * np.cos(np.radians(grid.lat))])[:, :, None]
    slot = model.to_slot(Snapshot(grid, WINDS, rossby_haurwitz(grid, 0) + divergent))
    final = last_state(model, slot[None, None], 120)[0, 0]
    assert np.abs(final - rossby_haurwitz(model.grid, 120 * 3600)).max() < 0.01


def test_energy_and_enstrophy_are_conserved_without_diffusion():
    model = Barotropic(WINDS, "cpu", Dynamics(damping_h=np.inf))
    start = eddies(np.random.default_rng(0), 8, range(3, 20))
    end = last_state(model, start[None, None], 72)[0, 0]
    eigen, stretching = laplacian(85)[1:], (6371 / 2000) ** 2

    def invariants(winds):
        power = vorticity_from_wind(85, model.grid, *winds) ** 2
        power[1:] /= 2
        power = power.sum(axis=(0, 1))[1:]
        return (power / eigen * (1 + stretching / eigen)).sum(), (power * (1 + stretching / eigen) ** 2).sum()

    assert np.abs(end - start).max() > 10
    assert invariants(end) == pytest.approx(invariants(start), rel=1e-3)


def test_vortices_drift_poleward_and_westward_in_both_hemispheres():
    model = Barotropic(WINDS, "cpu")
    tracker = Tracker([Seed("N", 15, 179), Seed("S", -15, 179)], [0, 1], model.thresholds)
    states = np.stack([Vortex(lat, 179, 25, 250).winds() for lat in (15, -15)])[:, None]
    for step in model.forecast(states, [T0] * 2, 72):
        tracker.advance(step.lead_h, step.view())
    ends = tracker.positions().query("lead_h == 72")
    assert ends[["storm", "member"]].to_numpy().tolist() == [["N", 0], ["S", 1]]
    north, south = offset_km([15, -15], 179, ends.lat, ends.lon) / (72 * 3.6)
    assert -5 < north[0] < -0.5
    assert 0.5 < north[1] < 5
    assert south == pytest.approx(north * [1, -1], abs=0.01)


def test_the_layer_mean_takes_the_levels_that_there_are():
    present = [Field(name, level) for name in "uv" for level in (100, 500, 700, 850, 1000)] + [
        Field("u", 200)
    ]
    model = Barotropic(Barotropic.choose_inputs(present), "cpu")
    assert [field.level for field in model.inputs] == [500, 700, 850] * 2
    wave = rossby_haurwitz(model.grid, 0)
    only_500 = np.stack([wave, 0 * wave, 0 * wave], axis=1).reshape(6, 181, 360)
    assert model.to_slot(Snapshot(model.grid, model.inputs, only_500)) == pytest.approx(
        wave * 200 / 525, abs=1e-3
    )
    with pytest.raises(InputError, match="global grid"):
        model.to_slot(Snapshot(Grid(40, 0, 100, 180, 41, 81), model.inputs, only_500[:, :41, :81]))
