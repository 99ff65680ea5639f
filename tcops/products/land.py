"""Land, from Natural Earth's 1:50 million outlines (public domain), and where tracks first reach it."""

import gzip
import json
from functools import cache
from importlib.resources import files

import numpy as np
import pandas as pd
import shapely
from shapely.affinity import translate

from tcops.products.strike import Frame, Paths
from tcops.sphere import lat_lon

CREDIT = "Coastlines by Natural Earth."
_SAMPLES_PER_HOUR = 4


@cache
def _polygons() -> np.ndarray:
    """The file is world-atlas's TopoJSON. Land that crosses the date line runs on beyond 180°."""
    topology = json.loads(gzip.decompress((files(__package__) / "land-50m.json.gz").read_bytes()))
    scale, origin = (topology["transform"][name] for name in ("scale", "translate"))
    arcs = [np.cumsum(arc, axis=0) * scale + origin for arc in topology["arcs"]]

    def ring(indexes: list[int]) -> np.ndarray:
        points = np.concatenate([arcs[index] if index >= 0 else arcs[~index][::-1] for index in indexes])
        return np.column_stack([np.unwrap(points[:, 0], period=360), points[:, 1]])

    polygons = []
    for outline, *holes in (
        map(ring, rings) for rings in topology["objects"]["land"]["geometries"][0]["arcs"]
    ):
        if outline[:, 1].max() > -60:  # Antarctica circles the pole, and no storm goes there
            turns = [360 * np.ceil((outline[:, 0].min() - hole[0, 0]) / 360) for hole in holes]
            polygons.append(
                shapely.Polygon(
                    outline, [hole + np.array([turn, 0]) for hole, turn in zip(holes, turns, strict=True)]
                )
            )
    return np.array(polygons)


def land_within(west: float, south: float, east: float, north: float) -> shapely.MultiPolygon:
    parts = []
    for turn in (-360, 0, 360, 720):
        clipped = shapely.clip_by_rect(_polygons(), west - turn, south, east - turn, north)
        parts += [translate(part, turn) for part in shapely.get_parts(clipped[~shapely.is_empty(clipped)])]
    return shapely.MultiPolygon([part for part in parts if part.geom_type == "Polygon"])


def landfalls(paths: Paths, frame: Frame) -> pd.DataFrame:
    """Each member's first passage from sea to land, to a quarter of an hour: member, lead_h, lat, lon."""
    ends = np.flatnonzero(paths.continues)
    land = land_within(frame.lon[0], frame.lat[0], frame.lon[-1], frame.lat[-1])
    shapely.prepare(land)
    hours = paths.lead_h[ends] - paths.lead_h[ends - 1]
    share = np.linspace(0, 1, int(hours.max(initial=1) * _SAMPLES_PER_HOUR) + 1)
    lat, lon = lat_lon(
        paths.points[ends - 1, None] * (1 - share[:, None]) + paths.points[ends, None] * share[:, None]
    )
    ashore = shapely.contains_xy(land, frame.unwrap(lon), lat)
    segment, sample = np.nonzero(ashore[:, 1:] & ~ashore[:, :-1])
    crossings = {
        "member": paths.member[ends[segment]],
        "lead_h": paths.lead_h[ends[segment] - 1] + hours[segment] * share[sample + 1],
        "lat": lat[segment, sample + 1],
        "lon": lon[segment, sample + 1],
    }
    return pd.DataFrame(crossings).drop_duplicates("member").round(2)
