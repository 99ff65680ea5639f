"""`strike.nc`: strike probabilities as CF NetCDF."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import netCDF4
import numpy as np
import pandas as pd

from tcops import __version__
from tcops.errors import InputError, UsageError
from tcops.files import replacing
from tcops.products.strike import GRID_DEG, RADII_KM, Frame, Paths, frame_around, strike_counts
from tcops.times import iso
from tcops.tracks.table import FORECAST, ensemble_size

log = logging.getLogger(__name__)

NOTICE = "Not an official warning. Intensity is uncalibrated, and storms that have yet to form are not forecast."
SIMULATED = "SIMULATED: neither the weather nor the storms are real."
_ATTRIBUTES = {
    "lat": {"units": "degrees_north", "standard_name": "latitude"},
    "lon": {"units": "degrees_east", "standard_name": "longitude"},
    "radius": {"units": "km", "long_name": "distance from the storm's centre"},
    "window": {"units": "h", "long_name": "end of the window that starts at the cycle"},
    "members": {"long_name": "ensemble size, the denominator"},
    "members_tracked": {"long_name": "members in which the storm was found"},
}
Coordinates = Mapping[str, tuple[tuple[str, ...], object]]


def perturbed_paths(forecast: pd.DataFrame) -> Paths:
    rows = forecast[forecast.member > 0]
    return Paths.of(rows.member, rows.lead_h, rows.lat, rows.lon)


def _write(path: Path, values: np.ndarray, frame: Frame, leading: tuple[str, ...], coordinates: Coordinates, about: Mapping[str, str]) -> None:
    dimensions = (*leading, "lat", "lon")
    with replacing(path) as scratch, netCDF4.Dataset(scratch, "w") as file:
        title = "Tropical-cyclone strike probability"
        file.setncatts({"Conventions": "CF-1.10", "title": title, "source": f"tcops {__version__}", "comment": NOTICE, **about})
        for name, size in zip(dimensions, values.shape, strict=True):
            file.createDimension(name, size)
        for name, (axes, data) in {"lat": (("lat",), frame.lat), "lon": (("lon",), frame.lon), **coordinates}.items():
            array = np.asarray(data)
            is_text = array.dtype.kind in "OU"
            variable = file.createVariable(name, str if is_text else array.dtype, axes)
            variable.setncatts(_ATTRIBUTES.get(name, {}))
            variable[...] = array.astype(object) if is_text else array
        variable = file.createVariable("strike_probability", "f4", dimensions, compression="zlib", complevel=1)
        variable.units = "1"
        variable.long_name = "share of the members whose centre passes within the radius in the window"
        variable.coordinates = " ".join(name for name in coordinates if name not in dimensions)
        variable[...] = values


def write_storm(
    path: Path, forecast: pd.DataFrame, members: int, hours: int, start: tuple[float, float], about: Mapping[str, str]
) -> None:
    """A cycle's product for one storm: every radius and each day's window. `start` is its reported place."""
    paths = perturbed_paths(forecast)
    frame = frame_around([paths, Paths.of(np.zeros(1), np.zeros(1), *np.array(start)[:, None])], RADII_KM[0], GRID_DEG)
    windows = [*map(float, range(24, hours, 24)), float(hours)]
    values = strike_counts(paths, frame, RADII_KM, windows) / np.float32(members)
    counts = {"members": ((), members), "members_tracked": ((), len(np.unique(paths.member)))}
    _write(path, values, frame, ("radius", "window"), {"radius": (("radius",), RADII_KM), "window": (("window",), windows), **counts}, about)


def _ensembles(tracks: pd.DataFrame) -> Sequence[pd.DataFrame]:
    """One forecast for each storm. Forecasts without perturbed members give no probabilities."""
    perturbed = tracks[tracks.member > 0]
    if perturbed.empty:
        raise InputError("these tracks have no perturbed member, and a control alone gives no probabilities")
    forecasts = [forecast for _, forecast in perturbed.groupby(FORECAST)]
    for storm, runs in perturbed.drop_duplicates(FORECAST).groupby("storm"):
        if len(runs) > 1:
            raise UsageError(
                f"these tracks hold {len(runs)} ensembles for {storm}; choose with --system "
                f"({', '.join(runs.system.unique())}) and --init ({iso(runs.init.min())} to {iso(runs.init.max())})"
            )
    for storm in sorted(set(tracks.storm.unique()) - set(perturbed.storm.unique())):
        log.warning("%s has no perturbed member, and gets no map", storm)
    return forecasts


def write_maps(path: Path, tracks: pd.DataFrame, radius_km: float, hours: float, step: float) -> list[str]:
    """One map for each storm, on one grid. Returns the storms."""
    forecasts = _ensembles(tracks)
    paths = [perturbed_paths(forecast) for forecast in forecasts]
    early = [part.until(hours) for part in paths]
    frame = frame_around(early if any(len(part.member) for part in early) else paths, radius_km, step)
    frame.check_size(len(forecasts))
    sizes = [ensemble_size(forecast) for forecast in forecasts]
    values = np.empty((len(forecasts), len(frame.rows), len(frame.columns)), np.float32)
    for index, (part, size) in enumerate(zip(early, sizes, strict=True)):
        values[index] = strike_counts(part, frame, [radius_km], [hours])[0, 0] / size
    heads = pd.concat([forecast.head(1) for forecast in forecasts])
    per_storm = {"storm": heads.storm, "system": heads.system, "init": [*map(iso, heads.init)], "members": sizes}
    per_storm["members_tracked"] = [len(np.unique(part.member)) for part in paths]
    coordinates: dict = {name: (("storm",), data) for name, data in per_storm.items()}
    about = {"simulated": SIMULATED} if heads.system.str.contains("simulated").any() else {}
    _write(path, values, frame, ("storm",), coordinates | {"radius": ((), radius_km), "window": ((), hours)}, about)
    return heads.storm.tolist()
