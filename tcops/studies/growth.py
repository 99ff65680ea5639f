"""How fast a perturbation grows, against its size at the start."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tcops.errors import MissingData
from tcops.grid import Grid
from tcops.library.entries import is_deep_layer_wind
from tcops.library.rolling import Library
from tcops.studies.perturbed import KINDS, sample, starts
from tcops.studies.study import Arrays, Study, long_table

LAGS_H = range(12, 121, 12)
LEADS_H = range(0, 49, 12)
# South, north, west, east.
REGIONS = {"western Pacific": (0, 30, 100, 180), "Atlantic": (0, 30, 260, 340), "30-70N": (30, 70, 0, 360)}


def _region_weights(grid: Grid) -> np.ndarray:
    lat, lon = grid.lat[:, None], grid.lon
    inside = [(lat >= s) & (lat <= n) & (lon >= w) & (lon <= e) for s, n, w, e in REGIONS.values()]
    weights = np.array(inside) * np.cos(np.radians(lat))
    return weights / weights.sum(axis=(1, 2), keepdims=True)


def energies(library: Library, cycle: datetime, lags_h: Sequence[int], seed: int) -> Arrays:
    """[kinds, lags, leads, regions] kinetic energy of the difference from the control, at 850-200 hPa."""
    model, analysis = library.model, library.analyses.read(cycle).state
    winds, weights = (
        [k for k, field in enumerate(model.fields) if is_deep_layer_wind(field)],
        _region_weights(model.grid),
    )
    run = partial(sample, model, cycle=cycle, leads=LEADS_H, take=lambda slot: slot[winds])
    control = run(analysis)
    energy = np.full((len(KINDS), len(lags_h), len(LEADS_H), len(REGIONS)), np.nan)
    for index, lag_h in enumerate(lags_h):
        try:
            states = starts(library.analyses, analysis, cycle, lag_h, seed)
        except MissingData:
            continue
        for kind, state in enumerate(states):
            energy[kind, index] = np.tensordot(
                ((run(state) - control) ** 2).mean(axis=1), weights, ((1, 2), (1, 2))
            )
    if np.isnan(energy).all():
        raise MissingData("it has no earlier analysis at any of the lags")
    return {"energy": energy}


def _figure(table: pd.DataFrame) -> Figure:
    figure = Figure((13, 4.5), layout="constrained")
    for axes, region in zip(figure.subplots(1, len(REGIONS), sharey=True), REGIONS, strict=True):
        for (kind, lead_h), rows in table[(table.region == region) & table.lead_h.isin([24, 48])].groupby(
            ["kind", "lead_h"]
        ):
            style = {
                "color": f"C{KINDS.index(kind)}",
                "linestyle": "-" if lead_h == 48 else ":",
                "marker": ".",
            }
            axes.plot(rows.initial_energy_m2_s2, rows.growth, label=f"{kind}, after {lead_h} h", **style)
        axes.axhline(1, color="grey", linewidth=0.6)
        axes.set(title=region, xlabel="Initial kinetic energy (m²/s²), by lag", xscale="log")
    figure.axes[0].set_ylabel("Growth of kinetic energy")
    figure.axes[0].legend()
    return figure


def run(study: Study, lags_h: Sequence[int] = LAGS_H) -> str:
    means = study.mean(
        "growth", list(lags_h), partial(energies, lags_h=lags_h, seed=study.settings.ensemble.seed)
    )
    initial = np.broadcast_to(means["energy"][:, :, :1], means["energy"].shape)
    axes: dict[str, Sequence] = {"kind": KINDS, "lag_h": lags_h, "lead_h": LEADS_H, "region": list(REGIONS)}
    table = long_table(
        axes, cycles=means["cycles"], initial_energy_m2_s2=initial, growth=means["energy"] / initial
    ).dropna()
    study.write("growth", table, _figure(table))
    shown = table[(table.lead_h == LEADS_H[-1]) & (table.region == next(iter(REGIONS)))]
    return shown.to_string(index=False, float_format="%.3g")
