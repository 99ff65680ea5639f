import zipfile
from datetime import datetime

import eccodes
import numpy as np
import pytest
import xarray as xr
from support import weather
from support.weather import GRID, T0, H, Weather, message

from tcops.analysis import newest_cycle
from tcops.cycle.station import Station
from tcops.errors import InputError, MissingData
from tcops.fields import MSL, TP, Field
from tcops.grid import Grid
from tcops.source.gate import read_fields
from tcops.source.local import LocalSource
from tcops.units import relative_humidity


def analysis(small, source):
    return Station(small(source=str(source))).library(T0).analyses.read(T0)


def save(folder, datasets, **options):
    for index, dataset in enumerate(datasets):
        dataset.to_netcdf(folder / f"part{index}.nc", **options)
    return folder


def current_cds(folder):
    return save(folder, weather.cds(T0)) / "part*.nc"


def zip_named_nc(folder):
    levels, *surface = weather.cds(T0)
    with zipfile.ZipFile(folder / "sfc.nc", "w", zipfile.ZIP_DEFLATED) as archive:
        for kind, dataset in zip(("instant", "accum"), surface, strict=True):
            archive.writestr(f"data_stream-oper_stepType-{kind}.nc", bytes(dataset.to_netcdf()))
    return save(folder, [levels])


def legacy_cds(folder):
    for index, dataset in enumerate(weather.cds(T0)):
        old = dataset.drop_vars(["number", "expver"]).rename(valid_time="time")
        old = old.rename(pressure_level="level").sortby("level") if index == 0 else old
        final = old.time < np.datetime64(T0)
        old = xr.concat([old.where(final), old.where(~final)], "expver").assign_coords(expver=[1, 5])
        packing = {
            name: {
                "dtype": "i2",
                "_FillValue": -32767,
                "add_offset": float(v.max() + v.min()) / 2,
                "scale_factor": float(v.max() - v.min()) / 65000,
            }
            for name, v in old.data_vars.items()
            if name != "z"
        }
        old.to_netcdf(folder / f"{index}.nc", format="NETCDF3_64BIT", encoding=packing)
    return folder


def other_conventions(folder):
    levels, surface, rain = weather.cds(T0, "ztuvq")
    levels["gh"] = (levels.z / 9.80665).assign_attrs(units="gpm")
    levels["t"] = (levels.t - 273.15).assign_attrs(units="degC")
    levels = (
        levels.drop_vars("z").rename(pressure_level="plev", u="U").isel(plev=[3, 0, 12, *range(4, 12), 1, 2])
    )
    levels["plev"] = (levels.plev * 100).assign_attrs(units="Pa")
    surface["msl"] = (surface.msl / 100).assign_attrs(units="hPa")
    rain["tp"] = (rain.tp * 1000).assign_attrs(units="mm")
    turned = (
        d.assign_coords(longitude=(d.longitude + 180) % 360 - 180).sortby(["longitude", "latitude"])
        for d in (levels, surface, rain)
    )
    return save(folder, (d.rename(latitude="lat", longitude="lon").transpose("lon", ...) for d in turned))


def weatherbench_zarr(folder):
    levels, surface, _ = weather.cds(T0, "ztuvq")
    data = (
        xr.merge([levels, surface], compat="override")
        .drop_vars("expver")
        .rename(valid_time="time", pressure_level="level")
    )
    data["relative_humidity"] = xr.full_like(data.q, 0.37).drop_attrs()
    data["total_precipitation_6hr"] = (
        data.msl.dims,
        [weather.rain_mm(time) / 1000 for time in (T0 - 6 * H, T0)],
    )
    data.rename(z="geopotential", q="specific_humidity").to_zarr(folder / "wb2.zarr", zarr_format=2)
    return folder / "wb2.zarr"


def fraction_called_r(folder):
    levels, *others = weather.cds(T0, "ztuvrq")
    return save(folder, [levels.assign(r=levels.r / 100), *others])


def instants(**options):
    return [m for time in (T0 - 6 * H, T0) for m in weather.instant_messages(time, **options).values()]


def era5_grib1(folder):
    runs = [(T0 - 18 * H, range(7, 13)), (T0 - 6 * H, range(1, 7))]
    rain = [
        message("tp", 0, weather.hourly_rain_m(run + step * H), run, step, span=1, edition=1)
        for run, steps in runs
        for step in steps
    ]
    (folder / "download").write_bytes(b"".join(instants(edition=1) + rain))
    return folder / "download"


def grib2_with_running_totals(folder):
    run, total = T0 - 18 * H, 2.0 + np.zeros(GRID.shape)
    rain = [message("tp", 0, total / 1000, run, 6, span=6, west=180)]
    for step in (12, 18):
        total = total + weather.rain_mm(run + step * H)
        rain.append(message("tp", 0, total / 1000, run, step, span=step, west=180))
    (folder / "a.grib2").write_bytes(
        b"".join(instants(names=("gh", "t", "u", "v", "q"), west=180)[::-1] + rain)
    )
    (folder / "a.grib2.idx").write_text("GRIB index")
    (folder / "README").write_text("notes")
    return folder


@pytest.mark.parametrize(
    "layout",
    [
        current_cds,
        zip_named_nc,
        legacy_cds,
        other_conventions,
        weatherbench_zarr,
        fraction_called_r,
        era5_grib1,
        grib2_with_running_totals,
    ],
)
def test_every_layout_gives_the_same_state(small, tmp_path, layout):
    (tmp_path / "in").mkdir()
    result = analysis(small, layout(tmp_path / "in"))
    weather.assert_same_state(result.state, weather.fuxi_state(T0))
    assert not result.zero_rain


@pytest.mark.parametrize(
    ("t", "q", "level", "expected"),
    [(290, 0.01, 850, 70.85), (260, 0.0015, 500, 60.12), (220, 5e-5, 200, 60.65)],
)
def test_humidity_is_mixed_phase(t, q, level, expected):
    assert relative_humidity(np.float32(q), np.float32(t), level) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("part", "spoil", "error", "words"),
    [
        (
            0,
            lambda d: d.drop_sel(pressure_level=[100, 600]),
            MissingData,
            "t at 100, 600 hPa.* for 2026-09-10T00",
        ),
        (0, lambda d: d.isel(valid_time=[1]), MissingData, "for 2026-09-09T18"),
        (0, lambda d: d.assign(z=d.z / 9.8), InputError, "z at 50 hPa for 2026-09-09T18.*part0.nc.*outside"),
        (0, lambda d: d.assign(r=d.r / 100), InputError, "r at 200 hPa.*not in percent"),
        (0, lambda d: d.assign(t=d.t.assign_attrs(units="F")), InputError, "unit 'F'"),
        (
            0,
            lambda d: xr.concat([d, d.assign_coords(number=1)], "number"),
            InputError,
            "2 values along 'number'",
        ),
        (1, lambda d: d.where(d.longitude != 10), InputError, "part1.nc.*91 of its values are missing"),
        (1, lambda d: d.assign(t2m=d.t2m - 273), InputError, "t2m.*outside 150 to 350 K"),
        (1, lambda d: d.isel(longitude=slice(0, None, 2)), InputError, "91×90.*91×180|91×180.*91×90"),
        (1, lambda d: d.drop_sel(latitude=10), InputError, "not a regular"),
        (2, lambda d: d.isel(valid_time=[5, 11]), MissingData, "tp covers one hour"),
    ],
)
def test_the_gate_names_the_field_time_and_source(small, tmp_path, part, spoil, error, words):
    parts = list(weather.cds(T0))
    parts[part] = spoil(parts[part])
    (tmp_path / "in").mkdir()
    with pytest.raises(error, match=words):
        analysis(small, save(tmp_path / "in", parts))


def test_only_the_older_slots_rain_may_be_zero(small, tmp_path):
    levels, surface, rain = weather.cds(T0)
    result = analysis(small, save(tmp_path, [levels, surface, rain.isel(valid_time=slice(6, None))]) / "*.nc")
    assert result.zero_rain
    assert not result.state[0, 69].any()
    assert result.state[1, 69] == pytest.approx(weather.rain_mm(T0), abs=1e-4)


def test_a_grid_that_the_model_cannot_take_is_refused_with_both_named(small, tmp_path):
    with pytest.raises(InputError, match=r"46×90.*91×180"):
        analysis(small, save(tmp_path, weather.cds(T0, grid=Grid.whole_globe(46, 90))) / "*.nc")


@pytest.mark.parametrize(
    "options", [{"west": 0}, {"west": 180}, {"west": 180, "edition": 1}, {"jScansPositively": 1}]
)
def test_each_message_is_turned_by_its_own_origin(tmp_path, options):
    values, grid = np.full(GRID.shape, 101000.0), GRID
    values[30, 70] = 95000
    if "jScansPositively" in options:
        values, options = (
            values[::-1],
            options | {"latitudeOfFirstGridPointInDegrees": -90, "latitudeOfLastGridPointInDegrees": 90},
        )
    (tmp_path / "f").write_bytes(message("msl", 0, values, T0, **options))
    grid, _, read = read_fields(LocalSource([str(tmp_path / "f")]), T0, [MSL])
    row, column = np.unravel_index(read.argmin(), GRID.shape)
    assert (grid.lat[row], grid.lon[column]) == (30, 140)


def test_the_shortest_step_wins_and_rival_versions_are_refused(tmp_path):
    msl = Weather(T0)("msl")
    (tmp_path / "a").write_bytes(
        message("msl", 0, msl + 500, T0 - 12 * H, 12) + message("msl", 0, msl, T0 - 6 * H, 6)
    )
    (tmp_path / "copy").write_bytes(message("msl", 0, msl, T0 - 6 * H, 6, edition=1))
    assert read_fields(LocalSource([str(tmp_path)]), T0, [MSL]).values[0] == pytest.approx(msl, abs=0.1)
    (tmp_path / "rival").write_bytes(message("msl", 0, msl + 100, T0 - 6 * H, 6))
    with pytest.raises(InputError, match="rival holds a different version"):
        read_fields(LocalSource([str(tmp_path)]), T0, [MSL])


def test_points_that_a_bitmap_leaves_out_are_not_taken_for_values(tmp_path):
    values = Weather(T0)("msl")
    values[0] = 9999
    (tmp_path / "f").write_bytes(message("msl", 0, values, T0, bitmapPresent=1))
    with pytest.raises(InputError, match="180 of its values are missing"):
        read_fields(LocalSource([str(tmp_path)]), T0, [MSL])


@pytest.mark.parametrize("name", ["a.grib2", "a.nc"])
@pytest.mark.parametrize("spoil", [lambda b: b[:-5000], lambda b: b"", lambda b: b"<html>Log in</html>"])
def test_damaged_files_are_named(tmp_path, name, spoil):
    whole = (
        bytes(weather.cds(T0)[1].to_netcdf()).rstrip(b"\0")
        if name == "a.nc"
        else 2 * message("msl", 0, Weather(T0)("msl"), T0)
    )
    (tmp_path / name).write_bytes(spoil(whole))
    with pytest.raises(InputError, match=name):
        read_fields(LocalSource([str(tmp_path)]), T0, [MSL])


def test_a_cut_classic_netcdf_file_is_not_read_as_zeros(tmp_path):
    weather.cds(T0)[0][["u"]].drop_vars("expver").to_netcdf(
        tmp_path / "a.nc", format="NETCDF3_64BIT", unlimited_dims=["valid_time"]
    )
    (tmp_path / "a.nc").write_bytes((tmp_path / "a.nc").read_bytes()[:-30_000])
    with pytest.raises(InputError, match=r"a\.nc"):
        read_fields(LocalSource([str(tmp_path)]), T0 - 6 * H, [Field("u", 50)])


def test_the_newest_cycle_is_the_newest_complete_one(small, tmp_path):
    folder = weather.write_cds(tmp_path / "in", weather.cycles(0, 1))
    (folder / "2026091012-tp.nc").unlink()
    station = Station(small(source=str(folder)))
    assert newest_cycle(station.source, station.kind) == T0


def test_every_real_file_of_fields_is_read(data):
    paths = [p for p in (data / "fields").glob("*/*") if p.is_file() and ".zarr" not in str(p)]
    paths += [*(data / "opendata").glob("*/*.grib2"), data / "fields/era5-msl-djf2025.zarr"]
    assert len(paths) >= 49
    for path in paths:
        source = LocalSource([str(path)])
        for time in {source.times[0], source.times[-1]}:
            assert read_fields(source, time, list(source.instant(time))).values.std() > 0


def test_real_ecmwf_rows_start_at_the_date_line(data):
    source = LocalSource([str(data / "opendata/ecmwf/ifs_0p25_2025011518_f024_msl_2t.grib2")])
    grid, _, values = read_fields(source, datetime(2025, 1, 16, 18), [MSL])
    assert values[0, list(grid.lat).index(-32), list(grid.lon).index(48.75)] == pytest.approx(98720, abs=10)


def test_real_multi_field_messages_give_v_and_a_six_hour_bucket(data):
    path, time = data / "fields/gfs-2p5/gfs.2011100800.f072.2p5.grib2", datetime(2011, 10, 11)
    values = read_fields(LocalSource([str(path)]), time, [Field("v", 850), TP]).values
    eccodes.codes_grib_multi_support_on()
    try:
        with path.open("rb") as file:
            handles = list(iter(lambda: eccodes.codes_grib_new_from_file(file), None))
    finally:
        eccodes.codes_grib_multi_support_off()
    for read, key in zip(values, [("v", 850), ("tp", 0)], strict=True):
        [handle] = [
            h for h in handles if (eccodes.codes_get(h, "shortName"), eccodes.codes_get(h, "level")) == key
        ]
        assert read.ravel() == pytest.approx(eccodes.codes_get_values(handle), abs=1e-4)
