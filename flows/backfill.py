"""A range of past cycles."""

from datetime import datetime

from prefect import artifacts, flow
from prefect.client.schemas.objects import State
from prefect.states import Completed
from tcops.flows.cycle import verify
from tcops.flows.showing import TaskObserver, notify, optional

from tcops.cycle.backfill import backfill, cycles_between
from tcops.cycle.forecast import Cycle, Outcome
from tcops.cycle.station import Station
from tcops.settings import load_settings
from tcops.site.build import build_site
from tcops.store import open_store
from tcops.times import label, naive_utc


@flow(name="backfill", flow_run_name="backfill {start:%Y-%m-%dT%H} to {end:%Y-%m-%dT%H}")
def backfill_cycles(
    start: datetime, end: datetime, every: int = 1, members: int | None = None, force: bool = False
) -> State:
    """Run every n-th cycle from start to end, passing over those that are complete."""
    settings, observer = load_settings(members=members), TaskObserver()

    def run(station: Station, cycle: datetime) -> Outcome:
        return observer.stage(f"cycle {label(cycle)}", Cycle(station, cycle, force).run)

    tally = backfill(settings, cycles_between(naive_utc(start), naive_utc(end), every), run)
    with optional("Updating the site"):
        build_site(open_store(settings.store), settings)
    for system in sorted(tally.systems):
        verify(settings, system)
    with optional("Showing the backfill"):
        artifacts.create_markdown_artifact("\n".join(f"    {line}" for line in tally.lines()), key="backfill")
    if tally.failed or tally.degraded:
        notify(settings, "tcops: a backfill has failed or degraded cycles", "\n".join(tally.lines()))
    name = "Incomplete" if tally.failed else "Degraded" if tally.degraded else "Completed"
    return Completed(name=name, message=tally.lines()[-1], data=tally.lines())
