"""Members' initial states from the analysis and the library.

A member depends only on the seed, the cycle, the library and its own number.
"""

import os
from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from itertools import islice

import numpy as np

from tcops import mixing
from tcops.analysis import Analysis
from tcops.fields import MAX_RAIN_MM, Field
from tcops.library.stored import Stored
from tcops.settings import Sampler

_PASS = 6  # members made in one pass over the library; FuXi's take 3.5 GB
_THREADS = min(os.cpu_count() or 1, 8)
_LIMITS = {"r": (0, 100), "q": (0, np.inf), "tp": (0, MAX_RAIN_MM)}


def _generator(seed: int, cycle: datetime, number: int) -> np.random.Generator:
    return np.random.default_rng([seed, int(f"{cycle:%Y%m%d%H}"), number])


def capacity(sampler: Sampler, entries: int) -> float:
    """How many distinct members there can be."""
    return 2 * entries if sampler == "paired" else np.inf


def draw_and_sign(sampler: Sampler, member: int) -> tuple[int, int]:
    """Members 1 and 2, 3 and 4 and so on share a draw, in the samplers that make ± pairs."""
    return ((member - 1) // 2, 1 if member % 2 else -1) if sampler in ("exact", "paired") else (member - 1, 1)


def coefficients(sampler: Sampler, seed: int, cycle: datetime, entries: int, draw: int) -> np.ndarray:
    """The weights of the library's entries, the oldest first, in one draw."""
    if sampler == "paired":
        return np.eye(entries)[-1 - draw]
    if sampler == "random":
        return _generator(seed, cycle, draw).standard_normal(entries) / np.sqrt(entries)
    q, r = np.linalg.qr(_generator(seed, cycle, draw // entries).standard_normal((entries, entries)))
    return (q * np.sign(np.diag(r)))[draw % entries]  # the signs make it uniform among orthogonal matrices


class Members:
    def __init__(
        self,
        analysis: Analysis,
        fields: Sequence[Field],
        entries: Sequence[Stored],
        *,
        sampler: Sampler,
        seed: int,
        scale: float,
    ) -> None:
        self.analysis, self._entries = analysis, entries
        self._sampler, self._seed, self._scale = sampler, seed, scale
        limits = [_LIMITS.get(field.name, (-np.inf, np.inf)) for field in fields]
        self._limits = np.array(limits * len(analysis.state), np.float32)
        self._base = analysis.state.reshape(len(self._limits), -1)
        self._ready: dict[int, np.ndarray] = {}
        self._spare: deque[np.ndarray] = deque(maxlen=_PASS)

    def states(self, members: Sequence[int], following: Iterable[int] = ()) -> np.ndarray:
        """[members, *state]. Member 0 is the analysis.

        `following` are the members that will be asked for next; they share a pass over the library.
        """
        coming, states = [*members, *islice(following, _PASS)], []
        for index, member in enumerate(members):
            if member == 0:
                self._ready[0] = self._base.copy()
            elif self._sampler == "gaussian":
                self._ready[member] = self._from_noise(member)
            elif member not in self._ready:
                self._ready.clear()
                self._ready = self._from_library([other for other in coming[index : index + _PASS] if other])
            states.append(self._ready.pop(member))
        return (np.stack(states) if states[1:] else states[0]).reshape(-1, *self.analysis.state.shape)

    def recycle(self, states: np.ndarray) -> None:
        """Take back what `states` gave, once nothing reads it. Fresh memory costs as much as the sums."""
        self._spare.extend(state.reshape(self._base.shape) for state in states)

    def _blank(self) -> np.ndarray:
        return self._spare.pop() if self._spare else np.empty_like(self._base)

    def _facts(self, name: str) -> np.ndarray:
        return np.array([entry.facts[name] for entry in self._entries])

    def _from_library(self, members: list[int]) -> dict[int, np.ndarray]:
        count, cycle = len(self._entries), self.analysis.time
        recipes = np.array([draw_and_sign(self._sampler, member) for member in members])
        draws, recipes[:, 0] = np.unique(recipes[:, 0], return_inverse=True)
        rows = np.array([coefficients(self._sampler, self._seed, cycle, count, draw) for draw in draws])
        weights = (self._scale * rows * self._facts("scales").T[:, None]).astype(np.float32, "C")
        weights = np.pad(weights, [(0, 0), (0, -len(draws) % mixing.DRAWS), (0, -count % mixing.ENTRIES)])
        states = [self._blank() for _ in members]
        packed, outs = _padded([entry.values for entry in self._entries], 25), _padded(states, _PASS)

        def work(first: int) -> None:
            for c in range(first, len(weights), _THREADS):
                mixing.combine(packed, c, weights[c], self._base[c], self._limits[c], recipes, outs)

        with ThreadPoolExecutor(_THREADS) as pool:
            list(pool.map(work, range(_THREADS)))
        return dict(zip(members, states, strict=True))

    def _from_noise(self, member: int) -> np.ndarray:
        """White, with each channel's mean and standard deviation over the whole library."""
        mean = self._facts("means").mean(axis=0)
        deviation = np.sqrt(np.maximum(self._facts("squares").mean(axis=0) - mean**2, 0))
        generator = _generator(self._seed, self.analysis.time, draw_and_sign(self._sampler, member)[0])
        state = self._blank()
        for c, base in enumerate(self._base):
            noise = generator.standard_normal(len(base), np.float32) * np.float32(self._scale * deviation[c])
            mixing.perturb(base, 1, noise + np.float32(self._scale * mean[c]), self._limits[c], state[c])
        return state


def _padded(arrays: list[np.ndarray], multiple: int) -> tuple[np.ndarray, ...]:
    """numba compiles anew for each length of tuple, so few lengths are used."""
    return (*arrays, *arrays[:1] * (-len(arrays) % multiple))
