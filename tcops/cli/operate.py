"""Commands that run the model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from tcops.cli.options import RUN_OPTIONS, Every, Force, Time, with_settings

if TYPE_CHECKING:
    from tcops.settings import Settings

_DEGRADED = 3
Cycle = Annotated[
    str | None, Option(metavar="TIME", help="Like 2026-02-08T00. Default: the newest complete one.")
]


def _report(settings: "Settings", key: str, skipped: bool) -> bool:
    """Print what was published. Returns whether it is degraded."""
    from tcops.store import open_store
    from tcops.store.revisions import Revision

    store = open_store(settings.store)
    manifest = Revision.open(store, key).manifest
    if skipped:
        print("This cycle is already published, and was not run again; --force does that.")
    members, entries = manifest["members"]["done"], len(manifest["library_entries"])
    print(
        f"{manifest['system']} {manifest['cycle']}: {manifest['status']}, "
        f"{members} members, {entries} library entries"
    )
    for storm in manifest["storms"]:
        print(f"  {storm['storm']} {storm['name']}: found in {storm['members_tracked']} members")
    for line in (*manifest["reasons"], *manifest["notes"]):
        print(f"  {line}")
    print(f"Manifest: {store.locate(key)}")
    return manifest["status"] == "degraded"


@with_settings(*RUN_OPTIONS)
def run(settings: "Settings", cycle: Cycle = None, force: Force = False) -> None:
    """Run one forecast cycle and publish it."""
    from tcops.cli.orchestration import call_flow, orchestrated
    from tcops.times import parse_cycle

    time = parse_cycle(cycle) if cycle else None
    with orchestrated(settings):
        from tcops.flows.cycle import forecast_cycle

        name, key = call_flow(forecast_cycle, cycle=time, force=force)
    if _report(settings, key, name == "Skipped"):
        raise Exit(_DEGRADED)


@with_settings(*RUN_OPTIONS)
def backfill(
    settings: "Settings",
    start: Time,
    end: Time,
    every: Every = 1,
    force: Force = False,
) -> None:
    """Run a range of past cycles. Run it again to resume."""
    from tcops.cli.orchestration import call_flow, orchestrated
    from tcops.cycle.backfill import cycles_between
    from tcops.times import parse_time

    cycles = cycles_between(parse_time(start), parse_time(end), every)
    with orchestrated(settings):
        from tcops.flows.backfill import backfill_cycles

        name, lines = call_flow(backfill_cycles, start=cycles[0], end=cycles[-1], every=every, force=force)
    print("\n".join(lines))
    raise Exit({"Incomplete": 1, "Degraded": _DEGRADED}.get(name, 0))


@with_settings(*RUN_OPTIONS)
def serve(
    settings: "Settings",
    host: Annotated[
        str, Option(help="Where the UI listens. It has no login unless you set one.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65535)] = 4200,
    name: Annotated[str, Option(help="Of the deployments; give each configuration its own.")] = "tcops",
) -> None:
    """Run every cycle on schedule, with Prefect's UI."""
    from tcops.cli.orchestration import lasting_server, orchestrated

    with orchestrated(settings, lasting=True), lasting_server(host, port, settings.state):
        from tcops.flows.serve import serve_deployments

        serve_deployments(settings, name)


@with_settings(*RUN_OPTIONS)
def doctor(settings: "Settings", cycle: Cycle = None) -> None:
    """Check that this machine can run cycles, and prove the model on it."""
    from tcops.doctor import examine
    from tcops.times import parse_cycle

    failed = False
    for finding in examine(settings, parse_cycle(cycle) if cycle else None):
        print(f"{finding.verdict:<5} {finding.check}: {finding.detail}", flush=True)
        failed |= finding.verdict == "FAIL"
    raise Exit(int(failed))


def demo(store: Annotated[str, Option(metavar="URI", help="Where to publish.")] = "tcops-demo") -> None:
    """Forecast a simulated season, offline, on the CPU."""
    from tempfile import TemporaryDirectory

    from tcops.cli.orchestration import call_flow, orchestrated
    from tcops.demo.season import Season
    from tcops.store import open_store

    with TemporaryDirectory(prefix="tcops-demo-") as folder:
        season = Season(Path(folder), store)
        season.simulate()
        with orchestrated(season.settings):
            from tcops.flows.cycle import forecast_cycle

            for cycle, members in season.cycles():
                name, key = call_flow(forecast_cycle, cycle=cycle, members=members)
    degraded = _report(season.settings, key, name == "Skipped")
    site = open_store(store).locate("index.html")
    print(f"Everything here is simulated. Open the site: {site if '://' in site else Path(site).as_uri()}")
    raise Exit(_DEGRADED * degraded)
