"""ATCF a-decks."""

import logging
import math
import re
from collections.abc import Iterator

import pandas as pd

from tcops.atcf import ID, read_deck
from tcops.errors import InputError, UsageError
from tcops.tracks.anchor import EARLY
from tcops.tracks.forecasts import Forecast, forecasts
from tcops.tracks.table import make_tracks
from tcops.units import KNOT_MS

log = logging.getLogger(__name__)

# System: its control, and each prefix of its members with what is added to their numbers. Decks
# hold ECMWF's ensemble twice, by ECMWF's tracker and by NCEP's. Published means keep their own IDs.
_ENSEMBLES = {
    "GEFS": ("AC00", {"AP": 0}),
    "ECMWF": ("ECME", {"EE": 0}),
    "ECMWF-NCEP": ("EC00", {"EP": 0, "EN": 25}),
    "MOGREPS": ("UE00", {"UE": 0}),
    "GEPS": ("CC00", {"CP": 0}),
    "NAVGEM-ENS": ("NC00", {"NP": 0}),
    "TCOPS-early": ("TI00", {"TI": 0}),
}
# Systems with no aid of their own take these in turn.
_SPARE = {"TCOPS": "TC"} | {f"TCOPS-{letter}": f"T{letter}" for letter in "DEFGH"}
_ENSEMBLES |= {system: (f"{prefix}00", {prefix: 0}) for system, prefix in _SPARE.items()}
_MOST_MEMBERS = 99
_OBSERVED = ["BEST", "CARQ", "WRNG"]


def _system_and_member(aid: str) -> tuple[str, int]:
    for system, (control, prefixes) in _ENSEMBLES.items():
        if aid == control:
            return system, 0
        if aid[:2] in prefixes and re.fullmatch(r"\d\d", aid[2:]) and aid[2:] != "00":
            return system, int(aid[2:]) + prefixes[aid[:2]]
    return aid, 0


def read_adeck(text: str, file_name: str) -> pd.DataFrame:
    deck = read_deck(text, file_name)
    deck = deck[~deck.aid.isin(_OBSERVED) & (deck.lead_h >= 0)]
    if deck.empty:
        raise InputError("it holds observed positions and no forecast")
    codes, aids = pd.factorize(deck.aid)
    grouped = pd.DataFrame(map(_system_and_member, aids), columns=["system", "member"]).iloc[codes]
    return make_tracks(deck, system=grouped.system.array, member=grouped.member.array, init=deck.time)


def _aid_families(systems: list[str]) -> dict[str, str]:
    """For each system, the ensemble whose aids it is written under, or its one aid."""
    families, spare = {"ECMWF-HRES": "ECMO"}, [name for name in _SPARE if name not in systems]
    for system in systems:
        if system in _ENSEMBLES or re.fullmatch(r"[A-Z0-9]{1,4}", system):
            families[system] = system
        elif system.endswith(EARLY) and "TCOPS-early" not in families.values():
            families[system] = "TCOPS-early"
        elif system not in families:
            if not spare:
                raise UsageError(
                    "an a-deck has aid names for only six systems of other names; choose with --system"
                )
            families[system] = spare.pop(0)
    return families


def _aid(family: str, member: int) -> str:
    if family not in _ENSEMBLES:
        return family
    control, prefixes = _ENSEMBLES[family]
    prefix, offset = [(prefix, offset) for prefix, offset in prefixes.items() if offset < max(member, 1)][-1]
    return f"{prefix}{member - offset:02d}" if member else control


def _line(
    forecast: Forecast, aid: str, lead_h: float, lat: float, lon: float, wind: float, pressure: float
) -> str:
    position = (
        f"{round(abs(lat) * 10):3d}{'S' if lat < 0 else 'N'}, "
        f"{round(abs(lon) * 10):4d}{'W' if lon < 0 else 'E'}"
    )
    knots, hpa = (0 if math.isnan(value) else round(value) for value in (wind / KNOT_MS, pressure))
    head = (
        f"{forecast.storm[:2]}, {forecast.storm[2:4]}, {forecast.init:%Y%m%d%H}, "
        f"03, {aid:>4}, {round(lead_h):3d}"
    )
    return f"{head}, {position}, {knots:3d}, {hpa:4d}, XX,   0,    ,    0,    0,    0,    0,"


def _lines(forecast: Forecast, rows: pd.DataFrame, family: str) -> Iterator[str]:
    if forecast.size and family not in _ENSEMBLES:
        raise UsageError(f"{family} is one aid's name, but it has members; rename the system")
    rows = rows[(rows.member <= _MOST_MEMBERS) & (rows.lead_h % 1 == 0)]
    for member, *values in rows[["member", "lead_h", "lat", "lon", "vmax_ms", "mslp_hpa"]].itertuples(
        index=False
    ):
        yield _line(forecast, _aid(family, member), *values)
    if family.startswith("TCOPS") and forecast.size:
        ensemble = forecast.ensemble
        for counts, lead_h, lat, lon in zip(
            ensemble.counts, ensemble.leads, *ensemble.mean_lat_lon, strict=True
        ):
            if counts and lead_h % 1 == 0:
                yield _line(forecast, _aid(family, 0)[:2] + "MN", lead_h, lat, lon, math.nan, math.nan)


def to_adeck(tracks: pd.DataFrame) -> bytes:
    """Aid names have room for members 1 to 99. The mean is that of all members."""
    families = _aid_families(list(tracks.system.unique()))
    if unnamed := [storm for storm in tracks.storm.unique() if not ID.fullmatch(storm)]:
        raise InputError(f"an a-deck needs ATCF IDs such as AL092026, and {unnamed[0]} is none")
    if (tracks.member > _MOST_MEMBERS).any():
        log.info("The a-deck holds members up to %d, and the mean of all", _MOST_MEMBERS)
    ordered = sorted(forecasts(tracks), key=lambda forecast: (forecast.storm, forecast.init))
    # A deck has no header, so a simulated one says so in the field for the storm's name.
    ends = {
        system: "    0,    0,   0,   0,   0,    ,   0,    ,   0,   0,  SIMULATED,\n"
        if "simulated" in system
        else "\n"
        for system in families
    }
    return "".join(
        line + ends[f.system] for f in ordered for line in _lines(f, tracks.iloc[f.rows], families[f.system])
    ).encode()
