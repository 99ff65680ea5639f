"""CSV tables as people save them, and as tcops writes them."""

from tcops.tables.cells import datetimes, degrees, labels, map_distinct, numbers, refuse
from tcops.tables.read import find_header, read_table
from tcops.tables.write import to_csv

__all__ = [
    "datetimes",
    "degrees",
    "find_header",
    "labels",
    "map_distinct",
    "numbers",
    "read_table",
    "refuse",
    "to_csv",
]
