"""`strike.nc`: strike probabilities as CF NetCDF."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from tcops.errors import InputError, UsageError
from tcops.netcdf import Variable, write_netcdf
from tcops.products.about import about_tracks
from tcops.products.strike import RADII_KM, Frame, Paths, frame_around, strike_counts
from tcops.times import iso
from tcops.tracks.forecasts import Forecast, forecasts

log = logging.getLogger(__name__)

_ARRIVAL = "hours from the cycle until {} of the members that come within 120 km have done so"
_ATTRIBUTES = {
    "lat": {"units": "degrees_north", "standard_name": "latitude", "axis": "Y"},
    "lon": {"units": "degrees_east", "standard_name": "longitude", "axis": "X"},
    "radius": {"units": "km", "long_name": "distance from the storm's centre"},
    "window": {"long_name": "hours from the start to the end of the window"},
    "members": {"long_name": "ensemble size, the denominator"},
    "members_tracked": {"long_name": "members in which a storm was found"},
    "storm": {"long_name": "storm ID"},
    "system": {"long_name": "forecasting system"},
    "init": {"long_name": "start of the forecast"},
    "strike_probability": {
        "units": "1",
        "long_name": "share of members whose centre passes within the radius",
    },
    "smooth_strike_probability": {
        "units": "1",
        "long_name": "the same, from members dressed with Gaussian noise",
    },
    "arrival_earliest_h": {"long_name": _ARRIVAL.format("a tenth")},
    "arrival_median_h": {"long_name": _ARRIVAL.format("half")},
}
Contents = dict[str, tuple[tuple[str, ...], object]]


def _write(path: Path, frame: Frame, contents: Contents, about: Mapping[str, str]) -> None:
    contents = {"lat": (("lat",), frame.lat), "lon": (("lon",), frame.lon), **contents}
    variables = {name: Variable(*content, dict(_ATTRIBUTES[name])) for name, content in contents.items()}
    dimensions, values, attributes = variables["strike_probability"]
    labels = " ".join(
        name for name, (axes, _) in contents.items() if "lat" not in axes and name not in dimensions
    )
    variables["strike_probability"] = Variable(dimensions, values, {**attributes, "coordinates": labels})
    write_netcdf(path, variables, {"title": "Tropical-cyclone strike probability", **about})


@dataclass(frozen=True)
class StrikeMaps:
    """A cycle's product: every radius, for the window up to each day's end."""

    paths: Paths
    members: int
    frame: Frame
    windows: list[int]
    probability: np.ndarray
    """[radii, windows, lat, lon]"""

    @classmethod
    def of(cls, paths: Paths, members: int, hours: int, frame: Frame) -> "StrikeMaps":
        windows = [*range(24, hours, 24), hours]
        return cls(
            paths,
            members,
            frame,
            windows,
            (strike_counts(paths, frame, RADII_KM, windows) / members).astype("f4"),
        )

    def write(self, path: Path, about: Mapping[str, str], **more: np.ndarray) -> None:
        """`more` holds further maps, or sets of maps like `probability`."""
        axes = ("radius", "window", "lat", "lon")
        contents: Contents = {
            "radius": (("radius",), RADII_KM),
            "window": (("window",), self.windows),
            "members": ((), self.members),
            "members_tracked": ((), len(np.unique(self.paths.member))),
            "strike_probability": (axes, self.probability),
        }
        _write(
            path,
            self.frame,
            contents | {name: (axes[-maps.ndim :], maps) for name, maps in more.items()},
            about,
        )


def _ensembles(tracks: pd.DataFrame) -> list[Forecast]:
    """One forecast for each storm. Those without perturbed members give no probabilities."""
    ensembles = [forecast.counted for forecast in forecasts(tracks) if forecast.member.any()]
    if not ensembles:
        raise InputError("these tracks have no perturbed member, and a control alone gives no probabilities")
    for storm in tracks.storm.unique():
        runs = [forecast for forecast in ensembles if forecast.storm == storm]
        if not runs:
            log.warning("%s has no perturbed member, and gets no map", storm)
        elif len(runs) > 1:
            inits = sorted(run.init for run in runs)
            raise UsageError(
                f"these tracks hold {len(runs)} ensembles for {storm}; choose with --system "
                f"({', '.join(sorted({run.system for run in runs}))}) "
                f"and --init ({iso(inits[0])} to {iso(inits[-1])})"
            )
    return sorted(ensembles, key=lambda forecast: forecast.storm)


def write_maps(path: Path, tracks: pd.DataFrame, radius_km: float, hours: float, step: float) -> None:
    """One map for each storm, on one grid."""
    ensembles = _ensembles(tracks)
    whole = [Paths.counted(forecast) for forecast in ensembles]
    paths = [part.until(hours) for part in whole]
    frame = frame_around(paths if any(len(part.member) for part in paths) else whole, radius_km, step)
    frame.check_size(len(ensembles))
    values = np.empty((len(ensembles), len(frame.rows), len(frame.columns)), np.float32)
    for index, (part, forecast) in enumerate(zip(paths, ensembles, strict=True)):
        values[index] = strike_counts(part, frame, [radius_km], [hours])[0, 0] / forecast.size
    labels = [(f.storm, f.system, iso(f.init), f.size, len(np.unique(f.member))) for f in ensembles]
    names = ("storm", "system", "init", "members", "members_tracked")
    contents: Contents = {
        name: (("storm",), column) for name, column in zip(names, zip(*labels, strict=True), strict=True)
    }
    contents |= {
        "radius": ((), radius_km),
        "window": ((), hours),
        "strike_probability": (("storm", "lat", "lon"), values),
    }
    _write(path, frame, contents, about_tracks({forecast.system for forecast in ensembles}))
