"""The paper's comparison figure, with reliability and survival beside it."""

import io
from collections.abc import Mapping
from itertools import cycle

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MultipleLocator

from tcops.scores.samples import Sample

_OKABE_ITO = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#777777")
_PANELS = {
    "error_km": "Error (solid) and spread (dashed), km",
    "energy_distance_km": "Energy distance, km",
    "brier_120km": "Brier score at 120 km",
}


def _draw_differences(axes: Axes, rows: pd.DataFrame, colour: str) -> None:
    axes.plot(rows.lead_h, rows.difference_percent, color=colour, linewidth=1.2)
    for level, face in ((95, colour), (90, "white")):
        marked = rows[rows.significant_at == level]
        axes.plot(
            marked.lead_h, marked.difference_percent, "o", color=colour, markerfacecolor=face, markersize=5
        )


def comparison_svg(sample: Sample, tables: Mapping[str, pd.DataFrame]) -> bytes:
    own = {name: table[table["sample"] == sample.name] for name, table in tables.items()}
    compared = len(sample.systems) > 1
    figure = Figure((12, 9.6 if compared else 6.8))
    grid = figure.subplots(
        2 + compared, 3, gridspec_kw={"left": 0.05, "right": 0.98, "bottom": 0.07, "top": 0.88, "hspace": 0.4}
    )
    reliability, circles, survival = grid[-1]
    lines = []
    for system, colour in zip(sample.systems, cycle(_OKABE_ITO), strict=False):
        by_lead, bins, differences = (
            own[name][own[name].system == system] for name in ("by_lead", "reliability", "differences")
        )
        for column, name in enumerate(_PANELS):
            line, *_ = grid[0, column].plot(by_lead.lead_h, by_lead[name], ".-", color=colour)
            if f"{name}_low" in by_lead:
                grid[0, column].fill_between(
                    by_lead.lead_h,
                    by_lead[f"{name}_low"],
                    by_lead[f"{name}_high"],
                    color=colour,
                    alpha=0.12,
                    linewidth=0,
                )
            if compared:
                _draw_differences(grid[1, column], differences[differences.score == name], colour)
        lines.append(line)
        grid[0, 0].plot(by_lead.lead_h, by_lead.spread_km, "--", color=colour)
        reliability.plot(bins.forecast, bins.observed, ".-", color=colour)
        circles.plot(
            by_lead.lead_h, by_lead.inside_67, "-", by_lead.lead_h, by_lead.inside_90, "--", color=colour
        )
        survival.plot(by_lead.lead_h, by_lead.surviving_share, ".-", color=colour)

    titles = [*_PANELS.values(), *["Difference from the reference, %"] * 3 * compared]
    titles += [
        "Observed against forecast strike probability",
        "Inside the 67 % (solid) and 90 % circles",
        "Share of members surviving",
    ]
    guides = dict.fromkeys(grid[1] if compared else (), (0.0,)) | {circles: (0.67, 0.9)}
    for axes, title in zip(grid.flat, titles, strict=True):
        axes.set_title(title, size=10, loc="left", y=1.0)
        axes.grid(linewidth=0.3)
        axes.spines[["top", "right"]].set_visible(False)
        for level in guides.get(axes, ()):
            axes.axhline(level, color="#999", linewidth=0.8)
        if axes is not reliability:
            axes.set_xlabel("Lead (h)", size=9)
            axes.xaxis.set_major_locator(MultipleLocator(24 if not sample.cases.lead_h.max() > 192 else 48))
    reliability.plot([0, 1], [0, 1], color="#999", linewidth=0.8)
    for axes in grid[-1]:
        axes.set_ylim(0, 1.03)
    names = [
        f" {system}" + " (reference)" * (compared and system == sample.reference) for system in sample.systems
    ]
    for text in figure.legend(lines, names, loc="upper center", ncols=4, frameon=False).get_texts():
        text.set_parse_math(False)
    picture = io.BytesIO()
    figure.savefig(picture, format="svg", metadata={"Date": None})
    return picture.getvalue()
