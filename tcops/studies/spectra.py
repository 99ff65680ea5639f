"""The scales at which a perturbation grows."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from tcops.grid import Grid
from tcops.library.rolling import Library
from tcops.studies.perturbed import KINDS, height_or_streamfunction, mid_level_winds, sample, starts
from tcops.studies.study import Arrays, Study, long_table


def zonal_spectrum(winds: np.ndarray, grid: Grid) -> np.ndarray:
    """Mean kinetic energy over 0-70°N by zonal wavenumber, from [..., (u, v), rows, columns]."""
    band = (grid.lat >= 0) & (grid.lat <= 70)
    power = (np.abs(np.fft.rfft(winds[..., band, :], norm="forward")) ** 2).sum(axis=-3) / 2
    power[..., 1 : (grid.columns + 1) // 2] *= 2
    return np.average(power, axis=-2, weights=np.cos(np.radians(grid.lat[band])))


def _compute(library: Library, cycle: datetime, leads: range, seed: int) -> Arrays:
    model, analysis = library.model, library.analyses.read(cycle).state
    winds, (_, mapped) = mid_level_winds(model), height_or_streamfunction(model)
    run = partial(
        sample, model, cycle=cycle, leads=leads, take=lambda slot: np.stack([*slot[winds], mapped(slot)])
    )
    differences = np.stack(
        [run(state) for state in starts(library.analyses, analysis, cycle, library.lag_h, seed)]
    ) - run(analysis)
    return {
        "energy": zonal_spectrum(differences[:, :, :2], model.grid),
        "maps": differences[:, :, 2].astype(np.float32),
    }


def _figure(study: Study, leads: range, energy: np.ndarray, maps: np.ndarray) -> Figure:
    figure, grid = Figure((15, 6.5), layout="constrained"), study.model.grid
    shown = sorted({0, len(leads) // 2, len(leads) - 1})
    limit = np.quantile(np.abs(maps[0, -1]), 0.995)
    for kind, (*panels, spectrum) in enumerate(figure.subplots(len(KINDS), len(shown) + 1)):
        for axes, step in zip(panels, shown, strict=True):
            extent = (grid.west, grid.east, grid.south, grid.north)
            image = axes.imshow(
                maps[kind, step], extent=extent, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto"
            )
            axes.set(
                title=f"{KINDS[kind]}, {leads[step]} h, last cycle", ylim=(0, 70), xlabel="°E", ylabel="°N"
            )
        figure.colorbar(image, ax=panels[-1], label=height_or_streamfunction(study.model)[0])
        for step, lead_h in enumerate(leads):
            spectrum.loglog(np.arange(1, energy.shape[-1]), energy[kind, step, 1:], label=f"{lead_h} h")
        spectrum.set(
            xlabel="Zonal wavenumber",
            ylabel="Kinetic energy (m²/s²)",
            ylim=(energy.max() / 1e5, 2 * energy.max()),
        )
        spectrum.legend(fontsize=8)
    return figure


def run(study: Study) -> str:
    leads = study.daily_leads
    total, count = np.zeros(1), 0
    for last in study.results(
        "spectra", None, partial(_compute, leads=leads, seed=study.settings.ensemble.seed)
    ):
        total, count = total + last["energy"], count + 1
    axes: dict[str, Sequence] = {"kind": KINDS, "lead_h": leads, "wavenumber": range(total.shape[-1])}
    table = long_table(axes, energy_m2_s2=total / count).assign(cycles=count)
    study.write("spectra", table, _figure(study, leads, total / count, last["maps"]))
    groups = (
        table.assign(weighted=table.wavenumber * table.energy_m2_s2)
        .groupby(["kind", "lead_h"])[["energy_m2_s2", "weighted"]]
        .sum()
    )
    return groups.assign(mean_wavenumber=groups.pop("weighted") / groups.energy_m2_s2).to_string(
        float_format="%.3g"
    )
