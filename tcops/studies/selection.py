"""The paper's cases, picked from a best track: landfalling western Pacific and Atlantic storms."""

from collections.abc import Sequence
from datetime import datetime

import pandas as pd

from tcops.advisories.fixes import is_synoptic
from tcops.advisories.identity import identify
from tcops.products.land import landfalls
from tcops.products.strike import GRID_DEG, Paths, frame_around
from tcops.times import CYCLE, HOUR
from tcops.units import KNOT_MS

_BASINS, _MONTHS = ("WP", "AL"), range(7, 11)
_GALE_MS = 33.5 * KNOT_MS
_EVERY = 4 * CYCLE


def _starts(history: pd.DataFrame, min_wind_ms: float) -> Sequence[datetime]:
    """Every two days while at gale force, from the first such cycle until the last landfall."""
    hours = (history.time - history.time.iloc[0]) / HOUR
    # Each segment is a path of its own, so that every landfall is found.
    ends = [k for pair in zip(range(len(history) - 1), range(1, len(history)), strict=True) for k in pair]
    paths = Paths.of(
        [k // 2 for k in range(len(ends))], hours.iloc[ends], history.lat.iloc[ends], history.lon.iloc[ends]
    )
    before = (
        history.iloc[landfalls(paths, frame_around([paths], 1, GRID_DEG)).member] if ends else history[:0]
    )
    before = before[before.tropical & (before.vmax_ms >= min_wind_ms)]
    gales = history.time[history.tropical & (history.vmax_ms >= _GALE_MS) & (history.time.dt.hour % 12 == 0)]
    gales = gales[(gales <= before.time.max()) & gales.dt.month.isin(_MONTHS)]
    return gales[(gales - gales.min()) % _EVERY == pd.Timedelta(0)].tolist() if len(gales) else []


def select_cases(fixes: pd.DataFrame, first: datetime, last: datetime, min_wind_kt: float) -> pd.DataFrame:
    """A row for each storm and start, as a file of fixes for `--storms`."""
    fixes = identify(fixes[is_synoptic(fixes) & fixes.storm.str.startswith(_BASINS)])
    cases = [
        history[history.time.isin(_starts(history, (min_wind_kt - 0.5) * KNOT_MS))]
        for _, history in fixes.groupby("key")
    ]
    table = pd.concat([fixes[:0], *cases]).sort_values(["time", "storm"])
    return table[table.time.between(first, last)][["storm", "name", "time", "lat", "lon", "quality"]]
