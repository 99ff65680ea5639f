"""The one gate between a source and a model or the tracker.

A field passes if it is present, valid at the time asked for, finite, within its physical range and
on the same grid as the others.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from threading import Lock

import numpy as np

from tcops.errors import InputError, MissingData, TcopsError
from tcops.fields import MAX_RAIN_MM, TP, Field, describe, physical_range
from tcops.grid import Grid, Layer, Snapshot
from tcops.source.base import Memo, Record, Source, Terms
from tcops.times import iso
from tcops.units import relative_humidity

_FRACTION_BELOW = 2


class FractionalHumidity(InputError):
    """Relative humidity on a scale of 0 to 1, whose definition is then not FuXi's either."""


def _check_range(field: Field, values: np.ndarray) -> None:
    low, high, unit = physical_range(field)
    least, most = values.min(), values.max()
    if not (np.isfinite(least) and np.isfinite(most)):
        raise InputError(
            f"{np.count_nonzero(~np.isfinite(values)):,} of its values are missing or not finite"
        )
    if least < low or most > high:
        raise InputError(
            f"its values run from {least:.6g} to {most:.6g}, outside {low:.6g} to {high:.6g} {unit}"
        )


def check_values(field: Field, values: np.ndarray) -> None:
    _check_range(field, values)
    # The stratosphere really can be that dry.
    if field.name == "r" and field.level >= 200 and values.max() < _FRACTION_BELOW:
        raise FractionalHumidity("it is wholly below 2, so not in percent; supply specific humidity instead")


def locate(
    source: Source, time: datetime, fields: Sequence[Field], *, prefer_q: bool = False
) -> dict[Field, Terms]:
    """The records that each field is made from. Reads no values; raises `MissingData` naming all gaps."""
    present = source.instant(time)
    plan: dict[Field, Terms] = {}
    for field in fields:
        q, t = Field("q", field.level), Field("t", field.level)
        derivable = field.name == "r" and q in present and t in present
        if derivable and (prefer_q or field not in present or present[field].rank):
            plan[q], plan[t] = [(1, present[q])], [(1, present[t])]
        elif field in present:
            plan[field] = [(1, present[field])]
    missing = [
        f for f in fields if f not in plan and f != TP and not (f.name == "r" and Field("q", f.level) in plan)
    ]
    if missing:
        what = describe(missing) if present else "any field"
        raise MissingData(f"{source.identity} lacks {what} for {iso(time)}. {source.advice(time)}".strip())
    if TP in fields:
        plan[TP] = source.rain(time)
    return plan


class _Assembly:
    """One time's array, filled from several threads."""

    def __init__(self, fields: Sequence[Field]) -> None:
        self._fields = fields
        self._lock = Lock()
        self.first: tuple[Grid, Record] | None = None
        self.values = np.empty(0, np.float32)
        self.parts: dict[int, np.ndarray] = {}  # of rain and humidity, by the record's id

    def add(self, record: Record, layer: Layer) -> None:
        with self._lock:
            if self.first is None:
                self.first = layer.grid, record
                self.values = np.empty((len(self._fields), *layer.grid.shape), np.float32)
        grid, other = self.first
        if not layer.grid.matches(grid):
            raise InputError(f"its grid is {layer.grid}, but {other.field} from {other.origin} is on {grid}")
        check_values(record.field, layer.values)
        if record.field != TP and record.field in self._fields:
            self.values[self._fields.index(record.field)] = layer.values
        else:
            self.parts[id(record)] = layer.values

    def read(self, records: Sequence[Record]) -> None:
        memo: Memo = {}
        for record in records:
            try:
                self.add(record, record.read(memo))
            except TcopsError as error:
                raise type(error)(
                    f"{record.field} for {iso(record.valid)} from {record.origin}: {error}"
                ) from None


def read_fields(source: Source, time: datetime, fields: Sequence[Field]) -> Snapshot:
    """[fields, rows, columns], checked. Humidity is derived from q where the source's own will not do."""
    try:
        return _read(source, time, fields, locate(source, time, fields))
    except FractionalHumidity:
        return _read(source, time, fields, locate(source, time, fields, prefer_q=True))


def _read(source: Source, time: datetime, fields: Sequence[Field], plan: dict[Field, Terms]) -> Snapshot:
    groups: dict[Hashable, list[Record]] = defaultdict(list)
    for terms in plan.values():
        for _, record in terms:
            groups[record.group or id(record)].append(record)
    assembly = _Assembly(fields)
    pool = ThreadPoolExecutor(source.threads)
    try:
        list(pool.map(assembly.read, groups.values()))
    finally:
        pool.shutdown(cancel_futures=True)
        source.rest()
    assert assembly.first

    def total(field: Field) -> np.ndarray:
        if field != TP and field in fields:
            return assembly.values[fields.index(field)]
        return np.sum([sign * assembly.parts[id(record)] for sign, record in plan[field]], axis=0)

    for index, field in enumerate(fields):
        if field == TP:
            values = total(TP)
        elif field not in plan:
            values = relative_humidity(
                total(Field("q", field.level)), total(Field("t", field.level)), field.level
            )
        else:
            continue
        try:
            _check_range(field, values)
        except InputError as error:
            raise InputError(f"{field} for {iso(time)}, as derived from {source.identity}: {error}") from None
        assembly.values[index] = np.clip(values, 0, MAX_RAIN_MM) if field == TP else values
    return Snapshot(assembly.first[0], tuple(fields), assembly.values)
