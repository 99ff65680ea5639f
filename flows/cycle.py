"""One forecast cycle: on demand, or on the schedule."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from prefect import flow
from prefect.client.schemas.objects import State
from prefect.runtime import flow_run
from prefect.states import Completed
from tcops.flows.showing import TaskObserver, notify, optional, show
from tcops.flows.verification import running_verification

from tcops.analysis import newest_cycle
from tcops.cycle.forecast import Cycle, Outcome
from tcops.cycle.schedule import Scheduled, is_stale
from tcops.cycle.station import Station
from tcops.settings import Settings, load_settings
from tcops.site.build import build_site
from tcops.store import open_store
from tcops.store.status import report_status
from tcops.times import iso, label, last_cycle, naive_utc, parse_cycle

log = logging.getLogger("tcops.flows")


def _scheduled_time() -> datetime:
    """Only the top flow sees its slot, however late it runs."""
    given = flow_run.parameters.get("cycle")
    return parse_cycle(str(given)) if given else last_cycle(naive_utc(flow_run.scheduled_start_time))


def _run_name() -> str:
    given = flow_run.parameters.get("cycle")
    return f"cycle {label(parse_cycle(str(given)))}" if given else "newest cycle"


def verify(settings: Settings, system: str) -> None:
    if settings.verification.enabled:
        with optional("Verification"):
            running_verification(system)


def _tell(settings: Settings, cycle: datetime, state: str, message: str, manifest: str = "") -> None:
    with optional("Updating the status and the site"):
        store = open_store(settings.store)
        report_status(store, settings, cycle, state, message, manifest)
        build_site(store, settings)


@contextmanager
def _notifying(settings: Settings, cycle: datetime | None, *, in_status: bool) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if cycle and in_status:
            _tell(settings, cycle, "failed", str(error))
        notify(settings, f"tcops: cycle {iso(cycle) if cycle else 'run'} failed", str(error))
        raise


def _conclude(settings: Settings, outcome: Outcome) -> State:
    """The state's data is the manifest's key, and its name says how the cycle went."""
    revision = outcome.revision
    manifest = revision.manifest
    message = "; ".join([*manifest["reasons"], *manifest["notes"]])
    _tell(settings, revision.cycle, manifest["status"], message, revision.key)
    if outcome.degraded and not outcome.skipped:
        notify(settings, f"tcops: cycle {manifest['cycle']} is degraded", message)
    with optional("Showing the cycle"):
        show(revision, settings)
    verify(settings, manifest["system"])
    name = "Skipped" if outcome.skipped else "Degraded" if outcome.degraded else "Completed"
    return Completed(name=name, message=message or None, data=revision.key)


@flow(name="forecast-cycle", flow_run_name=_run_name)
def forecast_cycle(cycle: datetime | None = None, members: int | None = None, force: bool = False) -> State:
    """Run a cycle now. By default it is the newest whose data is complete."""
    settings = load_settings(members=members)
    time = parse_cycle(str(cycle)) if cycle else None
    with _notifying(settings, time, in_status=False):
        station = Station(settings)
        outcome = Cycle(
            station, time or newest_cycle(station.source, station.kind), force, observer=TaskObserver()
        ).run()
    return _conclude(settings, outcome)


@flow(name="scheduled-cycle", flow_run_name=lambda: f"cycle {label(_scheduled_time())}")
def scheduled_cycle(cycle: datetime | None = None, members: int | None = None, force: bool = False) -> State:
    """Wait for a cycle's data and run it. By default the cycle is that of the scheduled time."""
    settings, time = load_settings(members=members), _scheduled_time()
    if cycle is None and is_stale(time, settings):
        return Completed(name="Stale", message=f"{iso(time)} is too old to be of use; a backfill can make it")
    scheduled = Scheduled(
        settings, time, force, TaskObserver(), lambda why: _tell(settings, time, "waiting", why)
    )
    with _notifying(settings, time, in_status=True):
        outcome = scheduled.run()
    state = _conclude(settings, outcome)
    with optional("Keeping the standby's library warm"):
        scheduled.observer.stage("standby library", scheduled.warm_standby)
    return state
