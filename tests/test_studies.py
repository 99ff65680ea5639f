from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from support import tracks as made
from support.linear import Linear
from support.weather import GRID, T0, H

from tcops import api
from tcops.advisories.read import read_fixes
from tcops.cycle.forecast import Cycle
from tcops.cycle.station import Station
from tcops.model.barotropic import Barotropic
from tcops.products.smooth import dress
from tcops.settings import exported
from tcops.sphere import arc_km
from tcops.studies import correlation, growth, lag, samplers, spectra
from tcops.studies.perturbed import height_or_streamfunction
from tcops.studies.selection import select_cases
from tcops.studies.study import Study
from tcops.tracks.forecasts import forecasts


@pytest.fixture
def linear(small, tmp_path, monkeypatch):
    package = tmp_path / "site/own_model-1.dist-info"
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Name: own-model\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[tcops.models]\nlinear = support.linear:Linear\n")
    monkeypatch.syspath_prepend(package.parent)
    return lambda: Study(small(model="linear"), [T0, T0 + 12 * H, T0 + 999 * 12 * H], tmp_path / "out")


def test_growth_of_a_plugged_in_linear_model_is_its_known_rate_and_the_study_resumes(
    linear, tmp_path, monkeypatch
):
    growth.run(linear(), [12, 36])
    table = pd.read_csv(tmp_path / "out/growth.csv")
    assert (len(table), set(table.cycles)) == (2 * 2 * 5 * 3, {2})
    np.testing.assert_allclose(table.growth, 1.1 ** (2 * table.lead_h / 6), rtol=1e-4)
    assert (tmp_path / "out/growth.png").stat().st_size > 10_000
    monkeypatch.setattr(Linear, "forecast", None)
    growth.run(linear(), [12, 36])
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out/growth.csv"), table)


def test_a_known_spectrum_is_found(linear, tmp_path):
    lon = np.radians(GRID.lon) + np.zeros((91, 1))
    spectrum = spectra.zonal_spectrum(np.stack([3 + 2 * np.cos(5 * lon), 4 * np.sin(12 * lon)]), GRID)
    assert spectrum[[0, 5, 12]] == pytest.approx([4.5, 1, 4])
    assert spectrum.sum() == pytest.approx(9.5)
    spectra.run(linear())
    noise = pd.read_csv(tmp_path / "out/spectra.csv").query("kind == 'gaussian' and 0 < wavenumber < 90")
    by_lead = noise.groupby("lead_h").energy_m2_s2
    assert (by_lead.std() / by_lead.mean()).max() < 0.15
    assert by_lead.mean()[48] / by_lead.mean()[0] == pytest.approx(1.1**16, rel=1e-3)


def test_the_streamfunction_of_solid_rotation():
    lat = np.radians(Barotropic.grid.lat)[:, None] + np.zeros(360)
    streamfunction = height_or_streamfunction(Barotropic)[1](np.stack([10 * np.cos(lat), 0 * lat]))
    assert streamfunction == pytest.approx(-63.71 * np.sin(lat), abs=1e-3)


def test_a_known_covariance_is_found():
    shared, own = np.random.default_rng(0).normal(size=(2, 5000, 1, 1, 1))
    loading = np.array([[1, 0.6], [0, -0.8]])
    members = 5000 + 3 * (loading * shared + np.sqrt(1 - loading**2) * own)
    found = correlation.point_correlation(members, (0, 0))[0]
    assert found == pytest.approx(loading, abs=0.03)
    assert correlation.pattern_correlation(found, -loading, np.ones((2, 2))) == pytest.approx(-1, abs=0.01)


def test_two_ensembles_with_the_librarys_covariance_have_one_pattern_and_noise_has_another(
    small, cli, tmp_path
):
    with exported(small("forecast.hours=24", members=10)):
        for against, agrees in (("paired", True), ("gaussian", False)):
            cli("study", "correlation", "--start", T0, "--end", T0, "--against", against, "--out", tmp_path)
            pattern = pd.read_csv(tmp_path / "correlation.csv").pattern_correlation
            assert (pattern > 0.999).all() if agrees else (pattern.abs() < 0.3).all()


def test_the_lag_whose_ratio_is_nearest_one_is_recommended():
    rows = [
        (lag_h, lead, 5, 100, 3 * lag_h, abs(lag_h - 48), lag_h / 36)
        for lag_h in (12, 36, 48)
        for lead in (0, 24, 48)
    ]
    columns = ["lag_h", "lead_h", "cases", "error_km", "spread_km", "energy_distance_km", "spread_skill_rms"]
    means = lag.over_leads(pd.DataFrame(rows, columns=columns))
    assert lag.recommend(means).startswith("Use library.lag_hours=36: its RMS spread-skill ratio, 1.00")
    assert "multiply ensemble.scale by about 3.00" in lag.recommend(means[:1])


def test_the_lag_and_sampler_studies_score_the_tracks_of_an_ordinary_run(small, cli, tmp_path):
    with exported(small("forecast.hours=24", "verification.enabled=false")):
        period = "--start", T0, "--end", T0, "--out", tmp_path
        assert "Use library.lag_hours=" in cli("study", "lag", *period, "--lag", 24, "--lag", 36)
        cli("study", "samplers", *period, "--size", 4, "--size", 6)
    by_lag, by_sampler = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("lag", "samplers"))
    assert by_sampler.groupby("sampler")["size"].unique().map(list).tolist() == [[4, 6]] * 4
    Cycle(Station(small("forecast.hours=24")), T0).run()
    tracks = api.open_store(small().store).cycle().tracks(raw=True)
    expected = api.verify(tracks, small().storms).summaries["by_lead"].energy_distance_km.tolist()
    assert by_lag[by_lag.lag_h == 36].energy_distance_km.tolist() == pytest.approx(expected)
    assert by_sampler[by_sampler.system == "exact-6"].energy_distance_km.tolist() == pytest.approx(expected)


def test_dressing_keeps_the_mean_the_spread_and_each_lifetime():
    tracks = made.ensemble(np.random.default_rng(0), 50, lon=-175)
    ensemble = next(forecasts(tracks[(tracks.member > 10) | (tracks.lead_h <= 60)])).ensemble
    paths, size = dress(ensemble)
    last = paths.points[paths.lead_h == 120]
    assert len(last) / size == 0.8
    assert arc_km(last.mean(axis=0) / np.linalg.norm(last.mean(axis=0)), ensemble.mean[-1]) < 3
    assert np.sqrt((arc_km(last, ensemble.mean[-1]) ** 2).mean()) == pytest.approx(
        ensemble.spread_km[-1], rel=0.03
    )


def test_smooth_maps_lie_nearer_the_large_ensembles_than_counted_ones():
    rng = np.random.default_rng(0)
    large = pd.concat(
        [made.ensemble(rng, 1000, storm=f"AL0{k}2026").query("member > 0") for k in range(1, 4)]
    )
    distances = samplers.map_distances(large, {"random": large[large.member <= 50].assign(members=50)}, 120)
    counted, smooth = distances.distance_120km
    assert counted == 1
    assert smooth < 0.85


def test_the_papers_cases_are_picked_from_ibtracs_and_count_as_hindsight(data, cli, tmp_path):
    ibtracs = data / "best-tracks/ibtracs/IBTrACS.2021-2024sep.v04r01.nc"
    assert "42 storms and 119 cases" in cli(
        "study", "cases", "--best-track", ibtracs, "--out", tmp_path / "c.csv"
    )
    cases = read_fixes(tmp_path / "c.csv")
    assert set(cases.quality) <= {"best track", "provisional best track"}
    assert {"IDA", "IN-FA", "IAN"} <= set(cases.name)
    assert "SAM" not in set(cases.name)
    assert set(cases.groupby("storm").time.diff().dropna() % (48 * H)) == {pd.Timedelta(0)}
    assert select_cases(read_fixes(ibtracs), datetime(2021, 1, 1), datetime(2021, 6, 30), 34).empty
