"""A track table taken apart into forecasts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

import numpy as np
import pandas as pd

from tcops.errors import InputError
from tcops.times import iso
from tcops.tracks.ensemble import Ensemble
from tcops.tracks.table import FORECAST


@dataclass(frozen=True)
class Forecast:
    """One system's tracks for one storm and start, in order of member and lead."""

    system: str
    storm: str
    init: datetime
    size: int
    """N, the denominator: as stated, or else the perturbed members seen. 0 if there are none."""
    rows: slice
    """Of the table that it came from."""
    member: np.ndarray
    lead_h: np.ndarray
    lat: np.ndarray
    lon: np.ndarray

    @cached_property
    def ensemble(self) -> Ensemble:
        return Ensemble.of(self.member, self.lead_h, self.lat, self.lon, self.size)

    def only(self, kept: np.ndarray, size: int) -> "Forecast":
        return replace(
            self,
            size=size,
            member=self.member[kept],
            lead_h=self.lead_h[kept],
            lat=self.lat[kept],
            lon=self.lon[kept],
        )

    @property
    def control(self) -> "Forecast":
        return self.only(self.member == 0, 0)

    @property
    def counted(self) -> "Forecast":
        """The members that probabilities and scores are made of."""
        return self.only(self.member > 0, self.size) if self.size else self


def forecasts(tracks: pd.DataFrame) -> Iterator[Forecast]:
    """`tracks` must be sorted, as `make_tracks` leaves it."""
    columns = [tracks[name].to_numpy() for name in ("member", "lead_h", "lat", "lon")]
    stated_sizes = tracks.members.to_numpy()
    starts = np.flatnonzero(np.diff(tracks.groupby(FORECAST, sort=False).ngroup(), prepend=-1))
    heads = tracks.iloc[starts][FORECAST].itertuples(index=False)
    for (system, storm, init), start, end in zip(heads, starts, [*starts[1:], len(tracks)], strict=False):
        rows = slice(start, end)
        seen = np.count_nonzero(np.diff(columns[0][rows], prepend=0))
        stated = np.unique(stated_sizes[rows][stated_sizes[rows] > 0])
        if len(stated) > 1 or (len(stated) and stated[0] < seen):
            raise InputError(
                f"{system}'s forecast of {storm} from {iso(init)} has {seen} perturbed members, "
                f"but its members column says {', '.join(f'{n:g}' for n in stated)}"
            )
        # A control with `members` of 1 is a deterministic forecast that counts itself.
        size = int(stated[0]) if len(stated) and (seen or stated[0] > 1) else int(seen)
        yield Forecast(system, storm, init.to_pydatetime(), size, rows, *(column[rows] for column in columns))
