"""Which systems are compared, and on which cases."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from tcops.errors import UsageError
from tcops.scores.cases import CASE, CONTROL, control_name
from tcops.scores.truth import EXTRAPOLATION
from tcops.tracks.anchor import ANCHORED, EARLY

_MOST_SYSTEMS = 8
_PREFERRED = ("ECMWF", "OFCL")


@dataclass(frozen=True)
class Sample:
    name: str
    systems: list[str]
    reference: str
    cases: pd.DataFrame
    """Those that every one of the systems has."""


def _family(system: str) -> str:
    return "anchored" if system.endswith(ANCHORED) else "early" if system.endswith(EARLY) else "raw"


def _groups(systems: Sequence[str], held: dict[str, set[int]], beyond_start: set[int]) -> list[list[str]]:
    """Systems that share cases. Of a deck's many aids, each joins a group only if it keeps half its cases."""
    crowded = len(systems) > _MOST_SYSTEMS
    groups: list[tuple[list[str], set[int], int]] = []
    for system in systems:
        own = (held[system] & beyond_start) or held[system]
        for members, common, at_first in groups:
            if len(members) < _MOST_SYSTEMS and len(common & own) > (at_first / 2 if crowded else 0):
                members.append(system)
                common &= own
                break
        else:
            groups.append(([system], set(own), len(own)))
    return [members for members, *_ in groups]


def samples(cases: pd.DataFrame, chosen: Sequence[str] = (), reference: str | None = None) -> list[Sample]:
    """Raw tracks go with raw and anchored with anchored. Extrapolation joins only if it is `chosen`."""
    number = cases.groupby(CASE).ngroup()
    held = {str(system): set(numbers) for system, numbers in number.groupby(cases.system)}
    if unknown := [name for name in (*chosen, *filter(None, [reference])) if name not in held]:
        raise UsageError(f"no case of {unknown[0]} verifies; those of {', '.join(held) or 'no system'} do")
    controls = {control_name(system) for system in held} & set(held)
    is_ensemble = cases.groupby("system").ensemble_size.max() > 1
    ranked = sorted(
        (system for system in held if system not in controls and system != EXTRAPOLATION),
        key=lambda s: (s != reference, s not in _PREFERRED, not is_ensemble[s], -len(held[s]), s),
    )
    result = []
    for family in ("raw", "anchored", "early"):
        if chosen:
            own = [
                system
                for system in dict.fromkeys(chosen)
                if system != EXTRAPOLATION and _family(system) == family
            ]
            groups = [own + [EXTRAPOLATION] * (EXTRAPOLATION in chosen)] if own else []
        else:
            own, beyond_start = [s for s in ranked if _family(s) == family], set(number[cases.lead_h > 0])
            # Among a deck's many aids, the ensembles are compared with the official forecast alone.
            first = [
                s for s in own if len(own) <= _MOST_SYSTEMS or is_ensemble[s] or s in (reference, *_PREFERRED)
            ]
            groups = _groups(first, held, beyond_start) + _groups(
                [s for s in own if s not in first], held, beyond_start
            )
        for index, group in enumerate(groups, 1):
            common = set.intersection(*(held[system] for system in group))
            rows = cases[cases.system.isin(group) & number.isin(common)]
            wanted = [f"{name}{suffix}" for name in (reference, *_PREFERRED) for suffix in ("", ANCHORED)]
            leading = [system for system in (*wanted, *group) if system in group and CONTROL not in system]
            result.append(
                Sample(family if index == 1 else f"{family} {index}", group, (leading or group)[0], rows)
            )
    return result
