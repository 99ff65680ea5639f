"""Services that publish GRIB files with an index, from which single fields are fetched by byte range."""

from abc import abstractmethod
from collections.abc import Iterable
from datetime import datetime
from functools import partial
from threading import Lock
from typing import NamedTuple

from tcops.errors import InputError, NotPublished, TcopsError, UsageError
from tcops.fields import TP, Field
from tcops.grid import Layer
from tcops.settings import Settings
from tcops.source.base import Memo, Record, Source, Terms
from tcops.source.cache import FieldCache
from tcops.source.gate import check_values
from tcops.source.grib import decode_message
from tcops.times import CYCLE, HOUR, STEP, STEP_H, iso, last_cycle, now
from tcops.web import Mirrors

MAX_INDEX_BYTES = 20_000_000
_CYCLES_BACK = 8


class Entry(NamedTuple):
    start: int
    end: int | None
    rank: int = 0


class IndexedSource(Source):
    """The analysis is step 0 of its run, and its rain is step 6 of the run before."""

    def __init__(self, settings: Settings, roots: Iterable[str]) -> None:
        self.identity = self.name
        self.threads = settings.http.connections
        self._mirrors = Mirrors(list(roots), settings.http)
        self._cache = FieldCache(settings.state, settings.http.cache_gb)
        self._indexes: dict[tuple[str, datetime, int], tuple[str, dict[Field, Entry]]] = {}
        self._index_lock = Lock()

    @abstractmethod
    def _keys(self, run: datetime, step: int) -> dict[str, str]:
        """For each key that the index may have, its GRIB file's."""

    @abstractmethod
    def _parse(self, index: str, run: datetime, step: int) -> dict[Field, Entry]:
        """Raises `InputError` if the text is not this run's index."""

    def _index(self, run: datetime, step: int, root: str) -> tuple[str, dict[Field, Entry]]:
        """An index belongs to its own mirror's file."""
        with self._index_lock:
            if (root, run, step) not in self._indexes:
                keys = self._keys(run, step)
                key, body = self._mirrors.get_any(root, list(keys))
                if not body.strip() or len(body) > MAX_INDEX_BYTES:
                    raise InputError(f"{key} is empty, or over {MAX_INDEX_BYTES // 10**6} MB")
                self._indexes[root, run, step] = keys[key], self._parse(body.decode("latin-1"), run, step)
            return self._indexes[root, run, step]

    def _records(self, run: datetime, step: int) -> dict[Field, Record]:
        origin = f"{self.name}'s run of {iso(run)}, step {step}"
        known = [index for (_, *which), index in list(self._indexes.items()) if which == [run, step]]
        try:
            _, entries = known[0] if known else self._mirrors.first(partial(self._index, run, step))
        except UsageError:
            raise
        except TcopsError as error:
            raise type(error)(f"{origin}: {error}") from None
        return {
            field: Record(
                field, run + step * HOUR, origin, partial(self._read, run, step, field), step, step, e.rank
            )
            for field, e in entries.items()
        }

    def instant(self, time: datetime) -> dict[Field, Record]:
        return {field: record for field, record in self._records(time, 0).items() if field != TP}

    def rain(self, time: datetime) -> Terms:
        records = self._records(time - STEP, STEP_H)
        if TP not in records:
            raise NotPublished(f"{self.name} lacks tp for {iso(time)} in step 6 of the run before")
        return [(1, records[TP])]

    def recent_cycles(self) -> Iterable[datetime]:
        return [last_cycle(now()) - back * CYCLE for back in range(_CYCLES_BACK)]

    def _read(self, run: datetime, step: int, field: Field, memo: Memo) -> Layer:
        if message := self._cache.get(self.name, run, step, field):
            return _verified(message, run, step, field)

        def download(root: str) -> Layer:
            key, entries = self._index(run, step, root)
            if field not in entries:
                raise NotPublished(f"the index of {key} does not list it")
            message = self._mirrors.get(root, key, entries[field][:2])
            layer = _verified(message, run, step, field)
            self._cache.put(message, self.name, run, step, field)
            return layer

        return self._mirrors.first(download)


def _verified(message: bytes, run: datetime, step: int, field: Field) -> Layer:
    try:
        held = list(decode_message(message))
    except InputError as error:
        raise InputError(f"{error}; its index may be stale") from None
    for found, layer in held:
        if found[:4] == (field, run + step * HOUR, step, step if field == TP else 0):
            check_values(field, layer.values)
            return layer
    what = ", ".join(f"{found.field} for {iso(found.valid)}" for found, _ in held) or "another field"
    raise InputError(f"its index is stale: the range holds {what}")
