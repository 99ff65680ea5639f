"""The model that the settings ask for. Built-in and users' models alike are found by entry point."""

import logging
from importlib.metadata import entry_points

from tcops.errors import UsageError
from tcops.fields import Field
from tcops.model.base import Model
from tcops.model.runtime import choose_device
from tcops.settings import Settings

log = logging.getLogger(__name__)


def model_kind(name: str) -> type[Model]:
    installed = entry_points(group="tcops.models")
    if name not in installed.names:
        raise UsageError(
            f"there is no model {name!r}; those installed are {', '.join(sorted(installed.names))}"
        )
    return installed[name].load()


def check_model(settings: Settings) -> str:
    """The device that will run the model. Refuses what cannot work before anything slow has begun."""
    kind, device = model_kind(settings.model), choose_device(settings.device)
    kind.check(settings, device)
    return device


def load_model(settings: Settings, inputs: tuple[Field, ...]) -> Model:
    device = check_model(settings)
    log.info(
        "Model %s runs on %s%s", settings.model, device, " (chosen by auto)" * (settings.device == "auto")
    )
    return model_kind(settings.model).open(settings, inputs, device)
