"""What a storm's page draws."""

import json

import numpy as np
import pandas as pd
import shapely

from tcops.products.contours import areas
from tcops.products.picture import Picture
from tcops.products.strike import RADII_KM
from tcops.site.script import script

MOST_MEMBERS, MOST_PLACES = 200, 200


def _rings(area: shapely.Geometry, tolerance: float) -> list[list[float]]:
    rings = shapely.get_rings(shapely.get_parts(shapely.simplify(area, tolerance, preserve_topology=False)))
    return [shapely.get_coordinates(ring).round(2).ravel().tolist() for ring in rings]


def _records(table: pd.DataFrame) -> list[dict[str, object]]:
    return json.loads(table.to_json(orient="records", date_format="iso", date_unit="s"))


def storm_view(picture: Picture, places: pd.DataFrame | None, files: list[str]) -> bytes:
    """Longitudes run on across the date line, as in `bounds`."""
    forecast, unwrap, strike = picture.forecast, picture.frame.unwrap, picture.strike
    points = np.column_stack([forecast.lead_h, unwrap(forecast.lon), forecast.lat]).round(2)
    members = np.unique(forecast.member)[: MOST_MEMBERS + 1]
    tolerance = (picture.bounds[2] - picture.bounds[0]) / 3000
    maps = [
        {
            "radius": radius,
            "window": window,
            "areas": [[level, _rings(area, 0.02)] for level, area in areas(picture.frame, values)],
        }
        for radius, by_window in (zip(RADII_KM, strike.probability, strict=True) if strike else ())
        for window, values in zip(strike.windows if strike else (), by_window, strict=True)
    ]
    return script(
        {
            "title": picture.title,
            "caption": picture.caption,
            "members": forecast.size,
            "bounds": np.round(picture.bounds, 3).tolist(),
            "land": _rings(picture.land, tolerance),
            "tracks": {str(member): points[forecast.member == member].tolist() for member in members},
            "observed": np.column_stack([unwrap(picture.observed[1]), picture.observed[0]]).round(2).tolist(),
            "summary": _records(picture.summary),
            "strike": maps,
            "places": [] if places is None else _records(places[:MOST_PLACES]),
            "files": files,
        }
    )
