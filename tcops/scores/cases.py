"""Scores for each system, storm, start and lead."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime
from functools import cache

import numpy as np
import pandas as pd
from numba import njit

from tcops.products.smooth import can_dress, dress
from tcops.products.strike import GRID_DEG, RADII_KM, Paths, first_strikes, frame_around
from tcops.scores.energy import energy_distances_km
from tcops.scores.truth import basin, extrapolation, headings
from tcops.sphere import offset_km
from tcops.times import HOUR
from tcops.tracks.anchor import ANCHORED
from tcops.tracks.ensemble import CIRCLES
from tcops.tracks.forecasts import Forecast, forecasts
from tcops.tracks.matching import Match, Observed, System
from tcops.tracks.table import FORECAST

CASE = ["storm", "init", "lead_h"]
BRIER = [f"brier_{radius:g}km" for radius in RADII_KM]
BRIER_SMOOTH = [f"brier_smooth_{radius:g}km" for radius in RADII_KM]
INSIDE = [f"inside_{share * 100:.0f}" for share in CIRCLES]
CONTROL = "-control"
_RELIABILITY_BINS, _RELIABILITY_H = 10, 120
_COLUMNS = {
    "cases": [
        *FORECAST,
        *("lead_h", "members", "error_km", "along_km", "cross_km", "spread_km", "energy_distance_km"),
        *(*BRIER, *BRIER_SMOOTH, *INSIDE, "ensemble_size", "basin", "truth", "forecast_storm"),
    ],
    "survival": [*FORECAST, "lead_h", "surviving_share"],
    "reliability": [*FORECAST, "bin", "points", "forecast_sum", "observed_sum"],
    "unverified": [*FORECAST, "reason"],
}


@dataclass(frozen=True)
class Scores:
    cases: pd.DataFrame
    survival: pd.DataFrame
    """Also at the leads that too few members reach for a case."""
    reliability: pd.DataFrame
    unverified: pd.DataFrame
    """Each forecast that gave no case, and why."""

    def tables(self) -> dict[str, pd.DataFrame]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def of(cls, rows: Mapping[str, Sequence]) -> "Scores":
        kinds = dict.fromkeys(["system", "storm", "basin", "truth", "forecast_storm", "reason"], "str")
        kinds |= dict.fromkeys(["members", "ensemble_size", "bin", "points"], "int64") | {
            "init": "datetime64[s]"
        }
        tables = {
            name: pd.DataFrame(rows.get(name, []), columns=columns) for name, columns in _COLUMNS.items()
        }
        return cls(
            **{name: table.astype({c: kinds.get(c, float) for c in table}) for name, table in tables.items()}
        )


@njit(cache=True)
def _brier(predicted: np.ndarray, observed: np.ndarray, size: int) -> np.ndarray:
    """[radii, leads] from first strikes, [leads, radii, points]."""
    out = np.empty((predicted.shape[1], len(predicted)))
    for radius in range(len(out)):
        excess = np.zeros(predicted.shape[2], np.int64)
        for lead in range(len(predicted)):
            total = 0
            for point in range(len(excess)):
                excess[point] += predicted[lead, radius, point] - size * observed[lead, radius, point]
                total += excess[point] ** 2
            out[radius, lead] = total / size**2
    return out


def _first_strikes(members: Paths, truth: Paths, leads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of both, [leads, radii, points] on one frame."""
    both = members.until(leads[-1]), truth.until(leads[-1])
    frame = frame_around(both, RADII_KM[0], GRID_DEG)
    predicted, observed = (
        first_strikes(paths, frame, RADII_KM, leads.tolist()).reshape(len(leads), len(RADII_KM), -1)
        for paths in both
    )
    return predicted, observed


def _path_from(system: System, init: datetime) -> Paths:
    fixes = [
        ((fix.time - init) / HOUR, fix.lat, fix.lon) for fix in system.fixes.values() if fix.time >= init
    ]
    return Paths.of(np.zeros(len(fixes)), *np.transpose(fixes))


class _Scorer:
    def __init__(self, all_stages: bool, smooth: bool) -> None:
        self.rows: dict[str, list] = {name: [] for name in _COLUMNS}
        self._all_stages, self._smooth = all_stages, smooth
        self._headings = cache(headings)

    def _verifies(self, system: System, time: datetime) -> bool:
        return time in system.fixes and (self._all_stages or system.fixes[time].tropical)

    def add(self, forecast: Forecast, system: System, usual_leads: Sequence[float] = ()) -> str | None:
        """Returns why there is no case, if there is none."""
        init, ensemble = forecast.init, forecast.ensemble
        if not self._all_stages and not self._verifies(system, init):
            return (
                "not tropical or subtropical at the start"
                if init in system.fixes
                else "not observed at the start"
            )
        head = forecast.system, system.storm, init
        present = dict(zip(ensemble.leads, ensemble.present, strict=True))
        for lead in usual_leads if forecast.size else ():
            if self._verifies(system, init + lead * HOUR):
                self.rows["survival"].append((*head, lead, present.get(lead, 0) / forecast.size))
        times = [init + float(lead) * HOUR for lead in ensemble.leads]
        steps = [k for k, time in enumerate(times) if ensemble.counts[k] and self._verifies(system, time)]
        if not steps:
            return "no lead has both enough members and an observed position that verifies"

        fixes, leads = [system.fixes[times[k]] for k in steps], ensemble.leads[steps]
        lat, lon = ensemble.mean_lat_lon
        east, north = offset_km(
            [fix.lat for fix in fixes], [fix.lon for fix in fixes], lat[steps], lon[steps]
        ).T
        ahead = np.array([self._headings(system)[fix.time] for fix in fixes]).T
        error = np.hypot(east, north)
        truth = _path_from(system, init)
        predicted, observed = _first_strikes(Paths.counted(forecast), truth, leads)
        smooth_brier = np.full((len(RADII_KM), len(leads)), np.nan)
        if self._smooth and can_dress(forecast):
            dressed, size = dress(ensemble)
            smooth_brier = _brier(*_first_strikes(dressed, truth, leads), size)
        circles = [ensemble.circle_km(share)[steps] for share in CIRCLES]
        columns = (
            leads,
            ensemble.present[steps],
            error,
            east * ahead[0] + north * ahead[1],
            east * ahead[1] - north * ahead[0],
            ensemble.spread_km[steps],
            energy_distances_km(ensemble.points[steps], np.array([fix.point for fix in fixes])),
            *_brier(predicted, observed, ensemble.size),
            *smooth_brier,
            *(np.where(np.isnan(radius), np.nan, error <= radius) for radius in circles),
        )
        where = basin(system)
        for fix, *values in zip(fixes, *columns, strict=True):
            self.rows["cases"].append((*head, *values, ensemble.size, where, fix.quality, forecast.storm))
        if forecast.size and (last := np.searchsorted(leads, _RELIABILITY_H, "right")):
            struck = predicted[:last, 0].sum(axis=0) / forecast.size
            self._add_reliability(head, struck, observed[:last, 0].sum(axis=0))
        return None

    def _add_reliability(self, head: tuple, predicted: np.ndarray, observed: np.ndarray) -> None:
        """Only points with a forecast above zero count: the zeros are as many as the map is large."""
        predicted, observed = predicted[predicted > 0], observed[predicted > 0]
        bins = np.ceil(predicted * _RELIABILITY_BINS - 1e-9).astype(int) - 1
        sums = [np.bincount(bins, weights, _RELIABILITY_BINS) for weights in (None, predicted, observed)]
        self.rows["reliability"] += [
            (*head, k, *values) for k, values in enumerate(zip(*sums, strict=True)) if values[0]
        ]


def _matched(tracks: pd.DataFrame, observed: Observed, unverified: list) -> Iterator[tuple[Forecast, System]]:
    """At most one forecast for each system, observed storm and start."""
    rivals: dict[tuple, list[tuple[Forecast, Match]]] = defaultdict(list)
    for forecast in forecasts(tracks):
        match = observed.match(forecast)
        if isinstance(match, str):
            unverified.append((forecast.system, forecast.storm, forecast.init, f"unmatched: {match}"))
        else:
            rivals[forecast.system, match.system.key, forecast.init].append((replace(forecast), match))
    for candidates in rivals.values():
        (forecast, match), *others = sorted(
            candidates, key=lambda c: (not c[1].by_id, -len(c[0].member), c[1].distance_km)
        )
        reason = f"the same storm as {forecast.storm}, which is scored"
        unverified += [(other.system, other.storm, other.init, reason) for other, _ in others]
        yield replace(forecast), match.system


def control_name(system: str) -> str:
    return system.removesuffix(ANCHORED) + CONTROL + ANCHORED * system.endswith(ANCHORED)


def score(
    tracks: pd.DataFrame, observed: Observed, *, all_stages: bool = False, smooth: bool = False
) -> Scores:
    """Each ensemble's control and the extrapolation baseline are scored too, as systems of their own.

    `smooth` adds the Brier scores of the smooth probabilities, which takes several times as long.
    """
    scorer = _Scorer(all_stages, smooth)
    usual_leads = {system: np.unique(leads).tolist() for system, leads in tracks.groupby("system").lead_h}
    starts: dict[tuple[System, datetime], set[float]] = defaultdict(set)
    given = set(usual_leads)
    ensembles = set(tracks.system[tracks.member > 0].unique())
    for forecast, system in _matched(tracks, observed, scorer.rows["unverified"]):
        starts[system, forecast.init].update(np.unique(forecast.lead_h))
        is_ensemble = forecast.size or forecast.system in ensembles
        if is_ensemble and (forecast.member == 0).any() and control_name(forecast.system) not in given:
            scorer.add(replace(forecast.control, system=control_name(forecast.system)), system)
        if reason := scorer.add(forecast, system, usual_leads[forecast.system]):
            scorer.rows["unverified"].append((forecast.system, forecast.storm, forecast.init, reason))
    for (system, init), leads in starts.items():
        if (
            baseline := extrapolation(system, init, np.array(sorted(leads)))
        ) and baseline.system not in given:
            scorer.add(baseline, system)
    scores = Scores.of(scorer.rows)
    return replace(scores, cases=scores.cases.sort_values(["system", *CASE], ignore_index=True))
