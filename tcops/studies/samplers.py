"""The samplers and ensemble sizes, on the same cases."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tcops.products.smooth import dress
from tcops.products.strike import GRID_DEG, RADII_KM, Paths, frame_around, strike_counts
from tcops.scores.cases import score
from tcops.scores.report import Verification
from tcops.settings import Sampler
from tcops.studies.ensembles import run_ensembles, truth
from tcops.studies.study import Study
from tcops.tracks.forecasts import Forecast, forecasts
from tcops.tracks.table import make_tracks

SIZES = (10, 20, 50, 200, 2000)
_SMALL = 50
_PANELS = {
    "error_km": "Error (km)",
    "energy_distance_km": "Energy distance (km)",
    "brier_120km": "Brier score at 120 km",
    "spread_skill_rms": "RMS spread-skill ratio",
}


def _first(tracks: pd.DataFrame, size: int) -> pd.DataFrame:
    """Ensembles are nested. A paired one may be smaller than asked for."""
    return tracks[tracks.member <= size].assign(members=lambda rows: np.minimum(rows.members, size))


def _paths(forecast: Forecast) -> tuple[Paths, int]:
    return Paths.counted(forecast), forecast.size


def map_distances(large: pd.DataFrame, small: dict[str, pd.DataFrame], hours: int) -> pd.DataFrame:
    """RMS distances of 50-member strike maps from the large ensemble's; counted `random` members' is 1.

    The large ensemble's first 50 members are left out of its map, so that it is independent.
    """
    squares: dict[tuple[str, str], np.ndarray] = {}
    by_case = {name: {(f.storm, f.init): f for f in forecasts(tracks)} for name, tracks in small.items()}
    for forecast in forecasts(large):
        case = forecast.storm, forecast.init
        if forecast.member[-1] <= _SMALL or not all(case in cases for cases in by_case.values()):
            continue
        rivals = {(name, "counted"): _paths(cases[case]) for name, cases in by_case.items()}
        rivals |= {(name, "smooth"): dress(cases[case].ensemble) for name, cases in by_case.items()}
        everything = [
            _paths(forecast.only(forecast.member > _SMALL, forecast.size - _SMALL)),
            *rivals.values(),
        ]
        frame = frame_around([paths for paths, _ in everything], RADII_KM[0], GRID_DEG)
        true, *maps = (
            strike_counts(paths, frame, RADII_KM, [hours])[:, 0] / size for paths, size in everything
        )
        for key, values in zip(rivals, maps, strict=True):
            squares[key] = squares.get(key, 0) + ((values - true) ** 2).sum(axis=(1, 2))
    rows = [(*key, *np.sqrt(total / squares["random", "counted"])) for key, total in sorted(squares.items())]
    return pd.DataFrame(rows, columns=["sampler", "map", *(f"distance_{radius:g}km" for radius in RADII_KM)])


def _figure(by_lead: pd.DataFrame) -> Figure:
    figure, lead_h = Figure((15, 4), layout="constrained"), by_lead.lead_h[by_lead.lead_h <= 72].max()
    for axes, (name, title) in zip(figure.subplots(1, len(_PANELS)), _PANELS.items(), strict=True):
        for sampler, rows in by_lead[by_lead.lead_h == lead_h].sort_values("size").groupby("sampler"):
            axes.semilogx(rows["size"], rows[name], ".-", label=sampler)
            if f"{name}_low" in rows:
                axes.fill_between(rows["size"], rows[f"{name}_low"], rows[f"{name}_high"], alpha=0.12)
        axes.set(title=f"{title}, {lead_h:g} h", xlabel="Members")
    figure.axes[0].legend()
    return figure


def run(
    study: Study,
    best_tracks: Sequence[Path],
    samplers: Sequence[Sampler],
    sizes: Sequence[int],
    large: Sequence[Sampler],
) -> str:
    """Only the `large` samplers go beyond 50 members."""
    own_sizes = {name: [size for size in sizes if size <= _SMALL or name in large] for name in samplers}
    runs = {
        name: run_ensembles(study, name, max(own), ensemble={"sampler": name})
        for name, own in own_sizes.items()
        if own
    }
    suffix = "-simulated" * study.settings.simulated
    systems = {f"{name}-{size}{suffix}": (name, size) for name in runs for size in own_sizes[name]}
    tracks = make_tracks(
        pd.concat(_first(runs[name], size).assign(system=system) for system, (name, size) in systems.items())
    )
    scores = score(
        tracks, truth(study, best_tracks), all_stages=study.settings.verification.stages == "all", smooth=True
    )
    reference = next((system for system, (_, size) in systems.items() if size == _SMALL), None)
    verification = Verification(scores, list(systems), reference)
    by_lead = verification.summaries["by_lead"]
    by_lead = by_lead.join(pd.DataFrame(systems, ["sampler", "size"]).T.astype({"size": int}), on="system")
    study.write("samplers", by_lead, _figure(by_lead))
    study.write("differences", verification.summaries["differences"])
    text = verification.text()
    largest = max(runs.values(), key=lambda run: run.members.max())
    if "random" in runs and largest.members.max() >= 4 * _SMALL and _SMALL in sizes:
        small = {str(name): _first(run, _SMALL) for name, run in runs.items() if name != "gaussian"}
        distances = map_distances(largest, small, study.settings.forecast.hours)
        study.write("smoothing", distances)
        text += f"\n\n{distances.to_string(index=False, float_format='%.2f')}"
    return text
