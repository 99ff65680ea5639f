"""ATCF a-decks."""

import re

import pandas as pd

from tcops.atcf import read_deck
from tcops.errors import InputError
from tcops.tracks.table import make_tracks

# System: its control, and each prefix of its members with what is added to their numbers. Decks
# hold ECMWF's ensemble twice, by ECMWF's tracker and by NCEP's. Published means keep their own IDs.
_ENSEMBLES = {
    "GEFS": ("AC00", {"AP": 0}),
    "ECMWF": ("ECME", {"EE": 0}),
    "ECMWF-NCEP": ("EC00", {"EP": 0, "EN": 25}),
    "MOGREPS": ("UE00", {"UE": 0}),
    "GEPS": ("CC00", {"CP": 0}),
    "NAVGEM-ENS": ("NC00", {"NP": 0}),
}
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
