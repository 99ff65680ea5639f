"""Which fixes belong to one weather system.

An ID is not enough: invest numbers are reused, an invest is renumbered when it becomes a storm, and
a storm may be renumbered in another basin. So fixes are first cut into spells of one ID, and spells
are then joined by place and time.
"""

import numpy as np
import pandas as pd

from tcops.advisories.fixes import QUALITIES
from tcops.atcf import ID, SAME_STORM, is_invest
from tcops.sphere import distance_km
from tcops.tables import map_distinct
from tcops.times import HOUR

_INVEST_GAP_H, _HANDOVER_H = 72, 24
_COINCIDE_KM = 200


def _spells(fixes: pd.DataFrame) -> pd.DataFrame:
    rank = fixes.quality.map({quality: rank for rank, quality in enumerate(QUALITIES)})
    fixes = fixes.assign(rank=rank, invest=map_distinct(fixes.storm, is_invest, bool))
    fixes = fixes.sort_values(["storm", "letter", "time", "rank"], kind="stable")
    fixes = fixes.drop_duplicates(["storm", "letter", "time", "rank"], keep="last")  # a later line corrects
    before = fixes.shift()
    gap_h = (fixes.time - before.time) / HOUR
    jumped = distance_km(fixes.lat, fixes.lon, before.lat, before.lon) > 600 + 30 * gap_h
    starts = (fixes.storm != before.storm) | (fixes.letter != before.letter) | (gap_h > SAME_STORM / HOUR)
    return fixes.assign(spell=(starts | (fixes.invest & ((gap_h > _INVEST_GAP_H) | jumped))).cumsum() - 1)


def _apart_km(pairs: pd.DataFrame) -> np.ndarray:
    return distance_km(pairs.lat_x, pairs.lon_x, pairs.lat_y, pairs.lon_y)


def _links(fixes: pd.DataFrame, first: pd.DataFrame) -> pd.DataFrame:
    """Pairs of spells, `spell_x` and `spell_y`, that are one system."""
    points = fixes[["spell", "time", "lat", "lon"]]
    together = points.merge(points, on="time").query("spell_x < spell_y")
    median_km = together.assign(km=_apart_km(together)).groupby(["spell_x", "spell_y"]).km.median()
    overlapping = median_km[median_km < _COINCIDE_KM].reset_index()

    ends = points.groupby("spell").tail(1)
    days = pd.concat([ends.assign(day=ends.time.dt.floor("D") + np.timedelta64(k, "D")) for k in (0, 1)])
    relay = days.merge(first[list(points)].assign(day=first.time.dt.floor("D")), on="day")
    gap_h = (relay.time_y - relay.time_x) / HOUR
    relay["km"] = _apart_km(relay)
    relay = relay[(gap_h > 0) & (gap_h <= _HANDOVER_H) & (relay.km < np.minimum(150 + 30 * gap_h, 600))]
    relay = relay.sort_values("km").drop_duplicates("spell_x").drop_duplicates("spell_y")

    links = pd.concat([overlapping, relay[list(overlapping)]])
    x, y = (first.iloc[links[side]].reset_index(drop=True) for side in ("spell_x", "spell_y"))
    # Two numbers that one basin's agency gave out are two storms, however close they come.
    numbered = [
        ~spell.invest & map_distinct(spell.storm, lambda s: bool(ID.fullmatch(s)), bool) for spell in (x, y)
    ]
    rivals = (
        numbered[0]
        & numbered[1]
        & (x.storm.str[:2] == y.storm.str[:2])
        & (x.storm.str[2:4] != y.storm.str[2:4])
    )
    return links[~rivals.to_numpy()]


def identify(fixes: pd.DataFrame) -> pd.DataFrame:
    """One fix per system and time, with `key`, `invest` and `aliases` (its IDs, between tabs) added.

    A system's key is its first ID, followed by its first time if that ID is an invest's. Of rival
    fixes the best in quality stands, then the numbered storm's, then the older spell's.
    """
    fixes = _spells(fixes[fixes.lat.notna()])
    first = fixes.groupby("spell").head(1)
    parent = list(range(len(first)))

    def root(spell: int) -> int:
        while parent[spell] != spell:
            spell = parent[spell]
        return spell

    order = list(zip(first.time, ~first.invest, strict=True))
    for pair in _links(fixes, first)[["spell_x", "spell_y"]].to_numpy():
        older, newer = sorted(map(root, pair), key=order.__getitem__)
        parent[newer] = older
    roots = np.array([root(spell) for spell in parent], int)
    keys = first.storm.mask(
        first.invest | first.storm.duplicated(),
        first.storm + first.letter + first.time.dt.strftime("-%Y%m%d%H"),
    )
    by_age = first.assign(root=roots).sort_values(["time", "invest"], ascending=[True, False])
    aliases = by_age.groupby("root").storm.agg(lambda storms: "\t".join(dict.fromkeys(storms)))
    system = roots[fixes.spell]
    fixes = fixes.assign(
        key=keys.to_numpy()[system],
        aliases=aliases.loc[system].to_numpy(),
        born=first.time.to_numpy()[fixes.spell],
    )
    fixes = fixes.sort_values(
        ["key", "time", "rank", "invest", "born"], ascending=[True, True, False, True, True]
    )
    fixes = fixes.drop_duplicates(["key", "time"]).drop(columns=["rank", "spell", "born"])
    return fixes.astype({"key": "str", "aliases": "str"}).reset_index(drop=True)
