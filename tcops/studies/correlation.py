"""How the ensemble ties other places to one point, and whether two ensembles agree on that."""

from collections.abc import Iterable
from datetime import datetime
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tcops.errors import UsageError
from tcops.library.rolling import Library
from tcops.rollout import split
from tcops.settings import Sampler
from tcops.sphere import distance_km
from tcops.studies.ensembles import make_plan
from tcops.studies.perturbed import height_or_streamfunction
from tcops.studies.study import Arrays, Study

_PATTERN_KM = 4000


def point_correlation(members: Iterable[np.ndarray], point: tuple[int, int]) -> np.ndarray:
    """Each member is [leads, rows, columns]. Only running sums are held, of departures from the first."""
    first, sums, count = None, np.zeros(()), 0
    for member in members:
        first = member.astype(float) if first is None else first
        x = member - first
        sums, count = sums + np.stack([x, x * x, x * x[:, *point, None, None]]), count + 1
    mean, square, product = sums / count
    variance = square - mean**2
    scale = np.sqrt(np.maximum(variance * variance[:, *point, None, None], 0))
    return (product - mean * mean[:, *point, None, None]) / np.where(scale > 0, scale, np.nan)


def pattern_correlation(a: np.ndarray, b: np.ndarray, weights: np.ndarray) -> float:
    used = np.isfinite(a + b) & (weights > 0)
    covariance = np.cov(a[used], b[used], aweights=weights[used])
    return float(covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1]))


def _compute(
    library: Library,
    cycle: datetime,
    study: Study,
    leads: range,
    place: tuple[float, float],
    against: Sampler,
) -> Arrays:
    model, own = library.model, study.settings.ensemble
    away_km = distance_km(model.grid.lat[:, None], model.grid.lon, *place)
    row, column = np.unravel_index(away_km.argmin(), away_km.shape)
    mapped = height_or_streamfunction(model)[1]

    def fields(**change: object) -> Iterable[np.ndarray]:
        plan = make_plan(
            study.settings.model_copy(update={"ensemble": own.model_copy(update=change)}), library, cycle, []
        )
        source = plan.rollout(model, lambda _: None).members
        for part in split(range(1, plan.members + 1), model.batch):
            states = source.states(part, range(part[-1] + 1, plan.members + 1))
            steps = model.forecast(states, [cycle] * len(part), leads[-1])
            yield from np.stack(
                [[mapped(state[-1]) for state in step.states()] for step in steps if step.lead_h in leads],
                axis=1,
            )

    maps = np.stack(
        [
            point_correlation(ensemble, (int(row), int(column)))
            for ensemble in (fields(), fields(sampler=against, seed=own.seed + 1))
        ]
    )
    weights = np.cos(np.radians(model.grid.lat))[:, None] * (away_km <= _PATTERN_KM)
    return {
        "pattern": np.array([pattern_correlation(a, b, weights) for a, b in zip(*maps, strict=True)]),
        "maps": maps.astype(np.float32),
    }


def run(study: Study, place: tuple[float, float], against: Sampler) -> str:
    if study.settings.members < 3:
        raise UsageError("a correlation needs at least 3 members")
    leads = study.daily_leads
    compute = partial(_compute, study=study, leads=leads, place=place, against=against)
    means, (lat, lon) = study.mean("correlation", (place, against, study.settings.members), compute), place
    table = pd.DataFrame(
        {"lead_h": leads, "cycles": means["cycles"], "pattern_correlation": means["pattern"]}
    )
    figure, grid = Figure((2.6 * len(leads) + 1, 5.5), layout="constrained"), study.model.grid
    shift = round((180 - lon % 360) / grid.dlon)  # brings the point to the middle
    extent = (lon - 180, lon + 180 - grid.dlon, grid.south, grid.north)
    for panels, maps, name in zip(
        figure.subplots(2, len(leads)), means["maps"], (study.settings.ensemble.sampler, against), strict=True
    ):
        for axes, values, lead_h in zip(panels, maps, leads, strict=True):
            image = axes.imshow(
                np.roll(values, shift, axis=1), extent=extent, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto"
            )
            axes.plot(lon, lat, "k+")
            axes.set(title=f"{name}, {lead_h} h", xlim=(lon - 45, lon + 45), ylim=(lat - 35, lat + 35))
    figure.colorbar(
        image,
        ax=figure.axes,
        label=f"Correlation of {height_or_streamfunction(study.model)[0].partition(' (')[0]}",
    )
    study.write("correlation", table, figure)
    return table.to_string(index=False, float_format="%.2f")
