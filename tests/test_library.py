import shutil
from itertools import islice

import numpy as np
import pytest
from support import graphs, weather
from support.weather import T0, H

from tcops.analysis import Analysis
from tcops.cycle.forecast import feed_library
from tcops.cycle.station import Station
from tcops.fields import TP, Field
from tcops.library.entries import tropical_energy
from tcops.library.stored import Stored
from tcops.model.fuxi import time_embedding
from tcops.sampler import Members


def update(settings, cycle):
    library = Station(settings).library(cycle)
    return library.update(library.analyses.read(cycle)), library


def unpacked(entry):
    return entry.values * np.array(entry.facts["scales"])[:, None]


def test_an_entry_is_the_36_h_forecast_minus_the_analysis_in_both_slots(small):
    selection, _ = update(small(), T0)
    assert [entry.time for entry in selection.entries] == weather.cycles(-4, 0)
    state = weather.fuxi_state(T0 - 36 * H)
    for k in range(6):
        state = graphs.reference_step(state, time_embedding(T0 + (6 * k - 36) * H))
    expected, entry = (state - weather.fuxi_state(T0)).reshape(140, -1), selection.entries[-1]
    assert (np.abs(unpacked(entry) - expected).max(axis=1) < 2e-3 * expected.std(axis=1)).all()
    assert entry.values.nbytes == state.nbytes // 2
    assert isinstance(entry.values.base, np.memmap)
    tropics = np.abs(weather.GRID.lat) <= 30
    winds = expected.reshape(2, 70, 91, 180)[1, [*range(29, 37), *range(42, 50)]][:, tropics]
    energy = np.average((winds**2).mean(axis=(0, 2)), weights=np.cos(np.radians(weather.GRID.lat[tropics])))
    assert tropical_energy([entry]) == pytest.approx(energy, rel=1e-3)


def test_a_warm_library_costs_no_steps_equals_a_cold_one_and_is_pruned(small, tmp_path):
    for cycle in weather.cycles(0, 4):
        feed_library(Station(small()), cycle)
    warm, library = update(small(), T0 + 60 * H)
    cold, _ = update(small(state=tmp_path / "cold"), T0 + 60 * H)
    assert (warm.model_steps, cold.model_steps) == (0, 6 * 7)
    for a, b in zip(warm.entries, cold.entries, strict=True):
        np.testing.assert_array_equal(unpacked(a), unpacked(b))
    assert library.entries.times() == weather.cycles(1, 5)
    assert library.pending.times() == weather.cycles(6, 7)


def test_a_run_for_a_past_cycle_sees_no_later_entry_and_spares_them(small):
    update(small(), T0 + 84 * H)
    selection, _ = update(small(), T0)
    assert max(entry.time for entry in selection.entries) == T0
    assert update(small(), T0 + 84 * H)[0].model_steps == 0


def test_missing_bad_and_outsized_analyses_are_left_out_and_reported(small, tmp_path):
    folder = weather.write_cds(
        tmp_path / "fields", [time for time in weather.cycles(-9, 0) if time != T0 - 108 * H]
    )
    levels, surface, _ = weather.cds(T0 - 12 * H)
    levels.assign(t=levels.t + 40).to_netcdf(folder / "2026090912-pl.nc")
    _, surface, _ = weather.cds(T0 - 24 * H)
    surface.where(surface.latitude != 0).to_netcdf(folder / "2026090900-sfc.nc")
    selection, _ = update(small("library.window_days=3", source=str(folder)), T0)
    assert [entry.time for entry in selection.entries] == [T0 - hours * H for hours in (60, 48, 36, 0)]
    reasons = [selection.left_out[T0 - hours * H] for hours in (72, 24, 12)]
    assert "lacks any field" in reasons[0]
    assert "not finite" in reasons[1]
    assert "times the usual size" in reasons[2]


def test_damaged_entries_and_replaced_analyses_are_made_again_and_rotated_ones_kept(
    small, era5_files, tmp_path
):
    folder = shutil.copytree(era5_files / "fields", tmp_path / "fields")
    settings = small(source=str(folder))
    first, library = update(settings, T0)
    before = [unpacked(entry) for entry in first.entries]
    with (library.folder / "entries" / "2026-09-09T00.npy").open("r+b") as file:
        file.seek(100_000)
        file.write(b"damage")
    levels, *_ = weather.cds(T0)
    levels.assign(u=levels.u + 0.1).to_netcdf(folder / "2026091000-pl.nc")
    for path in folder.glob("2026090612-*"):
        path.unlink()
    second, _ = update(settings, T0)
    assert [np.array_equal(unpacked(e), old) for e, old in zip(second.entries, before, strict=True)] == [
        True
    ] * 4 + [False]


def test_a_library_belongs_to_its_weights_source_and_lag(small, era5_files, tmp_path):
    other = graphs.write_fuxi(tmp_path / "w", weather.GRID.shape)
    (other / "short").write_bytes(bytes(4) + (other / "short").read_bytes()[4:])
    (tmp_path / "link").symlink_to(era5_files / "fields")
    variants = [
        small(),
        small(weights=other),
        small("library.lag_hours=24"),
        small(source=str(era5_files / "fields/*.nc")),
    ]
    folders = [Station(settings).library(T0).folder for settings in variants]
    assert len(set(folders)) == 4
    assert Station(small(source=str(tmp_path / "link"))).library(T0).folder == folders[0]


K, FIELDS = 5, (Field("u", 500), Field("t", 500))


def members(sampler, seed=0, cycle=T0, fields=FIELDS, base=0.0, scale=1.0):
    rng = np.random.default_rng(1)
    packed = rng.integers(-30000, 32000, (K, 2, 6), np.int16)
    library = packed * 1e-3
    facts = [{"scales": [1e-3] * 2, "means": e.mean(axis=1), "squares": (e**2).mean(axis=1)} for e in library]
    entries = [Stored(T0, values, fact, None) for values, fact in zip(packed, facts, strict=True)]
    analysis = Analysis(cycle, np.full((1, 2, 2, 3), base, np.float32), "", False)
    return Members(analysis, fields, entries, sampler=sampler, seed=seed, scale=scale), library.reshape(K, -1)


def draw(sampler, count, **options):
    source, library = members(sampler, **options)
    return source.states(range(1, count + 1)).reshape(count, -1), library


@pytest.mark.parametrize(("sampler", "count"), [("paired", 2 * K), ("exact", 2 * K), ("exact", 6 * K)])
def test_paired_and_exact_blocks_have_exactly_the_librarys_covariance(sampler, count):
    states, library = draw(sampler, count, scale=0.5)
    for block in states.reshape(-1, 2 * K, 12):
        assert block.mean(axis=0) == pytest.approx(0, abs=1e-5)
        assert block.T @ block / (2 * K) == pytest.approx(0.25 * library.T @ library / K, abs=1e-3)


def test_paired_members_are_the_entries_themselves():
    states, library = draw("paired", 2 * K)
    assert states[::2] == pytest.approx(library[::-1], abs=1e-5)


def test_random_members_have_it_on_average():
    states, library = draw("random", 4000)
    covariance = library.T @ library / K
    assert np.abs(states.mean(axis=0)).max() < 4 * np.sqrt(covariance.max() / 4000)
    assert np.abs(np.cov(states.T) - covariance).max() < 0.1 * covariance.max()


def test_gaussian_members_are_white_with_the_librarys_mean_and_deviation():
    states, library = draw("gaussian", 4000)
    by_channel = (x.reshape(-1, 2, 6).swapaxes(0, 1).reshape(2, -1) for x in (states, library))
    noise, evolved = by_channel
    assert noise.mean(axis=1) == pytest.approx(evolved.mean(axis=1), abs=0.5)
    assert noise.std(axis=1) == pytest.approx(evolved.std(axis=1), rel=0.02)
    assert np.abs(np.corrcoef(states.T) - np.eye(12)).max() < 0.07


@pytest.mark.parametrize("sampler", ["exact", "random", "gaussian", "paired"])
def test_a_member_is_the_same_however_many_there_are_and_however_they_are_split(sampler):
    most = 2 * K if sampler == "paired" else 200
    everything, _ = draw(sampler, most)
    np.testing.assert_array_equal(draw(sampler, 7)[0], everything[:7])
    for member in islice(range(most, 0, -3), 5):
        np.testing.assert_array_equal(members(sampler)[0].states([member]).ravel(), everything[member - 1])
    for change in ({"seed": 1}, {"cycle": T0 + 12 * H}):
        assert np.array_equal(draw(sampler, most, **change)[0], everything) == (sampler == "paired")
    assert not members(sampler)[0].states([0]).any()


@pytest.mark.parametrize(("base", "highest"), [(3, None), (95, 100), (104, 104)])
def test_humidity_and_rain_stay_physical(base, highest):
    states = members("exact", fields=(Field("r", 500), TP), base=base)[0].states(range(11))
    assert states.min() == 0 if base == 3 else states[:, :, 0].max() == highest
