"""Reading a store as an outside program would."""

import hashlib
import io
import json

import pandas as pd

from tcops.store import open_store

SYSTEM = "fuxi-local-window2"


def whole_revision(store, key):
    """A manifest and its files, having checked that every one is there and intact."""
    manifest = json.loads(store.read(key))
    files = {
        file["path"]: store.read(key.replace("manifest.json", file["path"])) for file in manifest["files"]
    }
    assert [hashlib.sha256(data).hexdigest() for data in files.values()] == [
        f["sha256"] for f in manifest["files"]
    ]
    return manifest, files


def latest(uri, system=SYSTEM):
    store = open_store(str(uri))
    pointer = store.read(f"{system}/latest.json")
    return pointer and whole_revision(store, json.loads(pointer)["manifest"])


def raw_tracks(files):
    return pd.concat(
        [pd.read_csv(io.BytesIO(data)) for name, data in files.items() if name.endswith("/tracks.csv")],
        ignore_index=True,
    )


def files_of(outcome):
    return whole_revision(outcome.revision.store, outcome.revision.key)[1]
