"""TIGGE's cyclone XML."""

import math
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from xml.etree.ElementTree import Element, ParseError

import pandas as pd
from defusedxml.ElementTree import fromstring

from tcops.atcf import storm_id
from tcops.errors import InputError, UsageError
from tcops.times import HOUR, parse_time
from tcops.tracks.table import make_tracks
from tcops.units import KMH_PER_MS, KNOT_MS

_BASINS = {"northatlantic": "AL", "southatlantic": "SL", "northeastpacific": "EP", "northwestpacific": "WP"}
_BASINS |= {"northcentralpacific": "CP", "centralpacific": "CP", "northindian": "IO"}
_FACTORS = {
    "hpa": 1,
    "mb": 1,
    "pa": 0.01,
    "m/s": 1,
    "kt": KNOT_MS,
    "kn": KNOT_MS,
    "knots": KNOT_MS,
    "km/h": 1 / KMH_PER_MS,
}


def _value(fix: Element, path: str) -> float:
    node = fix.find(path)
    if node is None or not (node.text or "").strip():
        return math.nan
    value, units = float(node.text or ""), node.get("units", "").strip().lower()
    if "/" in path:
        return value * _FACTORS.get(units, math.nan) if value > 0 else math.nan
    return -abs(value) if units.endswith((" s", " w", "_s", "_w", "south", "west")) else value


def _label(disturbance: Element, init: datetime) -> str:
    basin = "".join(disturbance.findtext("basin", "").lower().split())
    number = disturbance.findtext("cycloneNumber", "").strip()
    code = _BASINS.get(basin, "SH" if "south" in basin or "austral" in basin else "")
    if code and number.isdigit() and len(number) <= 2:
        return storm_id(code, number.zfill(2), init)
    return (disturbance.findtext("cycloneName", "").strip() or disturbance.get("ID", "UNNAMED")).upper()


def _rows(data: Element, system: str, member: int, init: datetime) -> Iterator[tuple]:
    disturbances = data.findall("disturbance")
    labels = [_label(disturbance, init) for disturbance in disturbances]
    uses = Counter(labels)
    for index, (storm, disturbance) in enumerate(zip(labels, disturbances, strict=True), 1):
        if uses[storm] > 1:  # nothing tells which of another member's systems is this one
            storm = f"{storm}-M{member}-{index}"
        for fix in disturbance.findall("fix"):
            valid = fix.findtext("validTime")
            lead_h = (parse_time(valid) - init) / HOUR if valid else float(fix.get("hour", ""))
            lat, lon = _value(fix, "latitude"), _value(fix, "longitude")
            intensity = (
                _value(fix, "cycloneData/minimumPressure/pressure"),
                _value(fix, "cycloneData/maximumWind/speed"),
            )
            if abs(lat) <= 90 and abs(lon) <= 360 and lead_h >= 0:
                yield system, storm, member, lead_h, lat, lon, *intensity


def read_cxml(content: str) -> pd.DataFrame:
    rows: list[tuple] = []
    try:
        root = fromstring(content.lstrip())
        init = parse_time(root.findtext("header/baseTime", ""))
        centre = root.findtext("header/productionCenter", "").strip() or "CXML"
        members = set()
        for data in root.findall("data"):
            if data.get("type") == "ensembleForecast":
                members.add(member := int(data.get("member", "")))
                rows += _rows(data, centre, member, init)
            elif data.get("type") == "forecast":
                rows += _rows(data, f"{centre}-HRES", 0, init)
    except (ParseError, ValueError, UsageError) as error:
        raise InputError(f"it is not readable CXML: {error}") from None
    table = pd.DataFrame(
        rows, columns=["system", "storm", "member", "lead_h", "lat", "lon", "mslp_hpa", "vmax_ms"]
    )
    return make_tracks(table, init=init, members=table.system.map({centre: len(members - {0})}))
