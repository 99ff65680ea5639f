"""Writing CF NetCDF. It uses netCDF4 directly, which loads in a fraction of xarray's time."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import netCDF4
import numpy as np

from tcops import __version__
from tcops.files import replacing


class Variable(NamedTuple):
    dimensions: tuple[str, ...]
    values: object
    attributes: Mapping[str, str]


@contextmanager
def _created(path: Path) -> Iterator[netCDF4.Dataset]:
    try:
        with replacing(path) as scratch, netCDF4.Dataset(scratch, "w") as file:
            yield file
    except RuntimeError as error:  # how HDF5 reports a full disk
        raise OSError(f"cannot write {path}: {error}") from None


def write_netcdf(path: Path, variables: Mapping[str, Variable], about: Mapping[str, str]) -> None:
    with _created(path) as file:
        file.setncatts({"Conventions": "CF-1.10", "history": f"written by tcops {__version__}", **about})
        for name, (dimensions, values, attributes) in variables.items():
            array = np.asarray(values)
            for dimension, size in zip(dimensions, array.shape, strict=True):
                if dimension not in file.dimensions:
                    file.createDimension(dimension, size)
            if array.dtype.kind in "OU":
                variable, array = file.createVariable(name, str, dimensions), array.astype(object)
            else:
                gaps = np.nan if array.dtype.kind == "f" and np.isnan(array).any() else None
                kind = "i4" if array.dtype.kind == "i" else array.dtype
                variable = file.createVariable(
                    name, kind, dimensions, zlib=array.size > 1000, complevel=1, fill_value=gaps
                )
            variable.setncatts(attributes)
            if array.size:
                variable[...] = array
