"""Ensembles that are run to be scored, and not published."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from tcops.advisories.feeds import kept_fixes, storm_list
from tcops.advisories.read import read_fixes
from tcops.cycle.journal import Journal
from tcops.cycle.plan import Plan
from tcops.errors import MissingData, TcopsError
from tcops.library.rolling import Library
from tcops.progress import Progress
from tcops.sampler import capacity
from tcops.scores.truth import observed_between
from tcops.settings import Settings
from tcops.studies.study import Arrays, Study
from tcops.times import label, now
from tcops.tracker.seed import Seed
from tcops.tracks.matching import Observed
from tcops.tracks.table import make_tracks


def make_plan(settings: Settings, library: Library, cycle: datetime, seeds: list[Seed]) -> Plan:
    analysis = library.analyses.read(cycle)
    entries = library.update(analysis).entries
    if len(entries) < settings.library.min_entries:
        raise MissingData(
            f"its library has {len(entries)} entries, "
            f"and library.min_entries is {settings.library.min_entries}"
        )
    return Plan(
        settings,
        analysis,
        entries,
        seeds,
        int(min(settings.members, capacity(settings.ensemble.sampler, len(entries)))),
    )


def _run(usual: Library, cycle: datetime, study: Study, settings: Settings) -> Arrays:
    if not (seeds := [storm.seed for storm in storm_list(settings, cycle).storms]):
        raise MissingData("no storm is listed")
    library = Library(study.station.work, usual.analyses, settings.library)
    plan = make_plan(settings, library, cycle, seeds)
    journal = Journal(study.out / "parts" / "runs" / f"{label(cycle)}-{plan.name(library.model)}", "members")
    todo = [member for member in range(1, plan.members + 1) if member not in journal.done]
    progress = Progress("Members", len(todo))
    for batch in plan.rollout(library.model, lambda _: None).run(todo):
        journal.add(batch)
        progress.advance(len(batch.members))
        study.station.turns.pause()
    if journal.lost:
        raise TcopsError(f"a member was lost to an error: {next(iter(journal.lost.values()))}")
    tracks = make_tracks(
        journal.tables(range(plan.members + 1))[0], system="", init=cycle, members=plan.members
    )
    journal.clear()
    return {
        name: column.to_numpy(np.str_ if column.dtype.kind == "O" else None)
        for name, column in tracks.items()
    }


def run_ensembles(study: Study, system: str, members: int, **sections: dict[str, object]) -> pd.DataFrame:
    """Raw tracks of the perturbed members over the study's cycles, with some settings changed."""
    changed = {
        name: getattr(study.settings, name).model_copy(update=change) for name, change in sections.items()
    }
    settings = study.settings.model_copy(update=changed | {"members": members})
    storms = (
        read_fixes(settings.storms)[["storm", "time", "lat", "lon"]].to_csv() if settings.storms else None
    )
    parameters = members, settings.library, settings.ensemble, settings.tracker, storms
    parts = study.results(f"Ensembles ({system})", parameters, partial(_run, study=study, settings=settings))
    return make_tracks(
        pd.concat(map(pd.DataFrame, parts)), system=f"{system}{'-simulated' * settings.simulated}"
    )


def truth(study: Study, best_tracks: Sequence[Path]) -> Observed:
    """By default, the advisories that the forecasts start from."""
    settings = study.settings
    paths = best_tracks or [path for path in (settings.storms,) if path]
    parts = [read_fixes(path, settings.verification.agency) for path in paths] or [
        kept_fixes(settings, study.cycles[0], now())
    ]
    return observed_between(pd.concat(parts, ignore_index=True), study.cycles[0], study.cycles[-1])
