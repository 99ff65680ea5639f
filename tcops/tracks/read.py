"""Any file of forecast tracks, told by its content."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from tcops import atcf
from tcops.errors import InputError
from tcops.files import decode, expand, naming, read_bytes
from tcops.tracks import table
from tcops.tracks.adeck import read_adeck
from tcops.tracks.cxml import read_cxml


def parse_tracks(data: bytes, file_name: str) -> pd.DataFrame:
    if data.startswith(b"PAR1"):
        return table.from_parquet(data)
    at = data.find(b"BUFR", 0, 256)
    if at >= 0 and data[at + 7 : at + 8] in (b"\x03", b"\x04"):
        from tcops.tracks.bufr import read_bufr

        return read_bufr(data)
    text = decode(data, file_name)
    if "<cxml" in text[:10_000]:
        return read_cxml(text)
    if atcf.is_deck(text):
        return read_adeck(text, file_name)
    if table.is_track_csv(text):
        return table.from_csv(text)
    raise InputError(
        f"it is not a track table ({', '.join(table.REQUIRED)}), an ATCF a-deck, BUFR or CXML. "
        f"It starts {text.strip()[:60]!r}"
    )


def read_tracks(locations: Sequence[Path]) -> pd.DataFrame:
    """Files, folders or patterns, as one table."""
    tables = []
    for path in (path for location in locations for path in expand(location)):
        with naming(path):
            tables.append(parse_tracks(read_bytes(path), path.name))
    return tables[0] if len(tables) == 1 else table.make_tracks(pd.concat(tables, ignore_index=True))
