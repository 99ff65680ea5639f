"""What the running verification fetches: best tracks, and ECMWF's ensemble as the standing baseline."""

import logging
import time
from datetime import datetime, timedelta
from pathlib import Path

import pandas as pd

from tcops.advisories.feeds import kept_fixes
from tcops.advisories.fixes import make_fixes
from tcops.advisories.read import parse_fixes, read_fixes
from tcops.errors import InputError, NotPublished, PartlyFailing, ServiceFailure
from tcops.files import write_bytes
from tcops.settings import Settings
from tcops.source.ecmwf import key_stem
from tcops.store.base import Store
from tcops.store.revisions import Json
from tcops.times import iso, label, now, parse_time
from tcops.tracks.bufr import read_bufr
from tcops.web import Mirrors

log = logging.getLogger(__name__)
_REFRESH_S = 86_400
_BASELINE_DUE = timedelta(days=3)


def _ibtracs(settings: Settings) -> list[Path]:
    """The copies in the state folder, the newest last.

    This year's is renewed daily. Earlier years' stay, since old storms drop off the service's list.
    """
    path, wanted = settings.state / "ibtracs" / f"{now().year}.csv", settings.verification

    def check(body: bytes) -> bytes:
        if parse_fixes(body, wanted.ibtracs_key, wanted.agency).empty:
            raise InputError("it holds no fix")
        return body

    if wanted.ibtracs_roots and (not path.exists() or time.time() - path.stat().st_mtime > _REFRESH_S):
        try:
            write_bytes(path, Mirrors(wanted.ibtracs_roots, settings.http).fetch([wanted.ibtracs_key], check))
        except (NotPublished, ServiceFailure) as error:
            log.warning("IBTrACS could not be renewed: %s", error)
    return sorted(path.parent.glob("*.csv"))


def gather_truth(settings: Settings, cycles: dict[str, Json]) -> pd.DataFrame:
    """Every known position. The revisions' own starting points fill what the others lack."""
    starts = [
        storm | {"time": parse_time(cycle)}
        for cycle, summary in cycles.items()
        for storm in summary["storms"]
    ]
    table = pd.DataFrame(starts)
    paths = [Path(name) for name in settings.verification.best_tracks] + (
        [] if settings.offline else _ibtracs(settings)
    )
    advisories = (
        read_fixes(settings.storms, settings.verification.agency)
        if settings.storms
        else kept_fixes(settings, table.time.min() - timedelta(days=1), now())
    )
    known = pd.concat([advisories, *(read_fixes(path, settings.verification.agency) for path in paths)])
    own = make_fixes(table, tropical=~table.invest)
    covered = pd.MultiIndex.from_frame(own[["storm", "time"]]).isin(
        pd.MultiIndex.from_frame(known[["storm", "time"]])
    )
    return pd.concat([own[~covered], known], ignore_index=True)


def baseline_key(cycle: datetime) -> str:
    return f"baseline/ecmwf/{label(cycle)}.bufr"


def fetch_baselines(settings: Settings, store: Store, cycles: list[datetime]) -> set[datetime]:
    """The cycles whose baseline is in the store, after fetching what is due. Mirrors drop old runs."""
    held = set(store.find("baseline/ecmwf", "*.bufr"))
    mirrors = Mirrors(settings.ecmwf.roots, settings.http)

    def check(body: bytes) -> bytes:
        read_bufr(body)
        return body

    for cycle in reversed(cycles) if not settings.offline else ():
        never = settings.state / "verification" / "no-baseline" / label(cycle)
        if baseline_key(cycle) in held or never.exists():
            continue
        keys = [key_stem(settings.ecmwf.key, cycle, hours, "enfo", "tf") + ".bufr" for hours in (360, 240)]
        try:
            store.write(baseline_key(cycle), mirrors.fetch(keys, check))
            held.add(baseline_key(cycle))
        except NotPublished:
            if now() - cycle > _BASELINE_DUE:
                write_bytes(never, b"")
        except ServiceFailure as error:
            log.warning("ECMWF's tracks for %s could not be fetched: %s", iso(cycle), error)
            if not isinstance(error, PartlyFailing):
                break
    return {cycle for cycle in cycles if baseline_key(cycle) in held}
