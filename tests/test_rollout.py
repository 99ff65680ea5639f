"""What runs beside the model, and when the model stops."""

from threading import Event

import numpy as np
import pytest
from support.weather import GRID, T0, Weather

from tcops.analysis import Analysis
from tcops.fields import MSL
from tcops.grid import Snapshot
from tcops.library.stored import Stored
from tcops.model.base import Step
from tcops.rollout import Rollout
from tcops.sampler import Members, coefficients
from tcops.tracker.follow import Tracker
from tcops.tracker.seed import Seed
from tcops.tracker.thresholds import Thresholds


class Standstill:
    """Its storm stays where it is until `lifetime_h`. `on_step` is called as a step's work begins."""

    batch = 1

    def __init__(self, lifetime_h=999, on_step=lambda lead_h: None):
        self.lifetime_h, self.on_step, self.leads = lifetime_h, on_step, []

    def forecast(self, states, inits, hours):
        for lead_h in range(0, hours + 1, 6):
            self.leads.append(lead_h)
            self.on_step(lead_h)
            now = states.copy() if lead_h <= self.lifetime_h else np.full_like(states, 101_000)
            yield Step(lead_h, lambda now=now: Snapshot(GRID, (MSL,), now[:, 0]), lambda now=now: now)


def members(sampler="exact"):
    packed = np.random.default_rng(0).integers(-30_000, 30_000, (23, 1, 91 * 180), np.int16)
    entries = [Stored(T0, values, {"scales": [1e-4]}, None) for values in packed]
    analysis = Analysis(T0, np.float32(Weather(T0)("msl"))[None, None], "", False)
    return Members(analysis, [MSL], entries, sampler=sampler, seed=0, scale=1), packed[:, 0] * 1e-4


def rollout(model, keep_control=None):
    return Rollout(model, members()[0], [Seed("IDA", 20, -50)], Thresholds(), 120, 36, keep_control)


def test_a_member_stops_at_the_step_that_ends_its_last_track():
    [batch] = rollout(model := Standstill(lifetime_h=12)).run([1])
    assert (batch.positions.lead_h.max(), model.leads[-1]) == (12, 30)


def test_the_control_goes_on_to_the_lag_and_an_error_in_keeping_it_is_raised():
    kept = []
    list(rollout(model := Standstill(lifetime_h=0), kept.append).run([0]))
    assert (model.leads[-1], len(kept), kept[0].min()) == (36, 1, 101_000)

    def full_disk(state):
        raise OSError("no space left")

    with pytest.raises(OSError, match="no space"):
        list(rollout(Standstill(), full_disk).run([0]))


def test_a_step_is_tracked_while_the_model_works_on_the_next(monkeypatch):
    tracking, working, real = Event(), Event(), Tracker.advance

    def advance(self, lead_h, view):
        if lead_h == 6:
            tracking.set()
            assert working.wait(30)
        real(self, lead_h, view)

    def on_step(lead_h):
        if lead_h == 12:
            assert tracking.wait(30)
            working.set()

    monkeypatch.setattr(Tracker, "advance", advance)
    [batch] = rollout(Standstill(on_step=on_step)).run([1])
    assert (batch.lost, len(batch.positions)) == ({}, 21)


def test_the_next_member_is_made_while_the_model_works(monkeypatch):
    made, real = Event(), Members.states

    def states(self, wanted, following):
        if wanted == [2]:
            made.set()
        return real(self, wanted, following)

    def on_step(lead_h):
        assert made.wait(30)

    monkeypatch.setattr(Members, "states", states)
    assert [batch.lost for batch in rollout(Standstill(on_step=on_step)).run([1, 2])] == [{}, {}]


def test_an_error_in_the_tracker_costs_its_member(monkeypatch):
    monkeypatch.setattr(Tracker, "advance", lambda self, lead_h, view: 1 / (lead_h - 120))
    [batch] = rollout(Standstill()).run([1])
    assert "ZeroDivisionError" in batch.lost[1]


def test_reused_memory_leaves_each_member_as_it_would_be_alone():
    together = list(rollout(Standstill()).run(range(2, 22)))
    for batch in together[::3]:
        [alone] = rollout(Standstill()).run(batch.members)
        assert alone.positions.equals(batch.positions)
    assert len({batch.positions.lat[0] for batch in together}) == 20


def test_states_are_the_plain_sum_over_many_blocks_of_points():
    source, library = members("random")
    weights = np.array([coefficients("random", 0, T0, len(library), draw) for draw in range(8)])
    expected = source.analysis.state.ravel() + weights @ library
    np.testing.assert_allclose(source.states(range(1, 9)).reshape(8, -1), expected, rtol=1e-7)
