"""The scorecards in the store: the last 30 days, and each season."""

import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from tcops.atcf import ID
from tcops.files import digest
from tcops.scores.cases import Scores
from tcops.scores.report import Verification
from tcops.source.ecmwf import CREDIT
from tcops.store.base import Store
from tcops.store.revisions import Json, Revision, read_json, versioned
from tcops.times import iso, now, parse_time

_RECENT = timedelta(days=30)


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


def publish_scorecards(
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
