"""Members' initial states from the analysis and the library.

A member depends only on the seed, the cycle, the library and its own number.
"""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
from numba import njit

from tcops.analysis import Analysis
from tcops.fields import TP, Field
from tcops.library.stored import Stored
from tcops.settings import Sampler

_PASS_BYTES = 1_200_000_000  # of perturbations that are summed in one pass over the library
_PASS_MEMBERS = 32
_BLOCK = 1024
_PADDING = 32  # numba compiles anew for each length of tuple, so few lengths are used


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


@njit(cache=True, nogil=True, fastmath={"contract"})
def _combine(entries: tuple[np.ndarray, ...], weights: np.ndarray, out: np.ndarray) -> None:
    """out[draw, channel] = Σ weights[draw, k, channel] · entries[k][channel], in the order of k."""
    draws, count, channels = weights.shape
    points = out.shape[2]
    total = np.empty((draws, _BLOCK), np.float32)
    for channel in range(channels):
        for start in range(0, points, _BLOCK):
            size = min(_BLOCK, points - start)
            total[:] = 0
            for k in range(count):
                packed = entries[k][channel, start : start + size]
                for draw in range(draws):
                    weight, running = weights[draw, k, channel], total[draw]
                    if weight != 0:
                        for i in range(size):
                            running[i] += weight * np.float32(packed[i])
            for draw in range(draws):
                running, target = total[draw], out[draw, channel, start : start + size]
                for i in range(size):
                    target[i] = running[i]


class Members:
    """Asked for in rising order, members cost one pass over the library for several of them."""

    def __init__(
        self,
        analysis: Analysis,
        fields: Sequence[Field],
        entries: Sequence[Stored],
        *,
        sampler: Sampler,
        seed: int,
        scale: float,
        count: int,
    ) -> None:
        self.analysis, self.count = analysis, count
        self._fields, self._entries = fields, entries
        self._sampler, self._seed, self._scale = sampler, seed, scale
        self._ready: dict[int, np.ndarray] = {}

    def states(self, members: Sequence[int]) -> np.ndarray:
        """[members, *state]. Member 0 is the analysis."""
        base = self.analysis.state
        states = np.empty((len(members), *base.shape), np.float32)
        for member, state in zip(members, states, strict=True):
            if member == 0:
                state[...] = base
                continue
            draw, sign = draw_and_sign(self._sampler, member)
            (np.add if sign > 0 else np.subtract)(base, self._perturbation(draw), out=state)
            for index, field in enumerate(self._fields):
                if field.name == "r":  # analyses exceed 100 %, and that is left as it is
                    np.clip(
                        state[:, index],
                        np.minimum(base[:, index], 0),
                        np.maximum(base[:, index], 100),
                        state[:, index],
                    )
                elif field.name == "q":
                    np.maximum(state[:, index], np.minimum(base[:, index], 0), out=state[:, index])
                elif field == TP:
                    np.clip(state[:, index], 0, 1000, state[:, index])
        return states

    def _perturbation(self, draw: int) -> np.ndarray:
        if draw not in self._ready:
            self._ready.clear()
            self._ready = {draw: self._noise(draw)} if self._sampler == "gaussian" else self._sums(draw)
        return self._ready[draw].reshape(self.analysis.state.shape)

    def _facts(self, name: str) -> np.ndarray:
        return np.array([entry.facts[name] for entry in self._entries])

    def _sums(self, first: int) -> dict[int, np.ndarray]:
        fitting = min(max(_PASS_BYTES // self.analysis.state.nbytes, 1), _PASS_MEMBERS)
        draws = range(first, min(first + fitting, draw_and_sign(self._sampler, self.count)[0] + 1))
        count = len(self._entries)
        rows = np.array(
            [coefficients(self._sampler, self._seed, self.analysis.time, count, draw) for draw in draws]
        )
        weights = (self._scale * rows[:, :, None] * self._facts("scales")).astype(np.float32)
        packed = tuple(entry.values for entry in self._entries)
        out = np.empty((len(draws), *packed[0].shape), np.float32)
        _combine(packed + packed[:1] * (-count % _PADDING), weights, out)
        return dict(zip(draws, out, strict=True))

    def _noise(self, draw: int) -> np.ndarray:
        """White, with each channel's mean and standard deviation over the whole library."""
        mean = self._facts("means").mean(axis=0)
        deviation = np.sqrt(np.maximum(self._facts("squares").mean(axis=0) - mean**2, 0))
        noise = _generator(self._seed, self.analysis.time, draw).standard_normal(
            self._entries[0].values.shape, np.float32
        )
        noise *= (self._scale * deviation[:, None]).astype(np.float32)
        noise += (self._scale * mean[:, None]).astype(np.float32)
        return noise
