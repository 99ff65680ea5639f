"""The running verification of one system in a store.

Each cycle's scores are kept in the state folder under a name that covers all they depend on: the
revision, the baseline and the observed positions. So only what has changed is scored again.
"""

import json
import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import pandas as pd
from filelock import FileLock

from tcops import __version__
from tcops.advisories.fixes import make_fixes
from tcops.advisories.identity import identify
from tcops.atcf import ID
from tcops.errors import InputError
from tcops.files import digest, write_bytes
from tcops.scores.cases import Scores, score
from tcops.scores.inputs import baseline_key, fetch_baselines, gather_truth
from tcops.scores.report import Verification
from tcops.scores.truth import observed_between
from tcops.settings import Settings
from tcops.source.ecmwf import CREDIT
from tcops.store.base import Store
from tcops.store.revisions import Json, Revision, cycle_index, read_json, versioned
from tcops.times import HOUR, iso, label, now, parse_time
from tcops.tracks.anchor import anchor
from tcops.tracks.bufr import ENSEMBLE, read_bufr
from tcops.tracks.forecasts import forecasts
from tcops.tracks.matching import Observed
from tcops.tracks.read import parse_tracks
from tcops.tracks.table import make_tracks, no_tracks

log = logging.getLogger(__name__)
_FORMAT = 1
_LONGEST = 360 * HOUR
_RECENT = timedelta(days=30)


@dataclass(frozen=True)
class Update:
    scored: list[str]
    """The cycles that were scored, for the first time or again."""
    scorecards: list[str]
    """Those that were published anew."""


def _truth_digest(observed: Observed, cycle: datetime) -> str:
    near = [(s.storm, *fix[:3], *fix[4:]) for s, fix in observed.between(cycle - 24 * HOUR, cycle + _LONGEST)]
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
    return Scores.of(_rows(scores) | {"unverified": [*_rows(scores)["unverified"], *unfound]})


def _rows(scores: Scores) -> dict[str, list]:
    return {
        name: table.assign(init=table.init.astype(str)).to_numpy().tolist()
        for name, table in scores.tables().items()
    }


def _season(storm: str, init: datetime) -> int:
    return int(match[3]) if (match := ID.match(storm)) else init.year


def _periods(cycles: dict[str, Json]) -> Iterator[tuple[str, str, list[str], int | None]]:
    """Each scorecard's name, title, cycles and season."""
    times = {cycle: parse_time(cycle) for cycle in cycles}
    newest = max(times.values())
    yield (
        "30-days",
        f"the 30 days to {newest:%Y-%m-%d %H} UTC",
        [c for c in cycles if times[c] > newest - _RECENT],
        None,
    )
    seasons = {
        cycle: {_season(storm["storm"], times[cycle]) for storm in cycles[cycle]["storms"]}
        for cycle in cycles
    }
    for year in sorted(set().union(*seasons.values())):
        yield (
            f"season-{year}",
            f"the {year} season",
            [cycle for cycle in cycles if year in seasons[cycle]],
            year,
        )


def _load(paths: list[Path], season: int | None) -> dict[str, list]:
    rows: dict[str, list] = defaultdict(list)
    for path in paths:
        for name, kept in json.loads(path.read_bytes()).items():
            rows[name] += [
                row for row in kept if season in (None, _season(row[1], datetime.fromisoformat(row[2])))
            ]
    return rows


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
            inputs = (
                summary["manifest"],
                summary["published"],
                time in baselines,
                _truth_digest(observed, time),
            )
            path = (
                folder
                / f"{label(time)}-{digest(_FORMAT, __version__, settings.verification.stages, *inputs)}.json"
            )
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
        return Update(scored, _publish(store, system, cycles, paths, bool(baselines)))


def _publish(
    store: Store, system: str, cycles: dict[str, Json], paths: dict[str, Path], has_baseline: bool
) -> list[str]:
    index_key = f"{system}/verification/scorecards.json"
    cards: dict[str, Json] = (read_json(store, index_key) or {}).get("scorecards", {})
    credits = Revision.open(store, list(cycles.values())[-1]["manifest"]).manifest["provenance"]["licences"]
    published = []
    made: dict[str, Verification] = {}
    for name, title, members, season in _periods(cycles):
        parts = [paths[cycle] for cycle in members if cycle in paths]
        version = digest(title, [path.name for path in parts])
        if cards.get(name, {}).get("version") == version:
            continue
        rows = _load(parts, season)
        # Early in a season the two scorecards hold the same cases, and share their figures.
        verification = made.setdefault(digest(rows), Verification(Scores.of(rows)))
        files = verification.files(
            f"{system}: {title}", list(dict.fromkeys([*credits, *[CREDIT] * has_baseline]))
        )
        for file, data in files.items():
            store.write(f"{system}/verification/{name}/{file}", data)
        own = verification.scores.cases.query("system == @system")
        counts = {"cases": len(own), "truth": own.truth.value_counts().to_dict()}
        cards[name] = {
            "title": title,
            "version": version,
            "updated": iso(now()),
            "files": sorted(files),
            **counts,
        }
        published.append(name)
    if published:
        store.write(index_key, versioned({"scorecards": cards}))
    return published
