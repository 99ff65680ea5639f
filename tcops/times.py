"""Times. Inside tcops every datetime is naive and means UTC."""

import re
from datetime import UTC, datetime, timedelta

from tcops.errors import UsageError

HOUR = timedelta(hours=1)
STEP_H = 6
STEP = STEP_H * HOUR
CYCLE_H = 12
CYCLE = CYCLE_H * HOUR


def naive_utc(time: datetime) -> datetime:
    return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time


def now() -> datetime:
    return naive_utc(datetime.now(UTC))


def parse_time(text: str) -> datetime:
    """Read ISO 8601 or YYYYMMDDHH."""
    spelled = re.sub(r"^(\d{8})(\d{2}|\d{4})Z?$", r"\1T\2", text.strip().upper().removesuffix(" UTC"))
    try:
        return naive_utc(datetime.fromisoformat(spelled))
    except ValueError:
        raise UsageError(f"{text!r} is not a time; write it like 2026-02-08T00") from None


def parse_cycle(text: str) -> datetime:
    cycle = parse_time(text)
    if cycle != last_cycle(cycle):
        raise UsageError(f"cycles are at 00 and 12 UTC, and {iso(cycle)} is neither")
    return cycle


def last_cycle(time: datetime) -> datetime:
    """The latest 00 or 12 UTC that is not after `time`."""
    return datetime(time.year, time.month, time.day, time.hour // CYCLE_H * CYCLE_H)


def iso(time: datetime) -> str:
    return f"{time:%Y-%m-%dT%H:%M:%S}Z"


def label(time: datetime) -> str:
    """The form used in file and folder names, which sorts by time."""
    return f"{time:%Y-%m-%dT%H}"
