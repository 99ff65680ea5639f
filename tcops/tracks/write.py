"""Writing tracks, in the format that a file's extension names."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tcops import tables
from tcops.errors import UsageError
from tcops.files import replacing, write_bytes
from tcops.times import iso
from tcops.tracks.adeck import to_adeck
from tcops.tracks.table import FORECAST

FORMATS = (".csv", ".parquet", ".geojson", ".nc", ".dat")
Facts = Mapping[str, str]
_CF = {
    "time": {"standard_name": "time", "units": "seconds since 1970-01-01", "calendar": "standard"},
    "init": {
        "standard_name": "forecast_reference_time",
        "units": "seconds since 1970-01-01",
        "calendar": "standard",
    },
    "lat": {"standard_name": "latitude", "units": "degrees_north"},
    "lon": {"standard_name": "longitude", "units": "degrees_east"},
    "lead_h": {"long_name": "lead in hours"},
    "mslp_hpa": {
        "standard_name": "air_pressure_at_mean_sea_level",
        "units": "hPa",
        "coordinates": "time lat lon",
    },
    "vmax_ms": {"standard_name": "wind_speed", "units": "m s-1", "coordinates": "time lat lon"},
    "track_id": {"cf_role": "trajectory_id", "long_name": "system, storm, start and member"},
    "row_size": {"sample_dimension": "record", "long_name": "points in the track"},
    "member": {"long_name": "ensemble member; 0 is the control"},
    "members": {"long_name": "ensemble size; 0 if not stated"},
    "system": {"long_name": "forecasting system"},
    "storm": {"long_name": "storm ID"},
}


def _typed(tracks: pd.DataFrame) -> pd.DataFrame:
    whole_hours = (tracks.lead_h % 1 == 0).all()
    return tracks.astype({"members": "Int64", "lead_h": int if whole_hours else float})


def _starts(tracks: pd.DataFrame) -> np.ndarray:
    return np.flatnonzero(~tracks.duplicated([*FORECAST, "member"]))


def _geometry(lon: np.ndarray, lat: np.ndarray) -> dict[str, object]:
    """A line, cut where it crosses the date line."""
    points = np.column_stack([lon, lat]).tolist()
    if len(points) == 1:
        return {"type": "Point", "coordinates": points[0]}
    lines, start = [], 0
    entry: list[list[float]] = []
    for k in np.flatnonzero(np.abs(np.diff(lon)) > 180).tolist():
        edge = 180.0 if lon[k] > 0 else -180.0
        crossing = round(
            lat[k] + (lat[k + 1] - lat[k]) * (edge - lon[k]) / (lon[k + 1] + 2 * edge - lon[k]), 4
        )
        lines.append([*entry, *points[start : k + 1], [edge, crossing]])
        start, entry = k + 1, [[-edge, crossing]]
    if not lines:
        return {"type": "LineString", "coordinates": points}
    return {"type": "MultiLineString", "coordinates": [*lines, entry + points[start:]]}


def feature_collection(features: list[dict[str, object]], about: Facts) -> bytes:
    collection = {"type": "FeatureCollection", "about": dict(about), "features": features}
    return json.dumps(collection, separators=(",", ":"), allow_nan=False).encode()


def _to_geojson(tracks: pd.DataFrame, about: Facts) -> bytes:
    starts, lon, lat = _starts(tracks), tracks.lon.to_numpy(), tracks.lat.to_numpy()
    series = {
        name: tracks[name].astype(object).where(tracks[name].notna(), None).tolist()
        for name in ("lead_h", "mslp_hpa", "vmax_ms")
    }
    features: list[dict[str, object]] = []
    for head, start, end in zip(
        tracks.iloc[starts].itertuples(), starts, [*starts[1:], len(tracks)], strict=False
    ):
        properties = {
            "system": head.system,
            "storm": head.storm,
            "init": iso(head.init),
            "member": head.member,
        }
        properties["members"] = None if pd.isna(head.members) else int(head.members)
        properties |= {name: values[start:end] for name, values in series.items()}
        features.append(
            {
                "type": "Feature",
                "geometry": _geometry(lon[start:end], lat[start:end]),
                "properties": properties,
            }
        )
    return feature_collection(features, about)


def _write_trajectories(tracks: pd.DataFrame, path: Path, about: Facts) -> None:
    """CF's contiguous ragged array: a trajectory for each member."""
    from tcops.netcdf import Variable, write_netcdf

    starts = _starts(tracks)
    heads = tracks.iloc[starts]
    seconds = tracks.init.to_numpy("datetime64[s]").astype(float)
    per_track = {
        "track_id": np.array(
            [f"{h.system}_{h.storm}_{h.init:%Y%m%d%H}_{h.member}" for h in heads.itertuples()], object
        ),
        "row_size": np.diff(starts, append=len(tracks)),
        "init": seconds[starts],
        "members": heads.members.fillna(0).astype(int),
    } | {name: heads[name] for name in ("system", "storm", "member")}
    per_point = {"time": seconds + 3600 * tracks.lead_h} | {
        name: tracks[name] for name in ("lead_h", "lat", "lon", "mslp_hpa", "vmax_ms")
    }
    variables = {
        name: Variable((dimension,), values, _CF[name])
        for dimension, columns in (("trajectory", per_track), ("record", per_point))
        for name, values in columns.items()
    }
    write_netcdf(
        path, variables, {"featureType": "trajectory", "title": "Tropical-cyclone forecast tracks", **about}
    )


def check_format(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise UsageError(f"the extension of {path.name} names no format for tracks; use {', '.join(FORMATS)}")


def write_tracks(tracks: pd.DataFrame, path: Path, about: Facts) -> None:
    """`about` goes into the formats that have room for it."""
    check_format(path)
    match path.suffix.lower():
        case ".csv":
            write_bytes(path, tables.to_csv(_typed(tracks)))
        case ".parquet":
            table = pa.Table.from_pandas(
                _typed(tracks).assign(init=tracks.init.dt.tz_localize("UTC")), preserve_index=False
            )
            with replacing(path) as scratch:
                pq.write_table(table.replace_schema_metadata({**table.schema.metadata, **about}), scratch)
        case ".geojson":
            write_bytes(path, _to_geojson(_typed(tracks), about))
        case ".nc":
            _write_trajectories(tracks, path, about)
        case _:
            write_bytes(path, to_adeck(tracks))
