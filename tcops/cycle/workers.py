"""Members on Ray: one long-lived worker for each GPU, on one host or many."""

import logging
import os
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from tcops.cycle.plan import Plan
from tcops.errors import TcopsError
from tcops.fields import Field
from tcops.library.stored import Shelf, Stored
from tcops.model.base import Model
from tcops.model.load import load_model
from tcops.rollout import Batch, Rollout
from tcops.settings import Settings

log = logging.getLogger(__name__)
_TRIES = 3
_START_S = 1800  # a new host may first have to download the weights
_FEWEST_MEMBERS = 4  # at a time: they share a pass over the library


class Worker:
    """Runs in a process of its own."""

    def __init__(self) -> None:
        self._model: Model | None = None
        self._rollout: Rollout | None = None

    def prepare(
        self, plan: Plan, inputs: tuple[Field, ...], fingerprint: str, entries: list[Stored] | None
    ) -> bool:
        """Without `entries` it maps the library's files, and returns False if this host lacks them."""
        if self._model is None or self._model.inputs != inputs:
            self._model = load_model(plan.settings, inputs)
        if self._model.fingerprint != fingerprint:
            raise TcopsError("a worker's host has other weights than the host that runs the flow")
        if entries is None:
            found = (Shelf(entry.folder).get(entry.time) for entry in plan.entries)
            entries = [
                own
                for own, entry in zip(found, plan.entries, strict=True)
                if own and own.facts == entry.facts
            ]
            if len(entries) < len(plan.entries):
                return False
        self._rollout = replace(plan, entries=entries).rollout(self._model, lambda _: None)
        return True

    def run(self, members: list[int]) -> list[Batch]:
        assert self._rollout
        return list(self._rollout.run(members))


class Workers:
    def __init__(self, settings: Settings) -> None:
        os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")  # or Ray would upload the working folder
        options: dict[str, Any] = {}
        if settings.ray.address == "local":
            os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # on any system: loopback only
            options = {"_node_ip_address": "127.0.0.1", "include_dashboard": False}
        try:
            import ray
        except ImportError:
            raise TcopsError("ray.workers needs tcops's ray extra: uv sync --extra ray") from None
        self._ray, self._count = ray, settings.ray.workers
        self._started_ray = not ray.is_initialized()
        if self._started_ray:
            ray.init(settings.ray.address, log_to_driver=False, logging_level=logging.ERROR, **options)
        self._actors: list[Any] = []

    def close(self) -> None:
        for actor in self._actors:
            self._ray.kill(actor)
        if self._started_ray:
            self._ray.shutdown()

    def _spawn(self, device: str) -> Any:
        self._actors.append(self._ray.remote(num_cpus=0, num_gpus=int(device == "cuda"))(Worker).remote())
        return self._actors[-1]

    def run(
        self, plan: Plan, model: Model, members: Sequence[int], stop: Callable[[], bool]
    ) -> Iterator[Batch]:
        """In the order of finishing. A dead worker is replaced and its members are run again.

        Once `stop` is true, nothing more is handed out.
        """
        ray, size = self._ray, max(model.batch, _FEWEST_MEMBERS)
        size = min(size, -(-len(members) // self._count))
        queue = deque(list(members[first : first + size]) for first in range(0, len(members), size))
        # A worker must fail, not fall back, if its host lacks the device.
        settings = plan.settings.model_copy(update={"device": model.device})
        light = ray.put(
            replace(plan, settings=settings, entries=[replace(e, values=e.values[:0]) for e in plan.entries])
        )
        shipped, deaths = None, Counter[int]()
        busy: dict[Any, tuple[Any, list[int]]] = {}

        def prepare(actor: Any, entries: Any = None) -> None:
            busy[actor.prepare.remote(light, model.inputs, model.fingerprint, entries)] = actor, []

        for actor in [
            *self._actors,
            *(self._spawn(model.device) for _ in range(self._count - len(self._actors))),
        ]:
            prepare(actor)
        while (queue and not stop()) or any(part for _, part in busy.values()):
            ready, _ = ray.wait(
                list(busy), timeout=_START_S if not any(p for _, p in busy.values()) else None
            )
            if not ready:
                raise TcopsError("no Ray worker could start; check that the cluster has a free GPU for each")
            actor, part = busy.pop(ready[0])
            try:
                result = ray.get(ready[0])
            except ray.exceptions.RayTaskError as error:
                raise TcopsError(f"a Ray worker failed: {error.cause}") from None
            except ray.exceptions.RayError as error:
                log.warning(
                    "A worker died%s; starting another",
                    f" with members {part[0]} to {part[-1]}" if part else "",
                )
                self._actors.remove(actor)
                deaths[part[0] if part else 0] += 1
                if deaths[0] > _TRIES * self._count:
                    raise TcopsError(f"Ray workers keep dying as they start: {error}") from None
                if part and deaths[part[0]] >= _TRIES:
                    yield Batch(part, lost=dict.fromkeys(part, f"its worker died {_TRIES} times"))
                elif part:
                    queue.appendleft(part)
                prepare(self._spawn(model.device))
                continue
            if result is False:  # Ray's object store brings the library to each such host once
                shipped = shipped or ray.put(plan.entries)
                prepare(actor, shipped)
                continue
            if queue and not stop():
                following = queue.popleft()
                busy[actor.run.remote(following)] = actor, following
            if part:
                yield from result
