"""What tcops needs of a store. Keys are paths with forward slashes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path

Change = Callable[[bytes | None], bytes | None]


class Store(ABC):
    @abstractmethod
    def locate(self, key: str = "") -> str:
        """A path or an address, for people."""

    @abstractmethod
    def read(self, key: str) -> bytes | None:
        """None if there is no such key."""

    @abstractmethod
    def write(self, key: str, data: bytes) -> None:
        """A reader sees the old content or the new, never a part."""

    @abstractmethod
    def upload(self, files: Mapping[str, Path]) -> None:
        """Write the files of a revision, which never change."""

    @abstractmethod
    def update(self, key: str, change: Change) -> bool:
        """Replace a key's content by a function of it, with no other writer in between.

        If the function returns None, nothing is written and the result is False.
        """

    @abstractmethod
    def find(self, folder: str, pattern: str) -> list[str]:
        """The sorted keys under `folder` whose rest matches; a `*` stays within one part of a path."""
