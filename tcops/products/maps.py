"""PNG maps of strike probability and of tracks."""

import textwrap
from datetime import timedelta

import numpy as np
import shapely
from matplotlib import colormaps, patheffects
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from tcops.products import land
from tcops.products.contours import LEVELS
from tcops.products.picture import ASPECT, Picture
from tcops.products.strike import RADII_KM
from tcops.sphere import displace, lat_lon, wrap_lon

_INK, _SEA, _LAND, _COAST = "#14181f", "#f7fafc", "#e6e2d8", "#6b675e"
_HALO = [patheffects.withStroke(linewidth=3, foreground="white")]
_WIDTH, _HEIGHT = 10.0, 7.9


def _degrees(value: float, letters: str) -> str:
    return f"{abs(value):g}°" + ("" if value in (0, -180) else letters[int(value < 0)])


def _base(picture: Picture, subject: str) -> tuple[Figure, Axes, Axes]:
    """The figure, its map and the place for its colour bar. Text from feeds is never read as maths."""
    figure = Figure((_WIDTH, _HEIGHT), dpi=110)
    height = 0.84 * _WIDTH / ASPECT / _HEIGHT
    axes, bar = figure.add_axes((0.06, 0.16, 0.84, height)), figure.add_axes((0.915, 0.16, 0.018, height))
    west, south, east, north = picture.bounds
    axes.set(xlim=(west, east), ylim=(south, north), facecolor=_SEA)
    for axis, name in (
        (axes.xaxis, lambda x, _: _degrees(float(wrap_lon(x)), "EW")),
        (axes.yaxis, lambda y, _: _degrees(y, "NS")),
    ):
        axis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5, 10], integer=True))
        axis.set_major_formatter(name)
    axes.tick_params(labelsize=9, length=0)
    axes.grid(color="#9aa5b1", linewidth=0.4, alpha=0.6)
    rings = shapely.get_rings(shapely.get_parts(picture.land))
    if len(rings):
        outline = Path.make_compound_path(
            *(Path(shapely.get_coordinates(ring), closed=True) for ring in rings)
        )
        axes.add_artist(PathPatch(outline, facecolor=_LAND, linewidth=0, zorder=0))
        for colour, width in (("#ffffff90", 1.8), (_COAST, 0.7)):  # the pale edge shows it on dark colours
            axes.add_artist(PathPatch(outline, fill=False, edgecolor=colour, linewidth=width, zorder=3))
    init = picture.forecast.init
    period = f"{init:%a %d %b %Y %H} UTC to {init + timedelta(hours=picture.hours):%a %d %b %H} UTC"
    caption = textwrap.fill(f"{picture.caption} {land.CREDIT}", 165)
    figure.text(0.06, 0.955, picture.title[:70], size=15, weight="bold", parse_math=False)
    figure.text(0.06, 0.915, f"{subject}, {period}", size=11)
    figure.text(0.06, 0.085, caption, size=7, va="top", color="#444", parse_math=False)
    return figure, axes, bar


def _finish(picture: Picture, figure: Figure, axes: Axes) -> Figure:
    """The observed track, the control, the mean with its days, and the legend."""
    unwrap, control, summary = picture.frame.unwrap, picture.forecast.control, picture.summary
    lat, lon = picture.observed
    axes.plot(unwrap(lon), lat, ".-", color="#555", linewidth=1.2, markersize=5, label="Observed", zorder=4)
    axes.plot(
        unwrap(lon[-1]),
        lat[-1],
        "*",
        color=_INK,
        markersize=14,
        markeredgecolor="white",
        label="Start",
        zorder=7,
    )
    shown = control.lead_h <= picture.hours
    if shown.any():
        axes.plot(
            unwrap(control.lon[shown]),
            control.lat[shown],
            "--",
            color=_INK,
            linewidth=1.2,
            label="Control",
            path_effects=_HALO,
            zorder=5,
        )
    if picture.forecast.size:
        axes.plot(
            unwrap(summary.lon),
            summary.lat,
            color=_INK,
            linewidth=2,
            label="Ensemble mean",
            path_effects=_HALO,
            zorder=5,
        )
    for day in summary[(summary.lead_h % 24 == 0) & (summary.lead_h > 0)].dropna(subset="lat").itertuples():
        point = float(unwrap(day.lon)), day.lat
        axes.plot(*point, "o", color="white", markeredgecolor=_INK, markersize=6, zorder=6)
        axes.annotate(
            f"{day.valid:%a %d}",
            point,
            (6, 6),
            textcoords="offset points",
            size=8,
            path_effects=_HALO,
            zorder=8,
        )
    if not len(picture.paths.member):
        axes.text(
            0.5,
            0.9,
            "The storm was found in no member: there is no forecast",
            ha="center",
            transform=axes.transAxes,
        )
    figure.legend(loc="lower left", bbox_to_anchor=(0.055, 0.09), ncols=6, frameon=False, fontsize=9)
    return figure


def strike_map(picture: Picture) -> Figure:
    assert picture.strike
    figure, axes, bar = _base(picture, f"Probability that the centre passes within {RADII_KM[0]:g} km")
    colours = colormaps["YlGnBu"](np.linspace(0.12, 0.92, len(LEVELS)))
    edges = [100 * level for level in (*LEVELS, 1)]
    percent = 100 * picture.strike.probability[0, -1]
    axes.contourf(
        picture.frame.lon,
        picture.frame.lat,
        percent,
        [*np.subtract(edges[:-1], 0.01), 101],
        colors=colours,
        zorder=1,
    )
    figure.colorbar(
        ScalarMappable(BoundaryNorm(edges, len(colours)), ListedColormap(colours)), bar, label="Percent"
    )
    return _finish(picture, figure, axes)


def track_map(picture: Picture) -> Figure:
    figure, axes, bar = _base(picture, "Tracks by lead")
    paths, unwrap, summary = picture.paths, picture.frame.unwrap, picture.summary
    edges = [*range(0, picture.hours, 24), picture.hours]
    colours = colormaps["viridis"](np.linspace(0.05, 0.88, len(edges) - 1))
    lat, lon = lat_lon(paths.points)
    points, ends = np.column_stack([unwrap(lon), lat]), np.flatnonzero(paths.continues)[::-1]
    ends = ends[np.argsort(-paths.lead_h[ends], kind="stable")]  # the narrow early days lie on top
    day = np.clip(np.searchsorted(edges, paths.lead_h[ends]) - 1, 0, len(colours) - 1)
    crowd = max(picture.forecast.size / 50, 1)
    style = {"linewidths": 1.1 / crowd**0.25, "alpha": 0.8 / crowd**0.45, "zorder": 2}
    axes.add_collection(
        LineCollection(list(np.stack([points[ends - 1], points[ends]], 1)), colors=colours[day], **style),
        autolim=False,
    )
    angle = np.linspace(0, 2 * np.pi, 73)
    days = summary[(summary.lead_h % 24 == 0) & (summary.lead_h > 0)].dropna(subset="circle_67_km")
    for index, row in enumerate(days.itertuples()):
        for radius, line, name in (
            (row.circle_67_km, "-", "67 % circle"),
            (row.circle_90_km, ":", "90 % circle"),
        ):
            lat, lon = displace(row.lat, row.lon, radius * np.column_stack([np.sin(angle), np.cos(angle)]))
            axes.plot(
                unwrap(lon),
                lat,
                line,
                color="#b4451f",
                linewidth=0.9,
                label=None if index else name,
                zorder=4,
            )
    figure.colorbar(
        ScalarMappable(BoundaryNorm(edges, len(colours)), ListedColormap(colours)), bar, label="Lead (hours)"
    )
    return _finish(picture, figure, axes)
