"""What the studies share: a loop over cycles that resumes, and the writing of results."""

import logging
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tcops import __version__, tables
from tcops.cycle.backfill import taking_turns
from tcops.cycle.station import Station
from tcops.errors import MissingData
from tcops.files import digest, replacing, write_bytes
from tcops.library.rolling import Library
from tcops.model.base import Model
from tcops.progress import Progress
from tcops.settings import Settings
from tcops.times import iso, label

log = logging.getLogger(__name__)
Arrays = dict[str, np.ndarray]


class Study:
    """It works as a backfill does: with that library, and giving way to a live cycle."""

    def __init__(self, settings: Settings, cycles: Sequence[datetime], out: Path) -> None:
        self.settings, self.cycles, self.out = settings, cycles, out
        self.station = Station(settings, backfill=True)
        self.model: Model

    def results(
        self, name: str, parameters: object, compute: Callable[[Library, datetime], Arrays]
    ) -> Iterator[Arrays]:
        """Each cycle's arrays, from `out/parts` if they are there. Cycles without data are passed."""
        settings, progress, gaps = self.settings, Progress(name, len(self.cycles)), []
        with taking_turns(self.station):
            for cycle in self.cycles:
                self.station.turns.pause()
                try:
                    library = self.station.library(cycle)
                    inputs = (
                        library.folder.name,
                        library.analyses.stamp(cycle),
                        settings.library,
                        settings.ensemble,
                        settings.forecast,
                    )
                    path = (
                        self.out
                        / "parts"
                        / f"{label(cycle)}-{digest(__version__, name, parameters, *inputs)}.npz"
                    )
                    if not path.exists():
                        arrays = compute(library, cycle)
                        with replacing(path) as scratch, scratch.open("wb") as file:
                            np.savez(file, allow_pickle=False, **arrays)
                except MissingData as gap:
                    log.warning("Passing over %s: %s", iso(cycle), gap)
                    gaps.append(gap)
                else:
                    self.model = library.model
                    with np.load(path) as kept:
                        yield dict(kept)
                progress.advance()
        if len(gaps) == len(self.cycles):
            raise MissingData(f"no cycle has the data for this study. Of the first: {gaps[0]}")

    def mean(self, name: str, parameters: object, compute: Callable[[Library, datetime], Arrays]) -> Arrays:
        """Over the cycles, leaving out NaN. `cycles` counts them for each value of the first array."""
        sums: Arrays = {}
        counts: Arrays = {}
        for arrays in self.results(name, parameters, compute):
            for key, values in arrays.items():
                sums[key] = sums.get(key, 0) + np.nan_to_num(values)
                counts[key] = counts.get(key, 0) + np.isfinite(values)
        return {key: sums[key] / np.where(counts[key], counts[key], np.nan) for key in sums} | {
            "cycles": next(iter(counts.values()))
        }

    @property
    def daily_leads(self) -> range:
        hours = self.settings.forecast.hours
        return range(0, hours + 1, min(24, hours))

    @property
    def label(self) -> str:
        return f"{self.settings.model}-{self.station.source.name}" + "-simulated" * self.settings.simulated

    def write(self, name: str, table: pd.DataFrame, figure: Figure | None = None) -> None:
        write_bytes(self.out / f"{name}.csv", tables.to_csv(table.assign(study_of=self.label)))
        if figure:
            figure.suptitle(
                f"{name.capitalize()}: {self.label}, {label(self.cycles[0])} to {label(self.cycles[-1])}"
            )
            with replacing(self.out / f"{name}.png") as scratch:
                figure.savefig(scratch, format="png", dpi=80)


def long_table(axes: dict[str, Sequence], **columns: np.ndarray) -> pd.DataFrame:
    """A row for each point of arrays that have these axes."""
    index = pd.MultiIndex.from_product(list(axes.values()), names=list(axes))
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index).reset_index()
