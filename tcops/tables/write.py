"""CSV as tcops writes it."""

import re

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tcops.tables.cells import FORMULA, map_distinct
from tcops.times import iso


def _cell(text: str) -> str:
    safe = f"'{text}" if text.startswith(FORMULA) else text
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
