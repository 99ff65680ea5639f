"""The library's files: an array in `.npy`, and beside it a `.json` without which it does not count."""

import json
import zlib
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from tcops.errors import TcopsError
from tcops.files import replacing, to_json, write_bytes
from tcops.times import label

FORMAT = 1


@dataclass(frozen=True)
class Stored:
    time: datetime
    values: np.ndarray
    """Mapped from disk, read-only."""
    facts: dict[str, Any]
    folder: Path


class Shelf:
    """Arrays by valid time, in one folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def _path(self, time: datetime, suffix: str) -> Path:
        return self._folder / f"{label(time)}{suffix}"

    def times(self) -> list[datetime]:
        return sorted(datetime.fromisoformat(path.stem) for path in self._folder.glob("????-??-??T??.json"))

    def put(self, time: datetime, values: np.ndarray, facts: dict[str, Any]) -> None:
        self._path(time, ".json").unlink(missing_ok=True)
        values = np.ascontiguousarray(values)
        with replacing(self._path(time, ".npy")) as scratch, scratch.open("wb") as file:
            np.save(file, values)
        write_bytes(
            self._path(time, ".json"), to_json({"format": FORMAT, "crc32": zlib.crc32(values.data), **facts})
        )

    def get(self, time: datetime) -> Stored | None:
        """None if it is absent or damaged, for then it is simply made again."""
        try:
            facts = json.loads(self._path(time, ".json").read_bytes())
            if facts["format"] > FORMAT:
                raise TcopsError(
                    f"{self._folder} was written by a newer tcops; upgrade, or use another --state"
                )
            values = np.asarray(np.load(self._path(time, ".npy"), mmap_mode="r"))
            return (
                Stored(time, values, facts, self._folder)
                if zlib.crc32(values.data) == facts["crc32"]
                else None
            )
        except (FileNotFoundError, ValueError, KeyError, EOFError):
            return None

    def keep_only(self, times: set[datetime]) -> None:
        """Also clears what a killed writer left, so the caller must hold the library's lock."""
        names = {label(time) for time in times}
        for path in self._folder.glob("*"):
            if path.stem not in names:
                path.unlink()
