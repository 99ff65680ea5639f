"""What lasts from cycle to cycle: the source, the store, the loaded model and its workers."""

from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING

from tcops.analysis import Analyses
from tcops.cycle.turns import Turns
from tcops.library.rolling import Library
from tcops.model.base import Model
from tcops.model.load import load_model, model_kind
from tcops.settings import Settings
from tcops.source import open_source
from tcops.store import open_store

if TYPE_CHECKING:
    from tcops.cycle.workers import Workers


class Station:
    def __init__(self, settings: Settings, *, backfill: bool = False) -> None:
        self.settings = settings
        self.kind = model_kind(settings.model)
        self.store = open_store(settings.store)
        self.source = open_source(settings)
        self.turns = Turns(settings.state, self.release, gives_way=backfill)
        # A backfill's library must not prune the live one, nor hold its lock while giving way.
        self.work = settings.state / "backfill" if backfill else settings.state
        self._model: Model | None = None

    def library(self, cycle: datetime) -> Library:
        """With it come the model and its analyses. The model is loaded once, unless its inputs change."""
        inputs = self.kind.choose_inputs(self.source.instant(cycle))
        if self._model is None or self._model.inputs != inputs:
            self._model = load_model(self.settings, inputs)
        return Library(self.work, Analyses(self.source, self._model), self.settings.library)

    @cached_property
    def workers(self) -> "Workers":
        from tcops.cycle.workers import Workers

        return Workers(self.settings)

    def release(self) -> None:
        """Free the GPUs."""
        if self._model:
            self._model.release()
        if "workers" in vars(self):
            self.workers.close()
            del self.workers
