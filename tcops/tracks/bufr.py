"""ECMWF's tropical-cyclone tracks in BUFR: a message for each storm, a subset for each member."""

import logging
from collections.abc import Iterator
from datetime import datetime

import eccodes
import numpy as np
import pandas as pd

from tcops.atcf import expand_id
from tcops.errors import InputError
from tcops.tracks.table import make_tracks

log = logging.getLogger(__name__)

ENSEMBLE, DETERMINISTIC = "ECMWF", "ECMWF-HRES"
_ECMWF_CENTRE, _ECMWF_MEMBERS = 98, 50


def _messages(data: bytes) -> Iterator[bytes]:
    start = data.find(b"BUFR")
    while start >= 0:
        end = start + int.from_bytes(data[start + 4 : start + 7])
        if end <= start + 8 or data[end - 4 : end] != b"7777":
            raise InputError("it is a damaged or cut BUFR file")
        yield data[start:end]
        start = data.find(b"BUFR", end)


def _storm(handle: int) -> pd.DataFrame:
    subsets = eccodes.codes_get(handle, "numberOfSubsets")
    if subsets > 1 and not eccodes.codes_get(handle, "compressedData"):
        raise InputError("its subsets are not compressed, as ECMWF's are")
    eccodes.codes_set(handle, "skipExtraKeyAttributes", 1)
    eccodes.codes_set(handle, "unpack", 1)

    def values(name: str, rank: int = 1) -> np.ndarray:
        """One for each member, NaN if missing. A value that all share is stored once."""
        stored = eccodes.codes_get_double_array(handle, f"#{rank}#{name}")
        return np.broadcast_to(np.where(np.abs(stored) > 1e9, np.nan, stored), subsets)

    init = datetime.fromisoformat(
        "{:04.0f}-{:02.0f}-{:02.0f}T{:02.0f}".format(
            *(values(n)[0] for n in ("year", "month", "day", "hour"))
        )
    )
    label = eccodes.codes_get_string_array(handle, "stormIdentifier")[0].strip()
    kind = values("ensembleForecastType")
    perturbed = ~np.isin(kind, (0, 1))
    leads = [np.zeros(subsets)]
    while eccodes.codes_is_defined(handle, f"#{len(leads)}#timePeriod"):
        leads.append(values("timePeriod", len(leads)))
    steps = range(len(leads))
    # Position 1 is the observed centre; then each step has the model's centre and its wind maximum.
    measured = {
        "lead_h": leads,
        "lat": [values("latitude", 2 + 2 * step) for step in steps],
        "lon": [values("longitude", 2 + 2 * step) for step in steps],
        "mslp_hpa": [values("pressureReducedToMeanSeaLevel", 1 + step) / 100 for step in steps],
        "vmax_ms": [values("windSpeedAt10M", 1 + step) for step in steps],
    }
    # A message for a storm that has yet to form lists only the members in which it does.
    size = max(
        perturbed.sum(), _ECMWF_MEMBERS * (eccodes.codes_get(handle, "bufrHeaderCentre") == _ECMWF_CENTRE)
    )
    per_member = {
        "system": np.where(kind == 0, DETERMINISTIC, ENSEMBLE),
        "member": np.where(perturbed, values("ensembleMemberNumber"), 0),
        "members": np.where(kind == 0, np.nan, size),
    }
    columns = {name: np.concatenate(x) for name, x in measured.items()}
    table = pd.DataFrame(columns | {name: np.tile(x, len(leads)) for name, x in per_member.items()})
    table = table.dropna(subset=["lead_h", "lat", "lon", "member"])
    if table.empty:
        log.warning("ECMWF's message for %s from %s has no track; the other storms are read", label, init)
    return table.assign(storm=expand_id(label, init), letter=label[-1:], init=init)


def read_bufr(data: bytes) -> pd.DataFrame:
    storms = []
    try:
        for message in _messages(data):
            handle = eccodes.codes_new_from_message(message)
            try:
                storms.append(_storm(handle))
            finally:
                eccodes.codes_release(handle)
    except (eccodes.CodesInternalError, ValueError) as error:
        raise InputError(f"it is not BUFR of cyclone tracks: {error}") from None
    table = pd.concat(storms, ignore_index=True)
    # 05S, 05P and 05U may be three storms, and all are SH05.
    twin = table.letter != table.groupby(["storm", "init"]).letter.transform("first")
    return make_tracks(table, storm=table.storm.mask(twin, table.storm + table.letter))
