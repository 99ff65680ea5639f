"""A user's own model, plugged in by entry point: the winds grow by a tenth each step."""

from functools import partial

from support.weather import GRID
from tcops.fields import Field
from tcops.grid import Snapshot
from tcops.model.base import Model, Step
from tcops.model.runtime import Session, text_graph, to_host


class Linear(Model):
    name = fingerprint = "linear"
    licence = "For tests."
    inputs = fields = (Field("u", 500), Field("v", 500))
    grid = GRID

    @staticmethod
    def choose_inputs(available):
        return Linear.fields

    @classmethod
    def open(cls, settings, inputs, device):
        model = cls()
        state = "float[1, 1, 2, 91, 180]"
        graph = f"grow ({state} x) => ({state} y)" + " <float k = {1.1}> { y = Mul(x, k) }"
        model.device, model.session = device, Session(text_graph(graph), device)
        return model

    def to_slot(self, snapshot):
        return snapshot.values

    def forecast(self, states, inits, hours):
        for lead in range(0, hours + 1, 6):
            states = self.session.run({"x": states}) if lead else states
            yield Step(lead, partial(self._view, states), partial(to_host, states))

    def _view(self, states):
        return Snapshot(self.grid, self.fields, to_host(states)[:, 0])
