"""The deployments that `tcops serve` keeps."""

from prefect import serve
from prefect.deployments import run_deployment
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType
from tcops.flows.backfill import backfill_cycles
from tcops.flows.cycle import scheduled_cycle
from tcops.flows.verification import running_verification

from tcops.settings import Settings


def serve_deployments(settings: Settings, name: str) -> None:
    """Runs until it is interrupted. The current cycle is started at once, since cron has passed it."""
    by_module = {"entrypoint_type": EntrypointType.MODULE_PATH}
    cycle = scheduled_cycle.to_deployment(
        name, schedule=Cron(settings.schedule.cron, timezone="UTC"), **by_module
    )
    others = (flow.to_deployment(name, **by_module) for flow in (backfill_cycles, running_verification))
    run_deployment(cycle.apply(), timeout=0)
    # Left unpaused, the schedule goes on making runs while this process is down.
    serve(cycle, *others, pause_on_shutdown=False, print_starting_message=False, limit=10)
