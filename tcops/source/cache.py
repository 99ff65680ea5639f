"""A folder of fetched fields, kept under a size by dropping the least recently used."""

import zlib
from contextlib import suppress
from pathlib import Path
from threading import Lock

from tcops.files import digest, write_bytes

_FORMAT = 1


class FieldCache:
    def __init__(self, state: Path, limit_gb: float) -> None:
        self._folder, self._limit = state / "cache", limit_gb * 1e9
        self._size = float("inf")  # unknown until the first trim
        self._lock = Lock()

    def get(self, *key: object) -> bytes | None:
        """None if absent or damaged."""
        path = self._folder / digest(_FORMAT, *key)
        try:
            stored = path.read_bytes()
            path.touch()
        except FileNotFoundError:
            return None
        return stored[4:] if stored[:4] == zlib.crc32(stored[4:]).to_bytes(4) and stored[4:] else None

    def put(self, data: bytes, *key: object) -> None:
        write_bytes(self._folder / digest(_FORMAT, *key), zlib.crc32(data).to_bytes(4) + data)
        with self._lock:
            self._size += len(data) + 4
            if self._size > self._limit:
                self._trim()

    def _trim(self) -> None:
        files = []
        for path in self._folder.glob("[!.]*"):
            with suppress(FileNotFoundError):  # another process trims too
                stat = path.stat()
                files.append((stat.st_mtime_ns, stat.st_size, path))
        self._size = sum(size for _, size, _ in files)
        if self._size <= self._limit:
            return
        for _, size, path in sorted(files):
            if self._size > 0.9 * self._limit:
                path.unlink(missing_ok=True)
                self._size -= size
