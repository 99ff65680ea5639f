"""A model's initial state from a source."""

import logging
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from tcops.errors import InputError, MissingData, PartlyFailing, TcopsError
from tcops.fields import TP, Field
from tcops.files import digest
from tcops.model.base import Model
from tcops.source.base import Source, Terms
from tcops.source.gate import locate, read_fields
from tcops.times import STEP, iso

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Analysis:
    time: datetime
    state: np.ndarray
    stamp: str
    """Changes if the source's data for this analysis is replaced."""
    zero_rain: bool
    """The older slot's rain was not to be had and is zero, as FuXi's authors allow."""


def _plan(
    source: Source, time: datetime, inputs: tuple[Field, ...], slots: int
) -> dict[datetime, dict[Field, Terms]]:
    """The records of each slot, the oldest first."""
    plans = {time: locate(source, time, inputs)}
    for older in (time - back * STEP for back in range(1, slots)):
        try:
            plans[older] = locate(source, older, inputs)
        except MissingData:
            plans[older] = locate(source, older, [field for field in inputs if field != TP])
    return dict(sorted(plans.items()))


def _stamp(plans: dict[datetime, dict[Field, Terms]]) -> str:
    return digest(
        [(r.step_h, r.stamp) for plan in plans.values() for terms in plan.values() for _, r in terms]
    )


def check_complete(source: Source, kind: type[Model], cycle: datetime) -> None:
    """Raise unless the source lists all that such a model needs for this cycle."""
    _plan(source, cycle, kind.choose_inputs(source.instant(cycle)), kind.slots)


def newest_cycle(source: Source, kind: type[Model]) -> datetime:
    """The newest cycle for which the source lists all that such a model needs."""
    newest_gap: TcopsError | None = None
    for cycle in source.recent_cycles():
        try:
            check_complete(source, kind, cycle)
        except (MissingData, PartlyFailing) as gap:
            log.info("Passing over %s: %s", iso(cycle), gap)
            newest_gap = newest_gap or gap
        else:
            return cycle
    if newest_gap is None:
        raise MissingData(
            f"{source.identity} has no past time at 00 or 12 UTC. {source.advice(datetime.min)}"
        )
    raise type(newest_gap)(f"no recent cycle is complete. Of the newest: {newest_gap}")


class Analyses:
    """One model's analyses from one source."""

    def __init__(self, source: Source, model: Model) -> None:
        self.source, self.model = source, model

    def stamp(self, time: datetime) -> str:
        """Reads no values. Raises `MissingData` if the source lacks part of this analysis."""
        return _stamp(_plan(self.source, time, self.model.inputs, self.model.slots))

    def read(self, time: datetime) -> Analysis:
        model = self.model
        plans = _plan(self.source, time, model.inputs, model.slots)
        state = np.zeros(model.shape, np.float32)
        for slot, (valid, plan) in enumerate(plans.items()):
            snapshot = read_fields(self.source, valid, [f for f in model.inputs if f != TP or TP in plan])
            try:
                values = model.to_slot(snapshot)
            except InputError as error:
                raise InputError(
                    f"the analysis for {iso(valid)} from {self.source.identity}: {error}"
                ) from None
            state[slot, [i for i, field in enumerate(model.fields) if field != TP or TP in plan]] = values
        zero_rain = TP in model.inputs and any(TP not in plan for plan in plans.values())
        return Analysis(time, state, _stamp(plans), zero_rain)
