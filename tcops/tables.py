"""CSV tables as people save them, and as tcops writes them."""

import csv
import io
import re
from collections.abc import Callable, Collection, Mapping
from datetime import datetime
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
from dateutil import parser as dates

from tcops.errors import InputError, UsageError
from tcops.times import iso, naive_utc, parse_time

Columns = Mapping[str, str]
"""For each column, the space-separated headings that it may have, the likeliest first."""

_TITLE_LINES = 200
_EMPTY = ["", "na", "n/a", "nan", "null", "none", "-"]
_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def _heading(cell: str) -> str:
    """`Lat (°N)` is `lat`; `Lon (°W)` is no heading that tcops knows, for its sign would be wrong."""
    cell = re.sub(r"[(\[]\s*(utc|z|h|°|deg\w*)?[ _]?(n|e|north|east)?\s*[)\]]", "", cell.lower())
    return re.sub(r"\W+", "_", cell.strip()).strip("_")


def find_header(
    text: str, columns: Columns, required: Collection[str]
) -> tuple[int, str, dict[int, str]] | None:
    """Where the rows start, their separator, and which position holds which column."""
    at = 0
    for line in islice(io.StringIO(text[:1_000_000]), _TITLE_LINES):
        at += len(line)
        for separator in ",;\t| ":
            row = next(
                csv.reader([line[:20_000].strip("\n")], delimiter=separator, skipinitialspace=True), []
            )
            cells = [_heading(cell) for cell in row]
            spelled = {
                name: [h for h in headings.split() if h in cells] for name, headings in columns.items()
            }
            if all(spelled[name] for name in required):
                if twice := [found[0] for found in spelled.values() if found and cells.count(found[0]) > 1]:
                    raise InputError(f"it has two columns called {twice[0]}")
                return (
                    at - len(line),
                    separator,
                    {cells.index(f[0]): name for name, f in spelled.items() if f},
                )
    return None


def _parse(text: str, separator: str, title_lines: int, positions: list[int]) -> pd.DataFrame:
    if f"{separator}\n" in text:  # spreadsheets pad rows with empty cells
        text = re.sub("{0}(?<!{0}{0}){0}*\n".format(re.escape(separator)), "\n", text)
    table = pd.read_csv(
        io.BytesIO(text.encode()),
        sep=r"\s+" if separator == " " else separator,
        header=None,
        skiprows=title_lines,
        dtype=str,
        na_filter=False,
        skipinitialspace=True,
        skip_blank_lines=False,
    )
    return table[positions].set_axis(table.index + title_lines + 1)


def _parse_wide(text: str, separator: str, title_lines: int, positions: list[int]) -> pd.DataFrame:
    names, uneven = [f"f{position}" for position in positions], {}

    def take_uneven(row: arrow_csv.InvalidRow) -> str:
        cells = next(csv.reader([row.text], delimiter=separator))
        uneven[row.number] = [cells[k] if k < len(cells) else "" for k in positions]
        return "error" if any(cells[1:]) and len(cells) <= max(positions) + 1 else "skip"

    table = arrow_csv.read_csv(
        pa.BufferReader(text.encode()),
        arrow_csv.ReadOptions(use_threads=False, skip_rows=title_lines, autogenerate_column_names=True),
        arrow_csv.ParseOptions(
            delimiter=separator, ignore_empty_lines=False, invalid_row_handler=take_uneven
        ),
        arrow_csv.ConvertOptions(include_columns=names, column_types=dict.fromkeys(names, pa.string())),
    ).to_pandas()
    lines = np.arange(len(table) + len(uneven)) + title_lines + 1
    others = pd.DataFrame(list(uneven.values()), pd.Index(list(uneven), int), names, "str")
    return pd.concat([table.set_axis(lines[~np.isin(lines, others.index)]), others]).sort_index()


def read_table(text: str, columns: Columns, required: Collection[str], *, wide: bool = False) -> pd.DataFrame:
    """Stripped text cells, indexed by line number. An absent optional column is empty.

    `wide` is for a few columns of very many. It is quicker, but does not notice overlong rows.
    """
    header = find_header(text, columns, required)
    if header is None:
        raise InputError(f"no header row names all of the columns {', '.join(required)}")
    start, separator, names = header
    try:
        table = (_parse_wide if wide else _parse)(text, separator, text.count("\n", 0, start), list(names))
    except ValueError as error:
        raise InputError(f"its rows do not fit its header: {error}".strip()) from None
    table = table.set_axis(list(names.values()), axis=1).fillna("").apply(lambda cells: cells.str.strip())
    # The header itself goes, and so do its repeats in files that were joined.
    table = table[(table != "").any(axis=1) & (table != table.iloc[0]).any(axis=1)]
    return table.reindex(columns=list(columns), fill_value="").astype(str)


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
        cells, lambda text: text[1:] if text[:1] == "'" and text[1:2] in _FORMULA else text, "str"
    )


def _cell(text: str) -> str:
    safe = f"'{text}" if text.startswith(_FORMULA) else text
    return '"{}"'.format(safe.replace('"', '""')) if re.search('[",\r\n]', safe) else safe


def _texts(column: pd.Series) -> pa.Array:
    if column.dtype.kind == "M":
        column = map_distinct(column, lambda time: "" if pd.isna(time) else iso(time), "str")
    elif column.dtype.kind == "O":
        column = map_distinct(column.fillna(""), _cell, "str")
    texts = pa.array(column, from_pandas=True).cast(pa.string())
    if column.dtype.kind == "f":  # with a point, so that a column's type does not depend on its values
        whole = pc.ascii_is_decimal(pc.ascii_ltrim(texts, "-"))
        return pc.if_else(whole, pc.binary_join_element_wise(texts, "0", "."), texts)
    return texts


def to_csv(table: pd.DataFrame) -> bytes:
    """Times are ISO 8601, and no text can start a spreadsheet's formula."""
    cells = (_texts(column) for _, column in table.items())
    rows = pc.binary_join_element_wise(*cells, ",", null_handling="replace")
    return "\n".join([",".join(map(_cell, table)), *rows.to_pylist(), ""]).encode()
