import re
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import ttest_rel
from support import tracks as made
from support.tracks import INIT

from tcops import api
from tcops.scores.cases import score
from tcops.scores.energy import energy_distances_km
from tcops.scores.inference import interval, paired_t_test
from tcops.scores.report import Verification
from tcops.sphere import KM_PER_DEGREE, arc_km, displace, distance_km, unit_vectors
from tcops.tracks.forecasts import forecasts
from tcops.tracks.table import make_tracks

WESTWARD = [(0, -50 - k) for k in range(9)]


def cases_of(tracks, *truth, system="X", **options):
    cases = score(make_tracks(tracks), made.observed(*truth), **options).cases
    return cases[cases.system == system].set_index("lead_h")


def test_scores_of_a_case_worked_by_hand():
    tracks = made.table({0: WESTWARD[:2], 1: [(0, -50), (2, -53)], 2: [(0, -50), (0, -53)]})
    case = cases_of(tracks, made.fixes(WESTWARD)).loc[6]
    expected = np.array([np.hypot(2, 1), 2, 1, np.sqrt(2), np.hypot(2, 2) + 2 - 2]) * KM_PER_DEGREE
    assert case[
        ["error_km", "along_km", "cross_km", "spread_km", "energy_distance_km"]
    ].tolist() == pytest.approx(expected, rel=1e-3)
    assert case.members == 2
    control = cases_of(tracks, made.fixes(WESTWARD), system="X-control").loc[6]
    assert (control.error_km, control.brier_120km, control.members) == (0, 0, 1)


def test_the_mean_across_the_date_line_and_right_means_right_in_the_south():
    tracks = made.table({1: [(-15, 179), (-17, -178)], 2: [(-15, 179), (-17, 176)]})
    case = cases_of(tracks, made.fixes([(-15, 179.5), (-17, 179.5)])).loc[6]
    assert (case.error_km, case.cross_km) == pytest.approx((53.2, 53.2), abs=0.3)


def test_the_brier_score_sums_over_grid_points_from_hour_0():
    near, far = [(0, -50), (0, -51)], [(0, -50), (0, -51), (3, -52)]
    tracks = made.table({1: near, 2: far}, members=4)
    lat, lon = np.meshgrid(np.arange(-5, 5, 0.25), np.arange(-55, -45, 0.25))
    disc = (distance_km(lat, lon, 0, -50) <= 120).sum()
    cases = cases_of(tracks, made.fixes(WESTWARD))
    assert cases.brier_120km[0] == pytest.approx(disc * 0.25)
    assert cases.brier_30km[6] < cases.brier_60km[6] < cases.brier_120km[6]
    assert cases.index.tolist() == [0, 6]  # a quarter of the members is too few


@pytest.mark.parametrize(("present", "leads"), [(20, [0, 6]), (19, [0])])
def test_a_lead_needs_40_percent_of_the_members(present, leads):
    tracks = made.table({m: WESTWARD[: 1 + (m <= present)] for m in range(1, 51)})
    scores = score(tracks, made.observed(made.fixes(WESTWARD)))
    assert scores.cases.query("system == 'X'").lead_h.tolist() == leads
    assert scores.survival.surviving_share.tolist() == [1, present / 50]


def test_only_tropical_stages_verify_by_default():
    truth = made.fixes(WESTWARD[:5], status=np.array(["LO", "TD", "SS", "EX", "TS"]))
    tracks = pd.concat(
        [made.table({0: WESTWARD[:5]}), made.table({0: WESTWARD[1:5]}, init=INIT + timedelta(hours=6))]
    )
    scores = score(make_tracks(tracks), made.observed(truth))
    assert scores.cases.lead_h.tolist() == [0, 6, 18]
    assert scores.unverified.reason.tolist() == ["not tropical or subtropical at the start"]
    assert len(cases_of(tracks, truth, all_stages=True)) == 9


def test_an_id_must_be_borne_out_and_a_place_is_enough():
    truth = made.fixes(WESTWARD, "WP192021"), made.fixes([(25, 150)] * 3, "WP212021")
    tracks = pd.concat(
        [made.table({0: WESTWARD[:2]}, storm="WP212021"), made.table({0: [(40, 0)]}, "Y", "WP192021")]
    )
    scores = score(make_tracks(tracks), made.observed(*truth))
    assert scores.cases[["system", "storm", "forecast_storm"]].drop_duplicates().to_numpy().tolist() == [
        ["X", "WP192021", "WP212021"]
    ]
    assert scores.unverified.system.tolist() == ["Y"]
    assert "km away" in scores.unverified.reason.item()


def test_of_two_invests_with_one_number_only_the_one_that_became_the_storm_verifies():
    june = INIT - timedelta(days=80)
    tracks = pd.concat([made.table({0: WESTWARD[:3]}, storm="AL912026", init=init) for init in (june, INIT)])
    scores = score(make_tracks(tracks), made.observed(made.fixes(WESTWARD, "AL092026")))
    assert (set(scores.cases.storm), set(scores.cases.init), scores.unverified.init.tolist()) == (
        {"AL092026"},
        {INIT},
        [june],
    )


def test_a_basin_crosser_is_scored_once():
    truth = (
        made.fixes(WESTWARD[:5], "AL162016"),
        made.fixes(WESTWARD[3:], "EP222016", INIT + timedelta(hours=18)),
    )
    tracks = pd.concat([made.table({0: WESTWARD}, storm=storm) for storm in ("AL162016", "EP222016")])
    scores = score(make_tracks(tracks), made.observed(*truth))
    assert (scores.cases.lead_h.tolist(), set(scores.cases.storm)) == (list(range(0, 49, 6)), {"AL162016"})
    assert len(scores.unverified) == 1


def test_extrapolation_continues_the_last_12_hours():
    truth = made.fixes([(0, -48), (0, -49), *[(0, -50)] * 5], start=INIT - timedelta(hours=12))
    baseline = cases_of(made.table({0: [(0, -50)] * 5}), truth, system="extrapolation")
    assert baseline.error_km[24] == baseline.along_km[24] == pytest.approx(4 * KM_PER_DEGREE)


def test_summaries_use_common_cases_and_keep_raw_from_anchored():
    later = INIT + timedelta(hours=12)
    off = [(lat + 1, lon) for lat, lon in WESTWARD]
    parts = [made.table({0: off[:3]}, name) for name in ("A", "B", "A-anchored")] + [
        made.table({0: WESTWARD[2:5]}, "A", init=later)
    ]
    result = Verification(score(make_tracks(pd.concat(parts)), made.observed(made.fixes(WESTWARD))))
    assert [(sample.name, sample.systems) for sample in result.samples] == [
        ("raw", ["A", "B"]),
        ("anchored", ["A-anchored"]),
    ]
    assert len(result.scores.cases.query("system == 'A'")) == 6
    for name in ("by_lead", "by_basin", "by_storm", "by_month"):
        assert set(result.summaries[name].cases) == {1}
        assert result.summaries[name].error_km.tolist() == pytest.approx([KM_PER_DEGREE] * 9)


def test_energy_distance_agrees_with_scoringrules_on_a_plane_and_takes_lost_members():
    import scoringrules

    offsets = np.random.default_rng(0).normal(0, 5, (31, 2))
    observed, *members = unit_vectors(*displace(20, 180, offsets))
    planar = 2 * scoringrules.es_ensemble(offsets[0], offsets[1:], estimator="fair")
    with_gaps = np.insert(members, [3, 9], np.nan, axis=0)
    assert energy_distances_km(with_gaps[None], observed[None]) == pytest.approx(planar, rel=1e-5)


@pytest.mark.parametrize("spread_km", [1, 400, 3000])
def test_energy_distance_is_exact_on_the_sphere(spread_km):
    observed, *members = unit_vectors(
        *displace(20, 0, np.random.default_rng(0).normal(0, spread_km, (201, 2)))
    )
    exact = 2 * arc_km(np.array(members), observed).mean() - (2 * 6371 * np.arcsin(pdist(members) / 2)).mean()
    assert energy_distances_km(np.array([members]), observed[None]) == pytest.approx(exact, rel=1e-7)


def test_a_reliable_ensemble_scores_as_reliable():
    rng, tracks, truth = np.random.default_rng(0), [], []
    for k in range(400):
        storm, init = f"STORM{k}", INIT + timedelta(days=3 * k)
        real, *members = made.random_paths(rng, 51, steps=5, step_km=60)
        tracks.append(made.table(dict(enumerate(members, 1)), storm=storm, init=init))
        truth.append(made.fixes(real, storm, init))
    summaries = Verification(score(make_tracks(pd.concat(tracks)), made.observed(*truth))).summaries
    means = summaries["by_lead"].mean(numeric_only=True)
    assert (means.spread_skill_rms, means.spread_skill) == pytest.approx((1, 1.11), abs=0.05)
    assert (means.inside_67, means.inside_90) == pytest.approx((0.67, 0.9), abs=0.035)
    bins = summaries["reliability"]
    assert np.average((bins.observed - bins.forecast).abs(), weights=bins.points) < 0.01


@pytest.mark.parametrize("storms", [8, 30])
def test_intervals_cover_95_percent_though_a_storms_errors_are_alike(storms):
    rng, covered = np.random.default_rng(storms), []
    for _ in range(1500):
        storm = np.repeat(np.arange(storms), rng.integers(2, 12, storms))
        errors = 100 * rng.gamma(9, 1 / 9, storms)[storm] * rng.gamma(4, 1 / 4, len(storm))
        low, high = interval(errors, storm)
        covered.append(low <= 100 <= high)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.02)


def test_the_t_test_is_the_usual_one():
    a, b = np.random.default_rng(0).normal(size=(2, 20))
    assert paired_t_test(a - b) == pytest.approx(ttest_rel(a, b).pvalue)


@pytest.fixture(scope="module")
def decks(data):
    return api.read_tracks(data / "forecasts/atcf")


def test_official_errors_equal_nhcs_own_case_by_case(data, decks):
    ours = api.verify(decks, data / "best-tracks/atcf", systems=["OFCL"]).scores.cases.query(
        "system == 'OFCL'"
    )
    published = pd.concat(pd.read_parquet(path) for path in (data / "forecasts/nhc-errors").iterdir())
    published = (
        published[published.STMID.isin(set(decks.storm))].set_index(["STMID", "ds"]).filter(regex="hT01")
    )
    theirs = published.rename(columns=lambda name: float(name[:3])).stack().dropna()
    ours = (
        ours[ours.storm != "AL012021"].set_index(["storm", "init", "lead_h"]).error_km / 1.852
    )  # the table lacks Ana
    assert set(ours.index) == set(theirs.index)
    assert len(ours) == 63
    np.testing.assert_allclose(ours.sort_index(), theirs.sort_index(), atol=0.2)


def test_our_gefs_mean_agrees_with_the_published_one_which_is_of_members_1_to_20(decks):
    rows = []
    for forecast in forecasts(decks[(decks.system == "GEFS") & (decks.member <= 20)]):
        ensemble = forecast.ensemble
        rows += [
            (forecast.storm, forecast.init, *row)
            for row in zip(ensemble.leads, ensemble.present, *ensemble.mean_lat_lon, strict=True)
        ]
    ours = pd.DataFrame(rows, columns=["storm", "init", "lead_h", "present", "lat", "lon"])
    both = ours.merge(decks[decks.system == "AEMN"], on=["storm", "init", "lead_h"])
    apart = distance_km(both.lat_x, both.lon_x, both.lat_y, both.lon_y)
    assert np.median(apart) < 6
    assert apart[both.present == 20].max() < 15  # members and mean are each rounded to 0.1°


def test_the_command_verifies_real_ensembles_and_writes_a_self_contained_report(data, cli, tmp_path):
    ecmwf, best = data / "forecasts/ecmwf", data / "best-tracks/atcf"
    inputs = ecmwf / "yasa", *ecmwf.glob("*ELOISE*"), ecmwf / "test202204181200.bufr"
    output = cli(
        "verify",
        *inputs,
        "--best-track",
        best / "bsh052021.dat",
        "--best-track",
        best / "bwp*2021.dat",
        "--out",
        tmp_path,
    )
    cases = pd.read_csv(tmp_path / "cases.csv")
    fixed = [
        "system",
        "storm",
        "init",
        "lead_h",
        "members",
        "error_km",
        "along_km",
        "cross_km",
        "spread_km",
        "energy_distance_km",
    ]
    assert list(cases)[:10] == fixed
    ensemble = cases[cases.system == "ECMWF"]
    assert ensemble.groupby("storm").init.nunique().to_dict() == {"SH052021": 8, "WP192021": 1}
    assert 20 < ensemble[ensemble.lead_h == 48].error_km.mean() < 150
    assert re.search(r"Not verified, \d+ forecasts: unmatched", output)
    assert pd.read_csv(tmp_path / "unverified.csv").init.str.startswith("2022").all()
    assert not re.search(r'(src|href)="(?!data:)', (tmp_path / "report.html").read_text())


def test_gefs_is_compared_with_ecmwf_and_the_official_forecast(data, decks):
    result = api.verify(decks, data / "best-tracks/atcf", systems=["GEFS", "ECMWF", "OFCL"])
    day = result.summaries["by_lead"].query("lead_h == 24")
    assert (len(day), day.cases.nunique()) == (3, 1)
    differences = result.summaries["differences"].query(
        "lead_h == 24 and score == 'error_km' and system == 'GEFS'"
    )
    error = day.set_index("system").error_km
    assert differences.difference_percent.item() == pytest.approx(100 * (error.GEFS / error.ECMWF - 1))


def test_nothing_verifying_is_said_and_names_stay_text(tmp_path):
    tracks = made.table({0: WESTWARD}, "<script>alert(1)</script>")
    for truth in (made.fixes(WESTWARD), made.fixes([(50, 0)], "AL012026")):
        result = Verification(score(tracks, made.observed(truth)))
        assert b"<script>" not in result.files("t")["report.html"]
    assert "No case verifies" in result.text()
