"""What a run shows in Prefect's UI, and whom it notifies."""

import base64
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast
from uuid import UUID

from prefect import artifacts, task
from prefect.blocks.core import Block
from prefect.cache_policies import NO_CACHE

from tcops.cycle.forecast import Observer
from tcops.settings import Settings, redact
from tcops.store.revisions import Revision

log = logging.getLogger("tcops.flows")
T = TypeVar("T")


@contextmanager
def optional(what: str) -> Iterator[None]:
    """For work whose failure must never cost a forecast."""
    try:
        yield
    except Exception as error:
        log.warning("%s failed: %s", what, redact(str(error)))


class TaskObserver(Observer):
    def __init__(self) -> None:
        self._bar: UUID | None = None

    def stage(self, name: str, work: Callable[[], T]) -> T:
        # Prefect would hash arguments and walk results, so arrays pass by it, in a closure.
        results = []
        self._bar = None
        task(name=name, task_run_name=name, cache_policy=NO_CACHE)(lambda: results.append(work()))()
        return results[0]

    def progress(self, done: int, total: int) -> None:
        with optional("Showing progress"):
            if self._bar is None:
                self._bar = cast(
                    UUID, artifacts.create_progress_artifact(100 * done / total, description="Members")
                )
            else:
                artifacts.update_progress_artifact(self._bar, 100 * done / total)


def show(revision: Revision, settings: Settings) -> None:
    manifest, public = revision.manifest, settings.products.public_url.rstrip("/")

    def address(key: str) -> str:
        return f"{redact(public)}/{key}" if public else revision.store.locate(key)

    def plain(value: object) -> object:
        """The UI reads cells as Markdown."""
        return (
            "".join(c if c.isalnum() or c in " -" else " " for c in value)
            if isinstance(value, str)
            else value
        )

    columns = ("storm", "name", "invest", "lat", "lon", "members_tracked", "landfall_probability")
    rows = [{column: plain(storm[column]) for column in columns} for storm in manifest["storms"]]
    artifacts.create_table_artifact(rows or [{"storm": "none"}], key="storms", description=manifest["notice"])
    artifacts.create_link_artifact(address(revision.key), "manifest.json", key="manifest")
    artifacts.create_link_artifact(address("index.html"), "The site", key="site")
    paths = {file["path"] for file in manifest["files"]}
    for storm in manifest["storms"]:
        path = next(
            p for p in (f"{storm['folder']}/strike.png", f"{storm['folder']}/tracks.png") if p in paths
        )
        # The viewer's browser cannot reach a private store, so then the picture itself goes along.
        url = (
            address(f"{revision.folder}/{path}")
            if public
            else "data:image/png;base64," + base64.b64encode(revision.read(path)).decode()
        )
        artifacts.create_image_artifact(url, description=storm["folder"])


def notify(settings: Settings, subject: str, body: str) -> None:
    for name in settings.schedule.notify:
        with optional(f"Notifying {name}"):
            cast(Any, Block.load(name)).notify(redact(body), subject)
