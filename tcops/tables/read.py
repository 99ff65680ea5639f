"""Finding the header and the columns of a CSV as people save it."""

import csv
import io
import re
from collections.abc import Collection, Mapping
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv as arrow_csv

from tcops.errors import InputError

Columns = Mapping[str, str]
"""For each column, the space-separated headings that it may have, the likeliest first."""

_TITLE_LINES = 200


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
