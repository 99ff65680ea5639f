"""Which lag gives a spread that matches the error."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tcops.errors import MissingData
from tcops.scores.cases import score
from tcops.scores.report import Verification
from tcops.studies.ensembles import run_ensembles, truth
from tcops.studies.study import Study
from tcops.tracks.table import make_tracks

LAGS_H = (12, 24, 36, 48, 72)


def over_leads(by_lead: pd.DataFrame) -> pd.DataFrame:
    """For each lag, means from day 1 on, weighted by cases. The ratio's is geometric."""
    rows = by_lead[by_lead.lead_h >= min(24, by_lead.lead_h.max())].dropna(subset="spread_skill_rms")
    if rows.empty:
        raise MissingData("no case verifies at all of the lags")
    columns = rows[["error_km", "spread_km", "energy_distance_km"]].assign(
        spread_skill_rms=np.log(rows.spread_skill_rms)
    )
    means = (
        columns.mul(rows.cases, axis=0)
        .groupby(rows.lag_h)
        .sum()
        .div(rows.cases.groupby(rows.lag_h).sum(), axis=0)
    )
    return means.assign(spread_skill_rms=np.exp(means.spread_skill_rms))


def recommend(means: pd.DataFrame) -> str:
    ratio = means.spread_skill_rms
    best = np.log(ratio).abs().idxmin()
    advice = (
        f"Use library.lag_hours={best}: its RMS spread-skill ratio, {ratio[best]:.2f}, is the nearest to 1."
    )
    if ratio.min() > 1 or ratio.max() < 1:
        advice += f" No lag reaches 1, so also multiply ensemble.scale by about {1 / ratio[best]:.2f}."
    return f"{advice} The energy distance is lowest at {means.energy_distance_km.idxmin()} h."


def run(study: Study, best_tracks: Sequence[Path], lags_h: Sequence[int] = LAGS_H) -> str:
    parts = [
        run_ensembles(study, f"lag{lag}", study.settings.members, library={"lag_hours": lag})
        for lag in lags_h
    ]
    tracks = make_tracks(pd.concat(parts))
    scores = score(tracks, truth(study, best_tracks), all_stages=study.settings.verification.stages == "all")
    by_lead = Verification(scores, list(tracks.system.unique())).summaries["by_lead"]
    by_lead.insert(0, "lag_h", by_lead.system.str.extract(r"(\d+)")[0].astype(int))
    figure, means = Figure((10, 4), layout="constrained"), over_leads(by_lead)
    error, ratio = figure.subplots(1, 2)
    for lead_h, rows in (
        by_lead[(by_lead.lead_h % 24 == 0) & (by_lead.lead_h > 0)].sort_values("lag_h").groupby("lead_h")
    ):
        error.plot(rows.lag_h, rows.error_km, ".-")
        ratio.plot(rows.lag_h, rows.spread_skill_rms, ".-", label=f"at {lead_h:g} h")
    ratio.axhline(1, color="grey", linewidth=0.6, label="reliable")
    error.set(xlabel="Lag (h)", ylabel="Error of the ensemble mean (km)")
    ratio.set(xlabel="Lag (h)", ylabel="RMS spread-skill ratio")
    ratio.legend()
    study.write("lag", by_lead, figure)
    return f"{means.to_string(float_format='%.2f')}\n{recommend(means)}"
