"""ERA5 from its public Zarr store, for past cycles."""

import asyncio
import json
from collections.abc import Iterable
from dataclasses import astuple, replace
from datetime import datetime, timedelta
from functools import cached_property, partial
from typing import Any, NoReturn

import numpy as np
from zarr.abc.store import ByteRequest, Store
from zarr.core.buffer import Buffer, BufferPrototype

from tcops.errors import NotPublished, PartlyFailing, ServiceFailure
from tcops.fields import TP, Field
from tcops.grid import Grid, Layer
from tcops.settings import Settings
from tcops.source.base import Memo, Record, Source, Terms
from tcops.source.cache import FieldCache
from tcops.source.dataset import Dataset, open_dataset
from tcops.source.gate import check_values
from tcops.times import CYCLE, HOUR, STEP_H, iso, last_cycle
from tcops.web import Mirrors

_METADATA = (".zmetadata", ".zgroup", ".zattrs", "zarr.json")


class _WebStore(Store):
    """Zarr's reads through `Mirrors`, so that they are retried and reported like all others."""

    supports_writes = supports_deletes = supports_listing = False

    def __init__(self, mirrors: Mirrors) -> None:
        super().__init__(read_only=True)
        self._mirrors = mirrors

    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None
    ) -> Buffer | None:
        if byte_range:
            raise ServiceFailure("sharded Zarr stores cannot be read over HTTP")
        try:
            return prototype.buffer.from_bytes(await asyncio.to_thread(self._mirrors.fetch, [key], bytes))
        except NotPublished:
            return None
        except PartlyFailing:
            if key in _METADATA:  # Zarr asks for the files of both its formats
                return None
            raise

    def __eq__(self, other: object) -> bool:
        return self is other

    def _unsupported(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise ServiceFailure("the Zarr store has no consolidated metadata")

    get_partial_values = exists = set = delete = list = list_prefix = list_dir = _unsupported


class Era5(Source):
    name = identity = "era5"
    credit = (
        "Contains modified Copernicus Climate Change Service information (ERA5). Neither the European "
        "Commission nor ECMWF is responsible for any use of it."
    )
    threads = 3  # each holds a chunk of 154 MB

    def __init__(self, settings: Settings) -> None:
        self._store = _WebStore(Mirrors(settings.era5.roots, settings.http))
        self._cache = FieldCache(settings.state, settings.http.cache_gb)

    @cached_property
    def _opened(self) -> tuple[Dataset, datetime, datetime]:
        """The dataset, and its first and last filled time. Its time axis runs far beyond both."""
        data, _ = open_dataset(self._store, "zarr", "the ERA5 store")
        dataset = Dataset(data, "era5")
        if not len(dataset.times):
            raise ServiceFailure("the ERA5 store holds no field that tcops knows")
        first, last = dataset.times.min().item(), dataset.times.max().item()
        if start := data.attrs.get("valid_time_start"):
            first = datetime.fromisoformat(start)
        if stop := data.attrs.get("valid_time_stop_era5t") or data.attrs.get("valid_time_stop"):
            last = min(last, datetime.fromisoformat(stop[:10]) + timedelta(hours=23))
        return dataset, first, last

    def _records(self, time: datetime) -> list[Record]:
        dataset, first, last = self._opened
        if not first <= time <= last:
            raise NotPublished(
                f"ERA5 is not published for {iso(time)}: it runs from {iso(first)} to {iso(last)}"
            )
        return [replace(record, read=partial(self._read, record)) for record in dataset.records(time)]

    def _read(self, record: Record, memo: Memo) -> Layer:
        key = (self.name, record.origin, record.field, record.valid)
        if stored := self._cache.get(*key):
            header, _, body = stored.partition(b"\n")
            grid = Grid(*json.loads(header))
            return Layer(grid, np.frombuffer(body, "<f4").reshape(grid.shape))
        layer = record.read(memo)
        if np.isnan(layer.values).all():
            raise NotPublished("not published: the store has not filled this time")
        check_values(record.field, layer.values)
        self._cache.put(
            json.dumps(astuple(layer.grid)).encode() + b"\n" + layer.values.astype("<f4").tobytes(), *key
        )
        return layer

    def instant(self, time: datetime) -> dict[Field, Record]:
        return {record.field: record for record in self._records(time) if record.field != TP}

    def rain(self, time: datetime) -> Terms:
        for span, hours in ((STEP_H, [0]), (1, range(STEP_H))):
            terms = [(1, r) for h in hours for r in self._records(time - h * HOUR) if r.span_h == span]
            if len(terms) == len(hours):
                return terms
        raise NotPublished(f"era5 lacks tp for the 6 h ending {iso(time)}")

    def recent_cycles(self) -> Iterable[datetime]:
        return [last_cycle(self._opened[2]) - back * CYCLE for back in range(4)]
