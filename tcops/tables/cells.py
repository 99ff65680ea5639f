"""Text cells as numbers, degrees, times and labels. Errors name the line."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
from dateutil import parser as dates

from tcops.errors import InputError, UsageError
from tcops.times import naive_utc, parse_time

_EMPTY = ["", "na", "n/a", "nan", "null", "none", "-"]
FORMULA = ("=", "+", "-", "@", "\t", "\r")


def refuse(cells: pd.Series, bad: Any, problem: str) -> None:
    if np.any(bad):
        line, cell = next(cells[bad].items())
        raise InputError(f"line {line}: {cells.name} {str(cell)[:40]!r} {problem}")


def map_distinct(cells: pd.Series, function: Callable[[Any], Any], dtype: Any) -> pd.Series:
    """Apply a function once for each distinct value."""
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    values = pd.array([function(cell) for cell in distinct], dtype).take(codes)
    return pd.Series(values, cells.index, dtype, cells.name)


def numbers(cells: pd.Series, *, required: bool = False) -> pd.Series:
    """Floats, NaN where empty. A decimal comma is read as a point."""
    if cells.dtype.kind not in "iuf":
        plain = cells.str.replace(",", ".").str.replace("−", "-").mask(cells.str.lower().isin(_EMPTY))
        try:
            values = plain.astype("float64[pyarrow]").astype(float)
        except ValueError:
            values = pd.to_numeric(plain, errors="coerce").astype(float)
        refuse(cells, plain.notna() & ~np.isfinite(values), "is not a number")
    else:
        values = cells.astype(float)
    refuse(cells, required and ~np.isfinite(values), "is missing")
    return values


def degrees(cells: pd.Series, hemispheres: str) -> pd.Series:
    """Latitudes ("NS") or longitudes ("EW"), signed or with a hemisphere's letter."""
    sign: Any = 1
    if cells.dtype.kind not in "iuf":
        upper = cells.str.upper()
        lettered = upper.str.endswith(tuple(hemispheres))
        refuse(cells, lettered & upper.str.startswith(("-", "−")), "has both a sign and a hemisphere")
        sign = np.where(upper.str.endswith(hemispheres[1]), -1, 1)
        cells = upper.mask(lettered, upper.str[:-1]).str.rstrip("° ")
    values = numbers(cells, required=True) * sign
    limit = 90 if hemispheres == "NS" else 360
    refuse(cells, values.abs() > limit, f"is beyond {limit}°")
    return values


def _spelled_time(text: str, day_first: bool) -> datetime | None:
    try:
        return parse_time(text)
    except UsageError:
        pass
    numeric = re.match(r"(\d{1,2})([/.-])(\d{1,2})\2\d{2,4}", text)
    if numeric and (int(numeric[3 if day_first else 1]) > 12 or (numeric[2] == "." and not day_first)):
        return None
    try:
        # Two defaults give two answers if the text leaves part of the date out.
        first, second = (
            dates.parse(text, default=default, dayfirst=day_first and bool(numeric))
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))
        )
    except (ValueError, OverflowError):
        return None
    return naive_utc(first) if first == second else None


def datetimes(cells: pd.Series) -> pd.Series:
    """Naive UTC. Dates such as 02/08/2026 pass only if the column shows which number is the day."""
    if cells.dtype.kind == "M":
        refuse(cells, cells.isna(), "is missing")
        return pd.to_datetime(cells, utc=True).dt.tz_localize(None).astype("datetime64[s]")
    if cells.str.fullmatch(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\dZ?").all():
        readings = [pd.to_datetime(cells.str[:19], format="ISO8601", errors="coerce").astype("datetime64[s]")]
    else:
        readings = [
            map_distinct(cells, lambda text, first=first: _spelled_time(text, first), "datetime64[s]")  # type: ignore[misc]
            for first in (True, False)
        ]
    whole = [reading for reading in readings if reading.notna().all()]
    if not whole:
        refuse(
            cells, min(readings, key=lambda r: r.isna().sum()).isna(), "is not a time like 2026-02-08T00:00"
        )
    refuse(cells, whole[0] != whole[-1], "could be day/month or month/day; write it like 2026-02-08T00:00")
    return whole[0]


def labels(cells: pd.Series) -> pd.Series:
    """Text as it was before `to_csv` made it safe."""
    return map_distinct(
        cells, lambda text: text[1:] if text[:1] == "'" and text[1:2] in FORMULA else text, "str"
    )
