"""The running verification."""

from prefect import flow

from tcops.scores.running import update_scores
from tcops.settings import load_settings
from tcops.site.build import build_site
from tcops.store import open_store
from tcops.store.revisions import systems


@flow(name="verification", flow_run_name="verify {system}")
def running_verification(system: str = "all") -> None:
    """Score what has changed, and publish the scorecards and the site."""
    settings = load_settings()
    store = open_store(settings.store)
    for name in systems(store) if system == "all" else [system]:
        update_scores(settings, store, name)
    build_site(store, settings)
