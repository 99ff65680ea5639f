"""A run's fixed inputs. Workers and resumed runs follow the plan, and a changed plan starts afresh."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tcops import __version__
from tcops.analysis import Analysis
from tcops.files import digest
from tcops.library.stored import Stored
from tcops.model.base import Model
from tcops.rollout import Rollout
from tcops.sampler import Members
from tcops.settings import Settings
from tcops.tracker.seed import Seed


@dataclass(frozen=True)
class Plan:
    settings: Settings
    analysis: Analysis
    entries: list[Stored]
    seeds: list[Seed]
    members: int
    """How many can be run, which may be fewer than were asked for."""

    def scale(self, model: Model) -> float:
        return model.scale if self.settings.ensemble.scale is None else self.settings.ensemble.scale

    def name(self, model: Model) -> str:
        """Covers all that a member's track depends on, and so not the number of members."""
        s = self.settings
        library = [(entry.time, entry.facts["crc32"], entry.facts["scales"]) for entry in self.entries]
        method = s.ensemble.sampler, s.ensemble.seed, self.scale(model), s.forecast, s.tracker
        state = self.analysis.time, zlib.crc32(self.analysis.state.data)
        return digest(__version__, model.fingerprint, state, library, self.seeds, method)

    def rollout(self, model: Model, keep_control: Callable[[np.ndarray], None]) -> Rollout:
        s = self.settings
        members = Members(
            self.analysis,
            model.fields,
            self.entries,
            sampler=s.ensemble.sampler,
            seed=s.ensemble.seed,
            scale=self.scale(model),
        )
        thresholds = model.thresholds.overridden(s.tracker)
        return Rollout(
            model, members, self.seeds, thresholds, s.forecast.hours, s.library.lag_hours, keep_control
        )
