"""Strike probability as polygons."""

import json
from collections.abc import Iterator, Mapping
from itertools import product

import contourpy
import numpy as np
import shapely
from shapely.affinity import translate

from tcops.products.strike import RADII_KM, Frame
from tcops.products.strike_file import StrikeMaps
from tcops.tracks.write import feature_collection

LEVELS = (0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)


def areas(frame: Frame, probability: np.ndarray) -> Iterator[tuple[float, shapely.MultiPolygon]]:
    """For each level that is reached, where the probability is at least that, in the frame's longitudes."""
    generator = contourpy.contour_generator(frame.lon, frame.lat, probability, fill_type="OuterOffset")
    for level in LEVELS:
        # Counted probabilities often equal a level exactly.
        outlines = [
            np.split(points, cuts[1:-1])
            for points, cuts in zip(*generator.filled(level - 1e-4, 2), strict=True)
        ]
        if outlines:
            yield level, shapely.MultiPolygon([(rings[0], rings[1:]) for rings in outlines])


def _on_the_globe(area: shapely.Geometry) -> shapely.Geometry:
    """Cut at the date line, and wound as GeoJSON asks."""
    area = shapely.make_valid(area)
    halves = area & shapely.box(-180, -90, 180, 90), translate(area & shapely.box(180, -90, 540, 90), -360)
    parts = [part for part in shapely.get_parts(shapely.get_parts(halves)) if part.geom_type == "Polygon"]
    return shapely.orient_polygons(shapely.set_precision(shapely.union_all(parts), 1e-4))


def to_geojson(maps: StrikeMaps, about: Mapping[str, str]) -> bytes:
    features: list[dict[str, object]] = []
    for (r, radius), (w, window) in product(enumerate(RADII_KM), enumerate(maps.windows)):
        for level, area in areas(maps.frame, maps.probability[r, w]):
            if not (cut := _on_the_globe(area)).is_empty:
                properties = {"radius_km": radius, "window_h": window, "probability_at_least": level}
                features.append(
                    {
                        "type": "Feature",
                        "geometry": json.loads(shapely.to_geojson(cut)),
                        "properties": properties,
                    }
                )
    return feature_collection(features, about)
