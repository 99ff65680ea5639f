"""NetCDF and Zarr datasets as records."""

from collections.abc import Callable, Hashable, Iterator
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import NetCDF4DataStore, ScipyDataStore

from tcops.errors import InputError
from tcops.fields import OROGRAPHY, TP, Field
from tcops.grid import Layer, check_size, orient
from tcops.source.base import Memo, Record
from tcops.source.cf_names import ON_LEVELS, convert, recognise

_LATITUDES = ("latitude", "lat", "degrees_north")
_LONGITUDES = ("longitude", "lon", "degrees_east")
_LEVELS = ("pressure_level", "level", "isobaricinhpa", "isobaric", "plev", "lev", "pressure", "air_pressure")
_STEPS = ("step", "prediction_timedelta", "lead_time", "forecast_period")
_HOUR = np.timedelta64(1, "h")


def _coordinate(data: xr.Dataset | xr.DataArray, names: tuple[str, ...]) -> xr.DataArray | None:
    """The coordinate whose name, standard name or unit comes first in `names`."""
    for wanted in names:
        for name, values in data.coords.items():
            if wanted in (str(name).lower(), values.attrs.get("standard_name"), values.attrs.get("units")):
                return values
    return None


def _levels_hpa(variable: xr.DataArray) -> tuple[Hashable, list[float]]:
    """The level dimension, if it is one, and its values."""
    levels = _coordinate(variable, _LEVELS)
    if levels is None or levels.dtype.kind not in "iuf" or "model" in levels.attrs.get("long_name", ""):
        return None, []
    values = np.atleast_1d(levels.values).astype(float)
    if str(levels.attrs.get("units")).lower() == "pa" or values.max() > 1100:
        values = values / 100
    return levels.dims[0] if levels.dims else None, np.round(values, 3).tolist()


class Dataset:
    """Records are made on demand, since a store may span a million times."""

    def __init__(self, data: xr.Dataset, origin: str) -> None:
        self._data = data.set_coords([name for name in ("valid_time",) if name in data.data_vars])
        self._origin = origin
        kinds = {
            name: recognise(str(name), v.attrs.get("standard_name", "")) for name, v in data.data_vars.items()
        }
        self._kinds = {name: (kind, level) for name, (kind, level) in kinds.items() if kind}
        self.times = np.empty(0, "datetime64[s]")
        if not self._kinds:
            return
        lat, lon = _coordinate(data, _LATITUDES), _coordinate(data, _LONGITUDES)
        if lat is None or lon is None or lat.ndim != 1 or lon.ndim != 1 or lat.dims == lon.dims:
            raise InputError(f"{origin} is not on a regular latitude-longitude grid")
        self._lat, self._lon = lat, lon
        for coordinate in self._data.coords.values():
            _load(coordinate, in_place=True)
        time, step = _coordinate(self._data, ("valid_time", "time")), _coordinate(data, _STEPS)
        if time is None or time.dtype.kind != "M":
            raise InputError(f"{origin} has no time or valid_time coordinate on the standard calendar")
        if step is None:
            step = xr.DataArray(0 * _HOUR)
        elif step.dtype.kind != "m":
            raise InputError(f"{origin} gives no unit of time for its {step.name}")
        self._valid, self._step = xr.broadcast(time if time.name == "valid_time" else time + step, step)
        self.times = (self._valid.values.ravel() + np.timedelta64(500, "ms")).astype("datetime64[s]")

    def records(self, time: datetime) -> Iterator[Record]:
        for index in np.flatnonzero(self.times == np.datetime64(time, "s")):
            where = dict(zip(self._valid.dims, np.unravel_index(index, self._valid.shape), strict=True))
            step_h = float(self._step.values.flat[index] / _HOUR)
            for name, (kind, level) in self._kinds.items():
                variable = self._data[name].isel(where, missing_dims="ignore")
                origin = f"{self._origin} ({name})"
                record = partial(
                    Record, valid=time, origin=origin, step_h=step_h, group=(id(self), name, index)
                )
                read = partial(self._read, variable, kind)
                dimension, levels = (None, [level]) if level else _levels_hpa(variable)
                if kind in ON_LEVELS and levels:
                    # Only a variable called r is known to hold ECMWF's kind of humidity.
                    foreign = name != "r" or variable.attrs.get("GRIB_centre", "ecmf") != "ecmf"
                    for position, hpa in enumerate(levels):
                        if hpa >= 1 and hpa == int(hpa):
                            field = Field("z" if kind == "height" else kind, int(hpa))
                            rank = int(kind == "height" or (kind == "r" and foreign))
                            yield record(field, read=partial(read, dimension, position), rank=rank)
                elif kind in ("z", "orography"):
                    yield record(OROGRAPHY, read=partial(self._read, variable, "orography", None, 0))
                elif kind == "tp6" or (kind == "tp" and not step_h):  # in a forecast, tp's span is unknown
                    yield record(TP, read=partial(read, None, 0), span_h=6 if kind == "tp6" else 1)
                elif kind not in (*ON_LEVELS, "tp"):
                    yield record(
                        Field(kind), read=partial(read, None, 0), rank=int(str(name).lower() == "prmsl")
                    )

    def _read(
        self, variable: xr.DataArray, kind: str, dimension: Hashable, position: int, memo: Memo
    ) -> Layer:
        check_size(len(self._lat), len(self._lon))
        if dimension and variable.encoding.get("preferred_chunks", {}).get(dimension, 1) > 1:
            if id(variable) not in memo:  # one chunk holds many levels: unpack it once
                memo[id(variable)] = _load(variable)
            variable = memo[id(variable)]
        layer = _load(variable.isel({dimension: position}) if dimension else variable)
        plane = (*self._lat.dims, *self._lon.dims)
        for extra in set(layer.dims) - set(plane):
            if extra == "expver":  # ERA5 and ERA5T side by side, with one of them empty
                layer = layer.isel(expver=int(layer.notnull().sum(plane).values.argmax()))
            elif layer.sizes[extra] > 1:
                raise InputError(f"it has {layer.sizes[extra]} values along {extra!r}, where one is needed")
            else:
                layer = layer.squeeze(extra)
        if layer.ndim != 2:
            raise InputError("it does not vary with both latitude and longitude")
        values = layer.transpose(*plane).values.astype(np.float32, copy=False)
        return orient(
            convert(values, kind, str(variable.attrs.get("units", ""))), self._lat.values, self._lon.values
        )


def _load(variable: xr.DataArray, *, in_place: bool = False) -> xr.DataArray:
    try:
        return variable.load() if in_place else variable.compute()
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(f"its data is damaged: {error}") from None


def open_dataset(location: Any, engine: str, origin: str) -> tuple[xr.Dataset, Callable[[], None]]:
    """The dataset, and a function that closes its file until it is next read."""
    try:
        if engine == "zarr":
            return xr.open_dataset(location, engine=engine, cache=False, decode_timedelta=True), lambda: None
        store = ScipyDataStore(str(location)) if engine == "scipy" else NetCDF4DataStore.open(str(location))
        return xr.open_dataset(store, cache=False, decode_timedelta=True), store.close
    except (OSError, ValueError, LookupError, TypeError, RuntimeError) as error:
        raise InputError(
            f"{origin} cannot be opened as {'Zarr' if engine == 'zarr' else 'NetCDF'}: {error}"
        ) from None
