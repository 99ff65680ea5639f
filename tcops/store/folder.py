"""A store in a folder."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from filelock import FileLock

from tcops.files import replacing, write_bytes
from tcops.store.base import Change, Store


class FolderStore(Store):
    def __init__(self, root: Path) -> None:
        self._root = root.resolve()

    def locate(self, key: str = "") -> str:
        return str(self._root / key)

    def read(self, key: str) -> bytes | None:
        try:
            return (self._root / key).read_bytes()
        except FileNotFoundError:
            return None

    def write(self, key: str, data: bytes) -> None:
        write_bytes(self._root / key, data)

    def upload(self, files: Mapping[str, Path]) -> None:
        for key, path in files.items():
            with replacing(self._root / key) as scratch:
                shutil.copyfile(path, scratch)

    def update(self, key: str, change: Change) -> bool:
        self._root.mkdir(parents=True, exist_ok=True)
        with FileLock(self._root / ".lock"):
            data = change(self.read(key))
            if data is not None:
                self.write(key, data)
        return data is not None

    def find(self, folder: str, pattern: str) -> list[str]:
        return sorted(path.relative_to(self._root).as_posix() for path in (self._root / folder).glob(pattern))
