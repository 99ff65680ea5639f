"""The model that the settings ask for."""

import logging

from tcops.fields import Field
from tcops.model import fuxi, weights
from tcops.model.barotropic import Barotropic
from tcops.model.base import Model
from tcops.model.runtime import choose_device
from tcops.settings import Settings

log = logging.getLogger(__name__)
KINDS: dict[str, type[Model]] = {"fuxi": fuxi.FuXi, "barotropic": Barotropic}


def check_model(settings: Settings) -> str:
    """The device that will run the model. Refuses what cannot work before anything slow has begun."""
    device = choose_device(settings.device)
    if settings.model == "fuxi":
        size = fuxi.inspect_graph(settings.weights / "short.onnx")[0].shape if settings.weights else fuxi.FULL_SIZE
        if size[0] * size[1] >= fuxi.FULL_SIZE[0] * fuxi.FULL_SIZE[1]:
            fuxi.refuse_slow_device(settings.device, device)
    return device


def load_model(settings: Settings, inputs: tuple[Field, ...]) -> Model:
    device = check_model(settings)
    log.info("Model %s runs on %s%s", settings.model, device, " (chosen by auto)" * (settings.device == "auto"))
    if settings.model == "barotropic":
        return Barotropic(inputs, device)
    hours = max(settings.forecast.hours, settings.library.lag_hours)
    folder = settings.weights or weights.fetch(fuxi.stages(hours), settings.hub, settings.state)
    return fuxi.FuXi(folder, hours, device, settings.state)
