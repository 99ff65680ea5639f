"""Weather by formula, and the files in which services and users hold it.

Everything drifts west by one 2° column in 6 h, as it does in the test graph. A slow wave on top
of that is what the graph fails to forecast.
"""

from datetime import datetime, timedelta

import eccodes
import numpy as np
import xarray as xr

from tcops.grid import Grid
from tcops.sphere import offset_km

GRID = Grid.whole_globe(91, 180)
T0 = datetime(2026, 9, 10)
H = timedelta(hours=1)
LEVELS = [50, 100, 150, 200, 250, 300, 400, 500, 600, 700, 850, 925, 1000]
SURFACE = ["t2m", "u10", "v10", "msl"]
STORMS = {"09L IDA": (20.0, -50.0), "02P YASA": (-16.0, -174.0)}  # at T0; the second crosses the date line


def cycles(first, last):
    return [T0 + 12 * k * H for k in range(first, last + 1)]


def position(storm, time):
    lat, lon = STORMS[storm]
    return lat, (lon - (time - T0) / H / 3 + 180) % 360 - 180


def humidity(q, t, level):
    e = level * 100 * q / (0.621981 + 0.378019 * q)
    water, ice = (
        611.21 * np.exp(17.502 * (t - 273.16) / (t - 32.19)),
        611.21 * np.exp(22.587 * (t - 273.16) / (t + 0.7)),
    )
    alpha = np.clip((t - 250.16) / 23, 0, 1) ** 2
    return 100 * e / (alpha * water + (1 - alpha) * ice)


class Weather:
    def __init__(self, time, grid=GRID):
        self.time, self.grid = time, grid
        self.hours = (time - T0) / H
        self.lat, self.lon = np.radians(grid.lat)[:, None], np.radians(grid.lon + self.hours / 3)
        self.low, self.u, self.v = np.zeros((3, *grid.shape))
        for storm in STORMS:
            lat, lon = position(storm, time)
            east, north = np.moveaxis(offset_km(grid.lat[:, None], grid.lon, lat, lon), -1, 0) / 400
            bell = np.exp(-(east**2 + north**2) / 2)
            self.low += bell
            self.u += np.sign(lat) * 35 * north * bell
            self.v -= np.sign(lat) * 35 * east * bell

    def wave(self, shift):
        drifting = np.sin(3 * self.lon + shift) * np.cos(self.lat)
        return drifting + 0.3 * np.cos(self.lat) * np.sin(
            14 * self.lon + 9 * self.lat + self.hours / 17 + shift
        )

    def __call__(self, name, level=0):
        wave, depth = self.wave(level / 100 + len(name) + ord(name[0])), (level or 1000) / 1000
        match name:
            case "z":
                return 9.80665 * (
                    44331 * (1 - (level / 1013.25) ** 0.19) + 10 * wave - 100 * depth * self.low
                )
            case "t" | "t2m":
                return 205 + 85 * depth + 3 * wave
            case "u" | "u10":
                return self.u * depth - 9 + wave
            case "v" | "v10":
                return self.v * depth + wave
            case "q":
                return (50 + 25 * wave) * 1e-6 / humidity(1e-6, self("t", level), level)
            case "r":
                return humidity(self("q", level), self("t", level), level)
            case "msl":
                return 101000 + 200 * wave - 2500 * self.low
        raise KeyError(name)


def hourly_rain_m(time, grid=GRID):
    return 1e-3 * (
        1.5 + np.sin(np.radians(grid.lon) + (time - T0) / H / 5) * np.cos(np.radians(grid.lat))[:, None]
    )


def rain_mm(time, grid=GRID):
    return 1000 * sum(hourly_rain_m(time - k * H, grid) for k in range(6))


def fuxi_state(time, grid=GRID):
    """[2, 70, rows, columns], laid out from FuXi's contract and not from tcops's own table."""
    slots = []
    for valid in (time - 6 * H, time):
        weather = Weather(valid, grid)
        upper = [weather(name, level) for name in ("z", "t", "u", "v", "r") for level in LEVELS]
        slots.append([*upper, *map(weather, SURFACE), rain_mm(valid, grid)])
    return np.array(slots, np.float32)


def assert_same_state(actual, expected):
    span = np.abs(expected).max(axis=(2, 3), keepdims=True)
    assert (np.abs(actual - expected) / span).max() < 3e-4


def tcvitals(times):
    lines = []
    for time in times:
        for storm in STORMS:
            lat, lon = position(storm, time)
            place = f"{abs(lat) * 10:03.0f}{'NS'[lat < 0]} {abs(lon) * 10:04.0f}{'EW'[lon < 0]}"
            lines.append(
                f"NHC  {storm:<13} {time:%Y%m%d %H%M} {place} "
                "270 097 0985 1010 0400 33 050 0100 0100 0100 0100 D\n"
            )
    return "".join(lines)


UNITS = {"z": "m**2 s**-2", "t": "K", "t2m": "K", "r": "%", "q": "kg kg**-1", "msl": "Pa", "tp": "m"}


def cds(time, names="ztuvr", grid=GRID):
    """One cycle in the current CDS layout: pressure levels, single levels and hourly rain."""
    times, hours = [time - 6 * H, time], [time - k * H for k in range(11, -1, -1)]
    weathers = [Weather(valid, grid) for valid in times]
    plane = {"latitude": grid.lat, "longitude": grid.lon}

    def dataset(variables, coordinates):
        typed = {
            k: (list(coordinates), np.float32(v), {"units": UNITS.get(k, "m s**-1")})
            for k, v in variables.items()
        }
        stamps = ["0001"] * len(coordinates["valid_time"])
        return xr.Dataset(typed, coordinates | {"number": 0, "expver": ("valid_time", stamps)})

    upper = {
        name: [[weather(name, level) for level in LEVELS[::-1]] for weather in weathers] for name in names
    }
    return (
        dataset(upper, {"valid_time": times, "pressure_level": np.array(LEVELS[::-1], float), **plane}),
        dataset(
            {name: [weather(name) for weather in weathers] for name in SURFACE},
            {"valid_time": times, **plane},
        ),
        dataset({"tp": [hourly_rain_m(hour, grid) for hour in hours]}, {"valid_time": hours, **plane}),
    )


def write_cds(folder, times):
    folder.mkdir(exist_ok=True)
    for time in times:
        for name, dataset in zip(("pl", "sfc", "tp"), cds(time), strict=True):
            dataset.to_netcdf(folder / f"{time:%Y%m%d%H}-{name}.nc")
    return folder


_PARAMETERS = {"z": 129, "gh": 156, "t": 130, "u": 131, "v": 132, "r": 157, "q": 133, "2t": 167, "10u": 165}
_PARAMETERS |= {"10v": 166, "msl": 151, "prmsl": 260074, "mslet": 260317, "tp": 228, "apcp": 228228}
SHORT = {"t2m": "2t", "u10": "10u", "v10": "10v", "msl": "msl"}


def message(
    name, level, values, run, step=0, *, span=None, grid=GRID, edition=2, west=0, centre="ecmf", **keys
):
    handle = eccodes.codes_grib_new_from_samples(f"regular_ll_{'pl' if level else 'sfc'}_grib{edition}")
    settings = {"centre": centre, "dataDate": int(f"{run:%Y%m%d}"), "dataTime": 100 * run.hour}
    settings |= {"Ni": grid.columns, "Nj": grid.rows, "iDirectionIncrementInDegrees": grid.dlon}
    settings |= {"jDirectionIncrementInDegrees": grid.dlat, "latitudeOfFirstGridPointInDegrees": grid.north}
    settings |= {
        "latitudeOfLastGridPointInDegrees": grid.south,
        "longitudeOfFirstGridPointInDegrees": float(west),
    }
    settings |= {"longitudeOfLastGridPointInDegrees": (west + 360 - grid.dlon) % 360}
    settings |= {"stepType": "accum"} if span else {}
    settings |= {"paramId": _PARAMETERS[name]} | ({"level": level} if level else {})
    settings |= {"stepRange": f"{step - span}-{step}" if span else str(step), "bitsPerValue": 20, **keys}
    for key, value in settings.items():
        eccodes.codes_set(handle, key, value)
    eccodes.codes_set_values(handle, np.roll(values, -round(west / grid.dlon), axis=1).astype(float).ravel())
    encoded = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    return encoded


def instant_messages(time, names=("z", "t", "u", "v", "r"), grid=GRID, **options):
    """By (short name, level)."""
    weather = Weather(time, grid)
    fields = {(name, level): weather(name.replace("gh", "z"), level) for name in names for level in LEVELS}
    fields |= {(short, 0): weather(name) for name, short in SHORT.items()}
    return {
        (name, level): message(
            name, level, values / (9.80665 if name == "gh" else 1), time, grid=grid, **options
        )
        for (name, level), values in fields.items()
    }
