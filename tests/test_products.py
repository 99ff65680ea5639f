import io
import json
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from support import tracks as made
from support.tracks import INIT

from tcops import api
from tcops.errors import InputError, UsageError
from tcops.products import contours
from tcops.products.picture import Picture
from tcops.products.places import assess_places
from tcops.products.strike import Paths, arrival_hours, frame_around, strike_counts
from tcops.sphere import between, distance_km
from tcops.tracks.anchor import anchor, early_aid
from tcops.tracks.forecasts import forecasts


def strike(tracks, folder, **options):
    api.strike(tracks, folder / "strike.nc", **options)
    return xr.load_dataset(folder / "strike.nc").strike_probability


def picture(tracks, hours=120):
    return Picture.of(next(forecasts(tracks)), hours, "")


@given(
    st.floats(-80, 80),
    st.sampled_from([-179.5, -0.5, 60.0, 179.9]),
    st.integers(0, 99),
    st.sampled_from([30, 120, 400]),
)
def test_strikes_agree_with_a_brute_force_search(lat, lon, seed, radius):
    path = made.random_paths(np.random.default_rng(seed), 1, lat, lon, steps=4, step_km=150)[0]
    paths = Paths.of([1] * 4, [0, 6, 12, 18], *path.T)
    frame = frame_around([paths], radius, 0.5)
    struck = strike_counts(paths, frame, [radius], [15])[0, 0]
    dense = np.hstack(
        [between(*path[k], *path[k + 1], np.linspace(0, end, 150)) for k, end in enumerate((1, 1, 0.5))]
    )
    nearest = distance_km(frame.lat[:, None, None], frame.lon[:, None], *dense).min(axis=-1)
    clear = np.abs(nearest - radius) > 0.2
    assert (struck == (nearest <= radius))[clear].all()
    assert not struck[0].any() or frame.lat[0] == -90
    assert not struck[:, [0, -1]].any() or len(frame.lon) == 720


def test_the_denominator_is_n_and_the_control_is_not_counted(tmp_path):
    line = [(20, -60), (20, -64)]
    tracks = made.table({0: [(22, -60), (22, -64)], 1: line, 2: line + line[::-1], 3: line[:1]})
    assert strike(tracks, tmp_path).sel(lat=20, lon=[-60, -62]).values.ravel() == pytest.approx([1, 2 / 3])
    stated = strike(tracks.assign(members=10), tmp_path)
    assert (stated.max().item(), stated.members_tracked.item()) == (pytest.approx(0.3), 3)
    assert not stated.where(stated.lat > 21.3, 0).any()
    with pytest.raises(InputError, match="members column says 2"):
        strike(tracks.assign(members=2), tmp_path)
    with pytest.raises(InputError, match="control alone gives no probabilities"):
        strike(tracks[tracks.member == 0], tmp_path)


def test_the_command_writes_a_map_a_storm_and_never_pools_runs(cli, tmp_path):
    crossing = made.table({1: [(-15, 178), (-15, -176)]}, storm="SH052021")
    both = pd.concat([crossing, made.table({1: [(15, 140), (16, 139)]}, storm="WP012021")])
    api.write_tracks(both, tmp_path / "t.csv")
    cli(
        "strike",
        tmp_path / "t.csv",
        "--radius-km",
        60,
        "--hours",
        4,
        "--grid-deg",
        0.1,
        "--out",
        tmp_path / "s.nc",
    )
    maps = xr.load_dataset(tmp_path / "s.nc").strike_probability
    assert maps.storm.values.tolist() == ["SH052021", "WP012021"]
    assert np.diff(maps.lon) == pytest.approx(0.1)
    assert maps.lon.values * 10 == pytest.approx(np.round(maps.lon.values * 10))
    assert maps.sel(storm="SH052021", lat=-15, lon=[178, 180, 182.4, 182.7]).values.tolist() == [1, 1, 1, 0]
    api.write_tracks(
        pd.concat([crossing, crossing.assign(init=INIT + timedelta(hours=12))]), tmp_path / "t.csv"
    )
    assert "2 ensembles for SH052021" in cli(
        "strike", tmp_path / "t.csv", "--out", tmp_path / "s.nc", status=2
    )
    cli("strike", tmp_path / "t.csv", "--init", "2026-09-01T12", "--out", tmp_path / "s.nc")
    assert "one of the inputs" in cli("strike", tmp_path / "t.csv", "--out", tmp_path / "t.csv", status=2)


def test_too_large_a_map_is_refused(tmp_path):
    with pytest.raises(UsageError, match="over the limit"):
        strike(made.ensemble(np.random.default_rng(0), 5), tmp_path, grid_deg=0.001)


def test_a_member_counts_once_for_all_storms_together_at_the_earlier_time():
    late = Paths.of([1, 1, 1], [0, 6, 12], [0, 0, 0], [20, 15, 10])
    early = Paths.of([1, 1, 2, 2], [0, 6, 0, 6], [0, 3, 5, 5], [10, 10, 0, 1])
    frame = frame_around([late, early], 120, 1.0)
    counts = strike_counts(Paths.joined([late, early]), frame, [120], [0, 12])[0]
    assert counts[:, list(frame.lat).index(0), list(frame.lon).index(10)].tolist() == [1, 1]
    assert not counts[1, list(frame.lat).index(0), list(frame.lon).index(5)]


def test_arrival_times_are_quantiles_among_the_members_that_strike():
    """Member m needs 10·m hours for the first 5° along the equator."""
    tracks = made.table({m: [(0, k * 3 / m) for k in range(21)] for m in range(1, 11)})
    paths = picture(tracks).paths
    frame = frame_around([paths], 120, 1.0)
    earliest, median = arrival_hours(paths, frame, 120, (0.1, 0.5))[
        :, list(frame.lat).index(0), list(frame.lon).index(6)
    ]
    assert (earliest, median) == (10, 50)


def test_places_get_probability_closest_approach_and_its_time():
    tracks = made.table(
        {m: [(lat, 178), (lat, -178), (lat, -174)] for m, lat in enumerate((0.2, 0.5, 1.0, 2.0), 1)},
        members=5,
    )
    places = pd.DataFrame({"name": ["far", "near"], "lat": [0.0, 0.0], "lon": [170.0, -179.0]})
    near, far = assess_places(places, picture(tracks).paths, 5, INIT).itertuples()
    assert (near.probability_120km, near.probability_60km, near.probability_30km) == (0.6, 0.4, 0.2)
    assert (near.closest_km, near.closest_time) == (
        pytest.approx(0.75 * 111.2, abs=0.2),
        INIT + timedelta(hours=4.5),
    )
    assert (far.probability_120km, far.closest_lead_h) == (0, 0)


def test_landfall_is_a_passage_from_sea_to_land_also_at_the_date_line():
    florida = made.table(
        {1: [(27, -78), (27, -82)], 2: [(24, -84), (25, -86)], 3: [(28, -81.5), (29, -82)]}, members=4
    )
    shown = picture(florida, 6)
    [landfall] = shown.landfalls.itertuples()
    assert (landfall.member, landfall.lon, landfall.lead_h) == (
        1,
        pytest.approx(-80.15, abs=0.15),
        pytest.approx(3.25, abs=0.25),
    )
    assert shown.summary.landfall_probability.tolist() == [0, 0.25]
    fiji = picture(made.table({1: [(-16.6, -178.5), (-16.6, 179)], 2: [(-19.9, -178.5), (-19.9, 179)]}), 6)
    assert fiji.landfalls.member.tolist() == [1]


def test_mean_circles_and_survivors_by_lead():
    tracks = made.table(
        {m: [(0, 176), (0, 176 if m % 2 else -178)] + [(0, 180)] * (m < 4) for m in range(1, 11)}
    )
    summary = picture(tracks, 18).summary
    assert summary.surviving.tolist() == [10, 10, 3, 0]
    assert summary.lon.tolist() == pytest.approx([176, 179, np.nan, np.nan], nan_ok=True)
    assert summary.circle_67_km[1] == pytest.approx(333.6, abs=0.1)


def test_contours_are_valid_cut_at_the_date_line_and_match_the_grid():
    maps = picture(made.ensemble(np.random.default_rng(0), 50, lat=-15, lon=-172)).strike
    features = json.loads(contours.to_geojson(maps, {}))["features"]
    shapes = {tuple(f["properties"].values()): shapely.geometry.shape(f["geometry"]) for f in features}
    assert all(
        shape.is_valid and shape.bounds[0] >= -180 and shape.bounds[2] <= 180 for shape in shapes.values()
    )
    lon, lat = np.meshgrid((maps.frame.lon + 180) % 360 - 180, maps.frame.lat)
    inside, probability = shapely.intersects_xy(shapes[120, 120, 0.3], lon, lat), maps.probability[0, -1]
    assert inside[probability > 0.31].all()
    assert not inside[probability < 0.29].any()


def test_anchoring_fades_out_and_a_late_member_takes_the_mean_shift():
    tracks = made.table(
        {1: [(0, 179 + k) for k in range(6)], 2: [(0.4, 179 + k) for k in range(6)], 3: [None, (1, 180)]},
        step=12,
    )
    anchored = anchor(tracks, made.observed(made.fixes([(1, 179)])), 48)
    assert set(anchored.system) == {"X-anchored"}
    expected = [1, 0.75, 0.5, 0.25, 0, 0, 1, 0.85, 0.7, 0.55, 0.4, 0.4, 1.6]
    assert anchored.lat.tolist() == pytest.approx(expected, abs=1e-3)
    assert anchored.lon.tolist() == pytest.approx(tracks.lon.tolist(), abs=1e-3)
    pd.testing.assert_frame_equal(anchor(anchored, made.observed(made.fixes([(2, 179)])), 48), anchored)
    assert set(anchor(tracks, made.observed(made.fixes([(40, 0)])), 48).system) == {"X"}


def test_the_early_aid_is_timed_from_the_newer_fix():
    early = early_aid(made.table({1: [(0, k) for k in range(4)]}), INIT + timedelta(hours=6), 0.8, 1, 48)
    assert (set(early.system), set(early.init)) == ({"X-early"}, {INIT + timedelta(hours=6)})
    np.testing.assert_allclose(
        early[["lead_h", "lat", "lon"]], [[0, 0.8, 1], [6, 0.7, 2], [12, 0.6, 3]], atol=1e-3
    )


def test_the_command_anchors_real_ensembles(data, cli, tmp_path):
    runs, best = data / "forecasts/ecmwf/yasa", data / "best-tracks/atcf/bsh052021.dat"
    cli("convert", runs, "--system", "ECMWF", "--anchor", best, "--out", tmp_path / "a.parquet")
    cases = api.verify(api.read_tracks(runs, tmp_path / "a.parquet"), best).scores.cases
    energy = cases.groupby(["system", "lead_h"]).energy_distance_km.mean()
    assert energy["ECMWF-anchored", 0] == pytest.approx(0, abs=0.05)
    assert energy["ECMWF", 0] > 10
    assert energy["ECMWF-anchored", 48] == pytest.approx(energy["ECMWF", 48])


@pytest.mark.parametrize("kind", ["strike", "tracks"])
def test_maps_frame_a_real_storm_on_the_date_line(data, kind):
    yasa = api.read_tracks(data / "forecasts/ecmwf/yasa", systems=["ECMWF"], init="2020-12-16T00")
    figure = api.plot(yasa.assign(storm=r"$\oops{$"), kind)
    figure.savefig(io.BytesIO(), format="png")
    west, east = figure.axes[0].get_xlim()
    assert west < 174 < 181 < east < west + 60
    assert any("Not an official warning" in text.get_text() for text in figure.texts)
