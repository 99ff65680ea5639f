"""A cycle's storm list, from the user's file or from the TCVitals feeds."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import pandas as pd

from tcops.advisories.active import HISTORY, StormList, active_storms, confirm_quiet
from tcops.advisories.fixes import ADVISORY, make_fixes
from tcops.advisories.identity import identify
from tcops.advisories.read import parse_fixes, read_fixes
from tcops.errors import MissingData, ServiceFailure, StormListUnavailable
from tcops.files import write_bytes
from tcops.settings import Settings
from tcops.times import STEP, iso, label, now
from tcops.web import Mirrors, fill_key

log = logging.getLogger(__name__)


def _fetch(settings: Settings, roots: Sequence[str], keys: Sequence[str], keep_as: str) -> pd.DataFrame:
    def parse(body: bytes) -> pd.DataFrame:
        fixes = parse_fixes(body, "the answer")
        if len(fixes):
            write_bytes(settings.state / "advisories" / f"{keep_as}.tcvitals", body)
        return fixes

    return Mirrors(roots, settings.http).fetch(keys, parse)


def kept_fixes(settings: Settings, since: datetime, until: datetime) -> pd.DataFrame:
    """The advisories fetched so far. They let a storm be known again when it is renumbered."""
    paths = sorted((settings.state / "advisories").glob("*.tcvitals"))
    years = {str(year) for year in range(since.year, until.year + 1)}
    wanted = [path for path in paths if path.stem in years or label(since) <= path.stem <= label(until)]
    return pd.concat([make_fixes(), *(read_fixes(path) for path in wanted)])


def _from_feeds(settings: Settings, cycle: datetime) -> StormList:
    """An empty file alone proves nothing, for NCEP also writes one when its quality control fails."""
    keys = settings.advisories
    feeds = (
        ("NCEP's TCVitals for the cycle", settings.gfs.roots, keys.keys, label(cycle)),
        ("the season's TCVitals", keys.season_roots, [keys.season_key], str(cycle.year)),
    )
    answers, faults = {}, []
    for origin, roots, templates, keep_as in feeds:
        try:
            answers[origin] = fixes = _fetch(
                settings, roots, [fill_key(key, cycle) for key in templates], keep_as
            )
        except (MissingData, ServiceFailure) as error:
            faults.append(f"{origin}: {error}")
            continue
        if (fixes.time == cycle).any():
            past = kept_fixes(settings, cycle - HISTORY, cycle)
            return active_storms(
                pd.concat([past[past.time < cycle], fixes], ignore_index=True), cycle, origin
            )
        faults.append(f"{origin}: no storm at {iso(cycle)}")
    season = answers.get(feeds[1][0], make_fixes())
    if season.empty or not (len(answers) == len(feeds) or season.time.max() > cycle):
        raise StormListUnavailable("; ".join(faults))
    confirm_quiet(kept_fixes(settings, cycle - HISTORY, cycle), cycle, "TCVitals")
    return StormList([], " and ".join(answers))


def recent_fixes(settings: Settings, cycle: datetime) -> pd.DataFrame:
    """For products: the identified fixes up to a cycle, and the advisories of the next 12 h that are out."""
    until = min(cycle + 2 * STEP, now())
    if settings.storms:
        fixes = read_fixes(settings.storms, settings.verification.agency, fill=True)
    else:
        hasty = settings.model_copy(update={"http": settings.http.model_copy(update={"attempts": 1})})
        for time in (time for time in (cycle + STEP, cycle + 2 * STEP) if time <= until):
            with suppress(MissingData, ServiceFailure):
                _fetch(
                    hasty,
                    settings.gfs.roots,
                    [fill_key(key, time) for key in settings.advisories.keys],
                    label(time),
                )
        fixes = kept_fixes(settings, cycle - HISTORY, until)
    newer = (fixes.time <= until) & (fixes.quality == ADVISORY)
    return identify(fixes[(fixes.time >= cycle - HISTORY) & ((fixes.time <= cycle) | newer)])


def _unavailable(error: StormListUnavailable) -> StormList:
    return StormList([], "", faults=[f"storm list unavailable: {error}"])


def _from_file(path: Path, agency: str, cycle: datetime) -> StormList:
    fixes = read_fixes(path, agency, fill=True)
    listed = active_storms(fixes, cycle, path.name)
    if listed.storms or fixes.empty:
        return listed
    log.warning(
        "%s has no fix for %s; it runs from %s to %s",
        path,
        *map(iso, (cycle, fixes.time.min(), fixes.time.max())),
    )
    try:
        confirm_quiet(fixes, cycle, path.name)
    except StormListUnavailable as error:
        listed = _unavailable(error)
    # A best track's quiet days belong to the same system as its other days.
    return replace(listed, hindsight=bool((fixes.quality != ADVISORY).any()))


def storm_list(settings: Settings, cycle: datetime) -> StormList:
    """An unavailable list comes back with no storms and a fault; a quiet day with neither."""
    if settings.storms:
        return _from_file(settings.storms, settings.verification.agency, cycle)
    try:
        return _from_feeds(settings, cycle)
    except StormListUnavailable as error:
        return _unavailable(error)
