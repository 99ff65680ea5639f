"""Users' own files as a source."""

import os
import shutil
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import lru_cache, partial
from pathlib import Path
from tempfile import mkdtemp

import numpy as np

from tcops.errors import InputError, MissingData
from tcops.fields import OROGRAPHY, TP, Field
from tcops.files import naming
from tcops.grid import Layer
from tcops.source.base import Memo, Record, Source, Terms
from tcops.source.discover import FieldFile, discover
from tcops.times import HOUR, STEP, STEP_H, iso, last_cycle, now


def _read_agreeing(records: Sequence[Record], memo: Memo) -> Layer:
    """A field that several files hold. Were they to differ, either choice might be the wrong one."""
    first = records[0].read(memo)
    for record in records[1:]:
        other = record.read(memo)
        packing = 1e-3 * np.ptp(first.values) + 1e-6 * np.abs(first.values).max()
        if not other.grid.matches(first.grid) or not np.allclose(
            other.values, first.values, 0, packing, True
        ):
            raise InputError(f"{record.origin} holds a different version or member of it; keep only one")
    return first


def _best(records: Sequence[Record]) -> Record:
    """The shortest step wins."""
    least = min((record.step_h, record.rank) for record in records)
    tied = [record for record in records if (record.step_h, record.rank) == least]
    if len(tied) == 1 or tied[0].field == OROGRAPHY:
        return tied[0]
    return replace(tied[0], read=partial(_read_agreeing, tied), stamp=tuple(record.stamp for record in tied))


class LocalSource(Source):
    name = "local"
    credit = "Analyses from the operator's own files, under their provider's terms."
    changeable = True
    threads = min(os.cpu_count() or 1, 8)

    def __init__(self, locations: Sequence[str]) -> None:
        self.identity = ", ".join(str(Path(location).expanduser().resolve()) for location in locations)
        scratch = Path(mkdtemp(prefix="tcops-"))
        weakref.finalize(self, shutil.rmtree, scratch, ignore_errors=True)
        self._messages: dict[datetime, list[Record]] = defaultdict(list)
        self._datasets = []
        self._closers: dict[FieldFile, Callable[[], None]] = {}
        self._open: set[FieldFile] = set()
        files = {file.path.resolve(): file for location in locations for file in discover(location, scratch)}
        for file in files.values():
            # Imported here because each library takes a moment to load, and most users need one.
            if file.format == "grib":
                from tcops.source.grib import scan

                with naming(file.origin):
                    for record in scan(file.path, file.origin):
                        self._messages[record.valid].append(replace(record, stamp=file.stamp))
            else:
                from tcops.source.dataset import Dataset, open_dataset

                data, self._closers[file] = open_dataset(file.path, file.format, file.origin)
                try:
                    with naming(file.origin):
                        self._datasets.append((Dataset(data, file.origin), file))
                finally:
                    self._closers[file]()
        in_datasets = (time for dataset, _ in self._datasets for time in dataset.times.tolist() if time)
        self.times: list[datetime] = sorted({*self._messages, *in_datasets})
        self._at = lru_cache(512)(self._records)

    def _records(self, time: datetime) -> list[Record]:
        return self._messages.get(time, []) + [
            replace(record, stamp=file.stamp, read=partial(self._read, file, record))
            for dataset, file in self._datasets
            for record in dataset.records(time)
        ]

    def _read(self, file: FieldFile, record: Record, memo: Memo) -> Layer:
        file.check_unchanged()
        self._open.add(file)
        return record.read(memo)

    def rest(self) -> None:
        while self._open:
            self._closers[self._open.pop()]()

    def instant(self, time: datetime) -> dict[Field, Record]:
        by_field = defaultdict(list)
        for record in self._at(time):
            if record.field != TP:
                by_field[record.field].append(record)
        return {field: _best(records) for field, records in by_field.items()}

    def _totals(self, time: datetime) -> dict[float, Record]:
        """The rain totals that end at `time`, by the hours that they cover."""
        totals = [record for record in self._at(time) if record.field == TP and record.span_h > 0]
        spans = {record.span_h for record in totals}
        return {span: _best([record for record in totals if record.span_h == span]) for span in spans}

    def _chain(self, time: datetime, hours: float) -> Terms | None:
        """Totals that, end to end, cover these hours."""
        if not hours:
            return []
        for span, record in sorted(self._totals(time).items(), reverse=True):
            if span <= hours and (rest := self._chain(time - span * HOUR, hours - span)) is not None:
                return [(1, record), *rest]
        return None

    def rain(self, time: datetime) -> Terms:
        if chain := self._chain(time, STEP_H):
            return chain
        earlier = self._totals(time - STEP)
        for span, record in sorted(self._totals(time).items()):
            if span - STEP_H in earlier:  # both run from the same start
                return [(1, record), (-1, earlier[span - STEP_H])]
        raise MissingData(
            f"{self.identity} lacks tp for the 6 h ending {iso(time)}. ERA5's tp covers one hour, so all "
            "six hours are needed; from a forecast, give step 6 of the run before, as GRIB."
        )

    def recent_cycles(self) -> Iterable[datetime]:
        return [time for time in reversed(self.times) if time == last_cycle(time) and time <= now()]

    def advice(self, time: datetime) -> str:
        if not self.times:
            return "It holds no field that tcops knows."
        return (
            "" if time in self.times else f"Its times run from {iso(self.times[0])} to {iso(self.times[-1])}."
        )
