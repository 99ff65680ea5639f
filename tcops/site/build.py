"""Writing the site's fixed files, and the catalogue that tells it what the store holds."""

from importlib.resources import files

from tcops.settings import Settings
from tcops.site.script import script
from tcops.store import status
from tcops.store.base import Store
from tcops.store.revisions import Json, Revision, cycle_index, read_json, systems
from tcops.times import parse_time

_FILES = {
    "app.js": "site/app.js",
    "map.js": "site/map.js",
    "style.css": "site/style.css",
    "index.html": "index.html",
}
_FROM_MANIFEST = (
    "cycle",
    "published",
    "status",
    "reasons",
    "notes",
    "notice",
    "simulated",
    "members",
    "storms",
    "library",
)


def _system(store: Store, name: str, settings: Settings) -> Json:
    cycles = list(cycle_index(store, name).values())
    manifest = Revision.open(store, cycles[-1]["manifest"]).manifest
    latest = {key: manifest[key] for key in _FROM_MANIFEST} | {
        "manifest": cycles[-1]["manifest"],
        "library_entries": len(manifest["library_entries"]),
        "provenance": {key: manifest["provenance"][key] for key in ("model", "source", "device", "licences")},
        "overdue_after": status.overdue_after(parse_time(manifest["cycle"]), settings),
    }
    cards = (read_json(store, f"{name}/verification/scorecards.json") or {}).get("scorecards", {})
    return {"name": name, "latest": latest, "cycles": cycles, "scorecards": cards}


def build_site(store: Store, settings: Settings) -> None:
    def catalogue(old: bytes | None) -> bytes | None:
        described = [_system(store, name, settings) for name in systems(store)]
        new = script({"status": read_json(store, status.KEY), "systems": described})
        return None if new == old else new

    store.update("site/catalogue.js", catalogue)
    for name, key in _FILES.items():
        if store.read(key) != (content := (files(__package__) / name).read_bytes()):
            store.write(key, content)
