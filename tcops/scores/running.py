"""The running verification of one system in a store.

Each cycle's scores are kept in the state folder under a name that covers all they depend on: the
revision, the baseline and the observed positions. So only what has changed is scored again.
"""

import json
import logging
from dataclasses import dataclass
from datetime import datetime

import pandas as pd
from filelock import FileLock

from tcops import __version__
from tcops.advisories.fixes import make_fixes
from tcops.advisories.identity import identify
from tcops.errors import InputError
from tcops.files import digest, write_bytes
from tcops.scores.cases import Scores, score
from tcops.scores.inputs import baseline_key, fetch_baselines, gather_truth
from tcops.scores.scorecards import publish_scorecards
from tcops.scores.truth import observed_between
from tcops.settings import Settings
from tcops.store.base import Store
from tcops.store.revisions import Revision, cycle_index
from tcops.times import HOUR, label, parse_time
from tcops.tracks.anchor import anchor
from tcops.tracks.bufr import ENSEMBLE, read_bufr
from tcops.tracks.forecasts import forecasts
from tcops.tracks.matching import Observed
from tcops.tracks.read import parse_tracks
from tcops.tracks.table import make_tracks, no_tracks

log = logging.getLogger(__name__)
_FORMAT = 1


@dataclass(frozen=True)
class Update:
    scored: list[str]
    """The cycles that were scored, for the first time or again."""
    scorecards: list[str]
    """Those that were published anew."""


def _truth_digest(observed: Observed, cycle: datetime, hours: int) -> str:
    near = [
        (s.storm, *fix[:3], *fix[4:]) for s, fix in observed.between(cycle - 24 * HOUR, cycle + hours * HOUR)
    ]
    return digest(near)


def _baseline(data: bytes, starts: pd.DataFrame, hours: int, fade_h: float) -> list[pd.DataFrame]:
    """ECMWF's ensemble for the storms that we forecast, raw, and anchored on the same positions as ours."""
    theirs = read_bufr(data)
    theirs = theirs[(theirs.system == ENSEMBLE) & (theirs.lead_h <= hours)]
    ours = Observed(identify(make_fixes(starts)))
    rows = [theirs.iloc[f.rows] for f in forecasts(theirs) if not isinstance(ours.match(f), str)]
    return [*rows, anchor(pd.concat(rows), ours, fade_h)] if rows else []


def _score_cycle(settings: Settings, revision: Revision, observed: Observed, with_baseline: bool) -> Scores:
    manifest, parts = revision.manifest, [no_tracks()]
    for storm in manifest["storms"]:
        parts += [
            parse_tracks(revision.read(f"{storm['folder']}/{name}"), name)
            for name in ("tracks.csv", "anchored.parquet")
        ]
    if with_baseline and (data := revision.store.read(baseline_key(revision.cycle))):
        starts = pd.DataFrame(manifest["storms"]).assign(time=revision.cycle)
        fade_h = manifest["provenance"]["settings"]["products.anchor_hours"]
        parts += _baseline(data, starts, manifest["hours"], fade_h)
    tracks = make_tracks(pd.concat(parts))
    scores = score(tracks, observed, all_stages=settings.verification.stages == "all", smooth=True)
    unfound = [
        (manifest["system"], s["storm"], revision.cycle, "found in no member")
        for s in manifest["storms"]
        if not s["tracked"]
    ]
    rows = _rows(scores)
    return Scores.of(rows | {"unverified": [*rows["unverified"], *unfound]})


def _rows(scores: Scores) -> dict[str, list]:
    return {
        name: table.assign(init=table.init.astype(str)).to_numpy().tolist()
        for name, table in scores.tables().items()
    }


def update_scores(settings: Settings, store: Store, system: str) -> Update:
    """Safe to repeat, and to kill at any point."""
    cycles = cycle_index(store, system)
    stormy = {cycle: summary for cycle, summary in cycles.items() if summary["storms"]}
    if not stormy:
        return Update([], [])
    folder = settings.state / "verification" / f"{system}-{digest(store.locate())}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        times = [parse_time(cycle) for cycle in stormy]
        observed = observed_between(gather_truth(settings, stormy), times[0], times[-1])
        wants_baseline = settings.verification.baseline and "simulated" not in system
        baselines = fetch_baselines(settings, store, times) if wants_baseline else set()
        paths, scored = {}, []
        for time, (cycle, summary) in zip(times, stormy.items(), strict=True):
            inputs = summary, time in baselines, _truth_digest(observed, time, summary["hours"])
            version = digest(_FORMAT, __version__, settings.verification.stages, *inputs)
            path = folder / f"{label(time)}-{version}.json"
            if not path.exists():
                try:
                    scores = _score_cycle(
                        settings, Revision.open(store, summary["manifest"]), observed, time in baselines
                    )
                except InputError as error:
                    log.warning("%s cannot be scored: %s", cycle, error)
                    continue
                write_bytes(path, json.dumps(_rows(scores)).encode())
                scored.append(cycle)
            paths[cycle] = path
        for stale in set(folder.glob("*.json")) - set(paths.values()):
            stale.unlink()
        return Update(scored, publish_scorecards(store, system, cycles, paths, bool(baselines)))
