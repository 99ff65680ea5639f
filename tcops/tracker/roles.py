"""Which of the fields at hand serve the tracker, and as what."""

import math
from collections.abc import Collection
from functools import lru_cache

import numpy as np

from tcops.fields import MSL, OROGRAPHY, U10, V10, Field
from tcops.units import DRY_AIR_CONSTANT

PRESSURE, LOW_U, LOW_V, STEER_U, STEER_V, SURFACE_U, SURFACE_V, WARMTH, GROUND = range(9)
_STEERING = {850: 0.25, 700: 0.3, 500: 0.3, 200: 0.15}


def _recipes(fields: Collection[Field]) -> dict[int, dict[Field, float]]:
    """Each role that can be filled, as a weighted sum of fields."""
    recipes = {role: {f: 1.0} for role, f in ((PRESSURE, MSL), (GROUND, OROGRAPHY)) if f in fields}
    if U10 in fields and V10 in fields:
        for u, v in ((SURFACE_U, SURFACE_V), (LOW_U, LOW_V)):
            recipes[u], recipes[v] = {U10: 1.0}, {V10: 1.0}
    levels = [f.level for f in fields if f.name == "u" and f.level >= 200 and Field("v", f.level) in fields]
    low = min((level for level in levels if level >= 500), key=lambda x: (abs(x - 850), x), default=0)
    if low >= 700 or (low and LOW_U not in recipes):
        recipes[LOW_U], recipes[LOW_V] = {Field("u", low): 1.0}, {Field("v", low): 1.0}
    steering = {level: _STEERING[level] for level in levels if level in _STEERING} or dict.fromkeys(
        levels, 1.0
    )
    if steering:
        for role, name in ((STEER_U, "u"), (STEER_V, "v")):
            recipes[role] = {Field(name, level): w / sum(steering.values()) for level, w in steering.items()}
    upper = [f for f in fields if f.name == "t" and 200 <= f.level <= 500]
    if Field("z", 200) in fields and Field("z", 850) in fields:
        kelvin = 1 / (DRY_AIR_CONSTANT * math.log(850 / 200))  # thickness as the layer's mean temperature
        recipes[WARMTH] = {Field("z", 200): kelvin, Field("z", 850): -kelvin}
    elif upper:
        recipes[WARMTH] = dict.fromkeys(upper, 1 / len(upper))
    return recipes


def wanted_fields(available: Collection[Field]) -> tuple[Field, ...]:
    """The fields to read; none if they could not show a centre."""
    recipes = _recipes(available)
    if PRESSURE not in recipes and LOW_U not in recipes:
        return ()
    return tuple(sorted({field for recipe in recipes.values() for field in recipe}))


@lru_cache(maxsize=16)
def role_weights(fields: tuple[Field, ...]) -> np.ndarray:
    """[roles, fields]. A role that cannot be filled has a row of zeros."""
    weights = np.zeros((GROUND + 1, len(fields)))
    for role, recipe in _recipes(fields).items():
        for field, weight in recipe.items():
            weights[role, fields.index(field)] = weight
    return weights
