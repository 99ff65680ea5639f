"""`status.json`: where the operation stands, for a monitor."""

from datetime import datetime

from tcops.settings import Settings, public_text
from tcops.store.base import Store
from tcops.store.revisions import parse_json, versioned
from tcops.times import CYCLE, HOUR, iso, now

KEY = "status.json"


def overdue_after(cycle: datetime, settings: Settings) -> str:
    """By when the cycle after this one should have been published."""
    return iso(cycle + CYCLE + settings.schedule.finish_hours * HOUR)


def report_status(
    store: Store, settings: Settings, cycle: datetime, state: str, message: str, manifest: str = ""
) -> None:
    """`state` is waiting, complete, degraded or failed. A late run never hides a newer cycle's news."""

    def change(old: bytes | None) -> bytes | None:
        before = parse_json(old, KEY) if old else {}
        status = {key: value for key, value in before.items() if key != "schema_version"}
        if iso(cycle) >= status.get("cycle", ""):
            status |= {
                "cycle": iso(cycle),
                "state": state,
                "message": public_text(message),
                "updated": iso(now()),
            }
        if manifest and iso(cycle) >= status.get("published_cycle", ""):
            status |= {
                "published_cycle": iso(cycle),
                "manifest": manifest,
                "overdue_after": overdue_after(cycle, settings),
            }
        status.setdefault("overdue_after", overdue_after(cycle - CYCLE, settings))
        return versioned(status)

    store.update(KEY, change)
