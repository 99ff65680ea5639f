"""Publishing immutable revisions, and reading them back.

The order is files, manifest, index, `latest.json`. A revision without its manifest does not exist.
"""

import hashlib
import json
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

from tcops.errors import InputError, TcopsError
from tcops.files import sha256, to_json
from tcops.store.base import Store
from tcops.times import label, parse_time

SCHEMA_VERSION = 1
Json = dict[str, Any]


def parse_json(data: bytes, origin: str) -> Json:
    """Any of the store's versioned documents."""
    try:
        document = json.loads(data)
        newer = document["schema_version"] > SCHEMA_VERSION
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{origin} is damaged") from None
    if newer:
        raise TcopsError(f"{origin} was written by a newer tcops; upgrade to read it")
    return document


def read_json(store: Store, key: str) -> Json | None:
    data = store.read(key)
    return None if data is None else parse_json(data, store.locate(key))


def versioned(document: Json) -> bytes:
    return to_json({"schema_version": SCHEMA_VERSION, **document})


@dataclass(frozen=True)
class Revision:
    store: Store
    key: str
    """The manifest's."""
    manifest: Json

    @classmethod
    def open(cls, store: Store, key: str) -> "Revision":
        if (manifest := read_json(store, key)) is None:
            raise InputError(f"{store.locate(key)} does not exist")
        return cls(store, key, manifest)

    @property
    def folder(self) -> str:
        return self.key.rpartition("/")[0]

    @property
    def cycle(self) -> datetime:
        return parse_time(self.manifest["cycle"])

    def read(self, path: str) -> bytes:
        """One of its files, checked against the manifest."""
        listed = {file["path"]: file["sha256"] for file in self.manifest["files"]}
        data = self.store.read(f"{self.folder}/{path}") if path in listed else None
        if data is None or hashlib.sha256(data).hexdigest() != listed[path]:
            raise InputError(f"{self.store.locate(self.folder)}/{path} is missing or damaged")
        return data


def newest_revision(store: Store, system: str, cycle: datetime) -> Revision | None:
    keys = store.find(f"{system}/{label(cycle)}", "r*/manifest.json")
    return Revision.open(store, keys[-1]) if keys else None


def systems(store: Store) -> list[str]:
    return [key.partition("/")[0] for key in store.find("", "*/latest.json")]


def cycle_index(store: Store, system: str) -> dict[str, Json]:
    """A summary of each cycle's newest revision, by cycle, the oldest first."""
    return (read_json(store, f"{system}/cycles.json") or {}).get("cycles", {})


def _summary(revision: Revision) -> Json:
    manifest = revision.manifest
    storms = [
        {key: storm[key] for key in ("storm", "name", "key", "folder", "invest", "lat", "lon")}
        for storm in manifest["storms"]
    ]
    return {
        "manifest": revision.key,
        **{key: manifest[key] for key in ("cycle", "revision", "status", "published", "hours")},
        "storms": storms,
    }


def announce(revision: Revision) -> None:
    """Move the index and `latest.json` forward to this revision, unless they are past it. Safe to repeat."""
    summary, system = _summary(revision), revision.manifest["system"]

    def behind(held: Json | None) -> bool:
        return not held or (held["cycle"], held["revision"]) < (summary["cycle"], summary["revision"])

    def index(old: bytes | None) -> bytes | None:
        cycles = parse_json(old, f"{system}/cycles.json")["cycles"] if old else {}
        if not behind(cycles.get(summary["cycle"])):
            return None
        return versioned({"cycles": dict(sorted((cycles | {summary["cycle"]: summary}).items()))})

    def latest(old: bytes | None) -> bytes | None:
        held = parse_json(old, f"{system}/latest.json") if old else None
        return versioned({"system": system, **summary}) if behind(held) else None

    revision.store.update(f"{system}/cycles.json", index)
    revision.store.update(f"{system}/latest.json", latest)


def publish(store: Store, staged: Path, manifest: Json) -> Revision:
    """Make the files in `staged` a new revision of the manifest's system and cycle."""
    cycle = f"{manifest['system']}/{label(parse_time(manifest['cycle']))}"
    published = [int(key.split("/")[-2][1:]) for key in store.find(cycle, "r*/manifest.json")]
    # A number is claimed first, so that no two runs, and no run and a dead one, share a folder.
    claims = count(max(published, default=0) + 1)
    number = next(
        n for n in claims if store.update(f".claims/{cycle}-{n}", lambda old: None if old else b"taken")
    )
    folder = f"{cycle}/r{number:04d}"
    paths = {
        path.relative_to(staged).as_posix(): path for path in sorted(staged.rglob("*")) if path.is_file()
    }
    files = [
        {"path": name, "sha256": sha256(path), "bytes": path.stat().st_size} for name, path in paths.items()
    ]
    store.upload({f"{folder}/{name}": path for name, path in paths.items()})
    content = versioned({**manifest, "revision": number, "files": files})
    store.write(f"{folder}/manifest.json", content)
    revision = Revision(store, f"{folder}/manifest.json", json.loads(content))
    announce(revision)
    return revision
