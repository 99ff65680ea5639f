"""The finished members of a run, kept on disk so that a killed run does not lose them."""

import json
import shutil
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import pandas as pd

from tcops.files import write_bytes
from tcops.rollout import Batch

FORMAT = 1
_KEEP_S = 3 * 86_400


class Journal:
    def __init__(self, run: Path, plan: str) -> None:
        """`run` is the folder of one system and cycle. Other plans in it go, as do abandoned runs."""
        self._run, self._folder = run, run / plan
        abandoned = (other for other in run.parent.glob("*") if time.time() - other.stat().st_mtime > _KEEP_S)
        for folder in [*run.glob("*"), *abandoned]:
            if folder not in (self._folder, run):
                shutil.rmtree(folder, ignore_errors=True)
        self.done: set[int] = set()
        self.lost: dict[int, str] = {}
        self._positions: list[pd.DataFrame] = []
        self._endings: list[pd.DataFrame] = []
        for path in sorted(self._folder.glob("*.json")):
            with suppress(ValueError, KeyError):  # a damaged batch is run again
                kept = json.loads(path.read_bytes())
                if kept["format"] == FORMAT and self.done.isdisjoint(kept["members"]):
                    self._note(
                        Batch(kept["members"], pd.DataFrame(kept["positions"]), pd.DataFrame(kept["endings"]))
                    )

    def _note(self, batch: Batch) -> None:
        self.done |= set(batch.members) - set(batch.lost)
        self.lost |= batch.lost
        self._positions.append(batch.positions)
        self._endings.append(batch.endings)

    def add(self, batch: Batch) -> None:
        """Lost members are not written down, so the next run tries them again."""
        self._note(batch)
        if members := [member for member in batch.members if member not in batch.lost]:
            tables = {"positions": batch.positions.to_dict("list"), "endings": batch.endings.to_dict("list")}
            write_bytes(
                self._folder / f"{members[0]}.json",
                json.dumps({"format": FORMAT, "members": members, **tables}).encode(),
            )

    def tables(self, members: Collection[int]) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Positions and endings."""
        empty = pd.DataFrame(columns=["storm", "member"])
        positions, endings = (
            pd.concat([t for t in parts if len(t)] or [empty]) for parts in (self._positions, self._endings)
        )
        return positions[positions.member.isin(members)], endings[endings.member.isin(members)]

    def clear(self) -> None:
        shutil.rmtree(self._run, ignore_errors=True)
