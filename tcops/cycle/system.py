"""The name of a way of forecasting."""

from tcops.files import digest
from tcops.settings import Settings


def system_name(
    settings: Settings, source: str, model_scale: float, *, hindsight: bool, standby: bool
) -> str:
    """`<model>-<source>`, and a suffix for each choice of method that is not the default."""
    library, ensemble, default = settings.library, settings.ensemble, Settings()
    tracker = settings.tracker.model_dump(exclude_none=True)
    suffixes = {
        ensemble.sampler: ensemble.sampler != default.ensemble.sampler,
        f"scale{ensemble.scale or 0:g}": ensemble.scale not in (None, model_scale),
        f"lag{library.lag_hours}": library.lag_hours != default.library.lag_hours,
        f"window{library.window_days}": library.window_days != default.library.window_days,
        f"tracker{digest(tracker)[:6]}": bool(tracker),
        "hindsight": hindsight,
        "standby": standby,
        "simulated": settings.simulated,
    }
    return "-".join([settings.model, source, *(suffix for suffix, applies in suffixes.items() if applies)])
