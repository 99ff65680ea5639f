"""Checks that this machine can run cycles. Each failure comes with its remedy."""

import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import NamedTuple

import numpy as np
import psutil

from tcops.advisories.feeds import storm_list
from tcops.analysis import Analysis, newest_cycle
from tcops.cycle.schedule import standby_settings
from tcops.cycle.station import Station
from tcops.errors import TcopsError
from tcops.fields import MSL, Field
from tcops.library.rolling import Library
from tcops.model.load import check_model
from tcops.settings import REMOTE_SOURCES, Settings
from tcops.store import open_store
from tcops.times import CYCLE_H, HOUR, STEP_H, iso, now

_PROOF_H = 24
_PROOF_FIELDS = (Field("z", 500), Field("t", 850), Field("u", 850), MSL)
_STATES_IN_MEMORY = 10


class Finding(NamedTuple):
    verdict: str
    """ok, warn, FAIL, or skip if a check that it needs has failed."""
    check: str
    detail: str


class _Warning(Exception):
    """Cycles will run, but not at their best."""


def _gpu_memory_mb() -> float:
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return sum(map(float, subprocess.run(query, capture_output=True, text=True, check=False).stdout.split()))


class _Examination:
    """Each check returns what it found or raises. Later ones use what earlier ones opened."""

    _station: Station
    _cycle: datetime
    _library: Library
    _start: Analysis
    _forecast: np.ndarray

    def __init__(self, settings: Settings, cycle: datetime | None) -> None:
        self._settings, self._asked = settings, cycle

    def device(self) -> str:
        return check_model(self._settings)

    def store(self) -> str:
        store, probe = open_store(self._settings.store), iso(now()).encode()
        store.update(".doctor", lambda _: probe)
        if store.read(".doctor") != probe:
            raise TcopsError("what was written did not come back")
        return f"{store.locate()} takes conditional writes"

    def analyses(self) -> str:
        self._station = Station(self._settings)
        self._cycle = self._asked or newest_cycle(self._station.source, self._station.kind)
        return f"checking with the cycle of {iso(self._cycle)}, {(now() - self._cycle) / HOUR:.0f} h old"

    def standby(self) -> str:
        if (settings := standby_settings(self._settings)) is None:
            return "none is set"
        try:
            station = Station(settings)
            return f"{settings.source} has {iso(newest_cycle(station.source, station.kind))}"
        except TcopsError as error:
            raise _Warning(str(error)) from None

    def storms(self) -> str:
        listed = storm_list(self._settings, self._cycle)
        if listed.faults:
            raise TcopsError("; ".join(listed.faults))
        return f"{len(listed.storms)} active, by {listed.origin}"

    def weights(self) -> str:
        self._library = self._station.library(self._cycle)
        model = self._library.model
        return f"{model.name} on {model.grid}, SHA-256 {model.fingerprint[:12]}. {model.licence}"

    @property
    def _state_gb(self) -> float:
        return 4 * float(np.prod(self._library.model.shape)) / 1e9

    def memory(self) -> str:
        return _enough("memory", psutil.virtual_memory().total / 1e9, 1 + _STATES_IN_MEMORY * self._state_gb)

    def disk(self) -> str:
        settings, library = self._settings, self._library
        missing = len(library.window(self._cycle)) - library.coverage(self._cycle)
        cache = settings.http.cache_gb * (settings.source in REMOTE_SOURCES)
        needed = self._state_gb * (missing / 2 + library.lag_h / CYCLE_H + 2) + cache
        return _enough(f"disk free at {settings.state}", shutil.disk_usage(settings.state).free / 1e9, needed)

    def library(self) -> str:
        held, size = self._library.coverage(self._cycle), len(self._library.window(self._cycle))
        if held < size - 1:
            raise _Warning(f"{held} of {size} entries")
        return f"{held} of {size} entries"

    def speed(self) -> str:
        model, settings = self._library.model, self._settings
        self._start = self._library.analyses.read(self._cycle - _PROOF_H * HOUR)
        watch = model.device == "cuda" and shutil.which("nvidia-smi")
        with self._station.turns.held(), ThreadPoolExecutor(1) as pool:
            readings = [_gpu_memory_mb()] if watch else []
            timed = pool.submit(self._timed_steps)
            while watch and not timed.done():
                readings.append(_gpu_memory_mb())
            step_s = timed.result()
        minutes = (
            step_s
            * (settings.members + 1)
            * settings.forecast.hours
            / STEP_H
            / 60
            / max(settings.ray.workers, 1)
        )
        peak = f", peak GPU memory {(max(readings) - readings[0]) / 1024:.1f} GiB" if readings else ""
        detail = (
            f"{step_s:.3g} s a member and step{peak}; {settings.members} members take about {minutes:.1f} min"
        )
        if minutes > 60 * (settings.schedule.finish_hours - settings.schedule.wait_hours):
            raise _Warning(detail)
        return detail

    def _timed_steps(self) -> float:
        """The first step also loads the graph, and is not counted."""
        model, clock = self._library.model, []
        states = np.repeat(self._start.state[None], model.batch, axis=0)
        for step in model.forecast(states, [self._start.time] * model.batch, _PROOF_H):
            clock.append(time.perf_counter())
            if step.lead_h == _PROOF_H:
                self._forecast = step.states()[0].copy()
        return float(np.median(np.diff(clock[1:]))) / model.batch

    def skill(self) -> str:
        model, later = self._library.model, self._library.analyses.read(self._cycle)
        area, lines, beaten = np.cos(np.radians(model.grid.lat)), [], True
        for field in [field for field in _PROOF_FIELDS if field in model.fields] or model.fields:
            k = model.fields.index(field)
            forecast, persistence = (
                np.sqrt(np.average(((state[-1, k] - later.state[-1, k]) ** 2).mean(axis=1), weights=area))
                for state in (self._forecast, self._start.state)
            )
            lines.append(f"{field} {forecast:.3g} against {persistence:.3g}")
            beaten &= bool(forecast < persistence)
        detail = f"24-h RMS error against that of persistence: {'; '.join(lines)}"
        if not beaten:
            raise TcopsError(detail)
        return detail


def _enough(what: str, have_gb: float, need_gb: float) -> str:
    detail = f"{have_gb:.1f} GB of {what}, and about {need_gb:.1f} GB is needed"
    if have_gb < need_gb:
        raise TcopsError(detail)
    return detail


# Check: the checks that it needs, and the remedy.
_CHECKS = {
    "device": ((), "See docs/operations.md for what each device needs."),
    "store": ((), "Check --store, its permissions and, for S3, AWS_ENDPOINT_URL and the credentials."),
    "analyses": ((), "Check --source and the network, or set other roots for the service."),
    "standby": ((), "Check the network, or set schedule.standby=none."),
    "storms": (("analyses",), "Check the network, or pass --storms."),
    "weights": (("device", "analyses"), "Pass a folder with the model's files as --weights."),
    "memory": (("weights",), "Use a machine with more memory."),
    "disk": (("weights",), "Free some space, lower http.cache_gb, or put --state elsewhere."),
    "library": (("weights",), "The next run fills it by itself, and takes longer for that."),
    "speed": (
        ("weights",),
        "The source must hold the cycle of 24 h before; for speed use fewer members or more GPUs.",
    ),
    "skill": (("speed",), "Do not publish from this set-up: the weights or the source's fields are wrong."),
}


def examine(settings: Settings, cycle: datetime | None) -> Iterator[Finding]:
    examination, passed = _Examination(settings, cycle), set()
    for name, (needs, remedy) in _CHECKS.items():
        if unmet := [need for need in needs if need not in passed]:
            yield Finding("skip", name, f"it needs the {unmet[0]} check to pass")
            continue
        check: Callable[[], str] = getattr(examination, name)
        try:
            finding = Finding("ok", name, check())
        except (_Warning, TcopsError, OSError) as error:
            finding = Finding(
                "warn" if isinstance(error, _Warning) else "FAIL", name, f"{str(error).rstrip('.')}. {remedy}"
            )
        if finding.verdict != "FAIL":
            passed.add(name)
        yield finding
