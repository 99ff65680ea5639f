"""Tables derived from the per-case scores, each on the cases that its systems share."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from tcops.scores.cases import BRIER, BRIER_SMOOTH, CASE, INSIDE, Scores, control_name
from tcops.scores.inference import interval, paired_t_test
from tcops.scores.samples import Sample
from tcops.scores.truth import EXTRAPOLATION

COMPARED = ["error_km", "energy_distance_km", *BRIER]
_MEANS = [
    "error_km",
    "along_km",
    "cross_km",
    "spread_km",
    "energy_distance_km",
    *BRIER,
    *BRIER_SMOOTH,
    *INSIDE,
]


def _beside(cases: pd.DataFrame, everything: pd.DataFrame, systems: pd.Series) -> pd.Series:
    """Another system's error in each case, NaN where it has none."""
    keys = pd.MultiIndex.from_frame(cases[CASE].assign(system=systems))
    return pd.Series(everything.set_index([*CASE, "system"]).error_km.reindex(keys).to_numpy(), cases.index)


def _sampled(scores: Scores, samples: Sequence[Sample]) -> pd.DataFrame:
    cases = pd.concat(
        [scores.cases[:0].assign(sample=""), *(s.cases.assign(sample=s.name) for s in samples)],
        ignore_index=True,
    )
    baseline = _beside(cases, scores.cases, EXTRAPOLATION)
    return cases.assign(
        month=cases.init.to_numpy().astype("datetime64[M]").astype(str),
        control_error_km=_beside(cases, scores.cases, cases.system.map(control_name)),
        baseline=baseline,
        error_beside_baseline=cases.error_km.where(baseline.notna()),
        variance=(cases.members + 1) / cases.members * cases.spread_km**2,
        error_beside_spread=cases.error_km.where(cases.spread_km.notna()),
        square_beside_spread=cases.error_km.where(cases.spread_km.notna()) ** 2,
    )


def _ratio(top: pd.Series, bottom: pd.Series) -> pd.Series:
    return top / bottom.where(bottom > 0.01)


def _means(cases: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    groups = cases.groupby(["sample", *by, "system", "lead_h"])
    mean = groups.mean(numeric_only=True)
    table = pd.DataFrame({"cases": groups.size(), "storms": groups.storm.nunique()}).join(
        mean[[*_MEANS, "control_error_km"]]
    )
    return table.assign(
        spread_skill=_ratio(mean.spread_km, mean.error_beside_spread),
        spread_skill_rms=np.sqrt(_ratio(mean.variance, mean.square_beside_spread)),
        skill_percent=100 * (1 - _ratio(mean.error_beside_baseline, mean.baseline)),
        skill_cases=groups.baseline.count(),
    ).reset_index()


def _by_lead(cases: pd.DataFrame, scores: Scores) -> pd.DataFrame:
    table = _means(cases, [])
    storms, groups = pd.factorize(cases.storm)[0], cases.groupby(["sample", "system", "lead_h"]).indices
    for name in COMPARED[:2]:
        values = cases[name].to_numpy()
        rows = (groups[key] for key in zip(table["sample"], table.system, table.lead_h, strict=True))
        bounds = np.reshape([interval(values[k], storms[k]) for k in rows], (-1, 2))
        table[[f"{name}_low", f"{name}_high"]] = np.maximum(bounds, 0)
    survival = scores.survival.merge(cases[["sample", "system", "storm", "init"]].drop_duplicates())
    return table.merge(
        survival.groupby(["sample", "system", "lead_h"], as_index=False).surviving_share.mean(), how="left"
    )


def _differences(sample: Sample) -> Iterator[tuple]:
    reference = sample.cases[sample.cases.system == sample.reference].sort_values(CASE)
    storms, by_lead = pd.factorize(reference.storm)[0], reference.groupby("lead_h").indices
    theirs = reference[COMPARED].to_numpy().T
    for system in (name for name in sample.systems if name != sample.reference):
        ours = sample.cases[sample.cases.system == system].sort_values(CASE)[COMPARED].to_numpy().T
        for name, own, base in zip(COMPARED, ours, theirs, strict=True):
            for lead_h, k in by_lead.items():
                if base[k].mean() > 0.01:
                    change, p = own[k] - base[k], paired_t_test(own[k] - base[k])
                    relative = 100 * np.array(
                        [change.sum() / base[k].sum(), *interval(change, storms[k], base[k])]
                    )
                    level = 95 if p < 0.05 else 90 if p < 0.1 else 0
                    yield sample.name, system, sample.reference, name, lead_h, len(k), *relative, p, level


def _reliability(cases: pd.DataFrame, scores: Scores) -> pd.DataFrame:
    rows = scores.reliability.merge(cases[["sample", "system", "storm", "init"]].drop_duplicates())
    sums = rows.groupby(["sample", "system", "bin"])[["points", "forecast_sum", "observed_sum"]].sum()
    table = {
        "points": sums.points,
        "forecast": sums.forecast_sum / sums.points,
        "observed": sums.observed_sum / sums.points,
    }
    return pd.DataFrame(table).reset_index()


def summarise(scores: Scores, samples: Sequence[Sample]) -> dict[str, pd.DataFrame]:
    cases = _sampled(scores, samples)
    columns = [
        "sample",
        "system",
        "reference",
        "score",
        "lead_h",
        "cases",
        "difference_percent",
        "low",
        "high",
        "p_value",
        "significant_at",
    ]
    return {
        "by_lead": _by_lead(cases, scores),
        **{f"by_{by}": _means(cases, [by]) for by in ("basin", "storm", "month")},
        "differences": pd.DataFrame(
            [row for sample in samples for row in _differences(sample)], columns=columns
        ),
        "reliability": _reliability(cases, scores),
    }
