"""Track tables and best tracks by formula."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from tcops.advisories.fixes import BEST, make_fixes
from tcops.scores.truth import observed_between
from tcops.sphere import displace
from tcops.tracks.table import make_tracks

INIT = datetime(2026, 9, 1)


def table(paths, system="X", storm="AL052026", init=INIT, step=6, **constants):
    """`paths` gives each member's (lat, lon) at leads 0, `step` and so on."""
    rows = [
        (m, k * step, *point)
        for m, path in paths.items()
        for k, point in enumerate(path)
        if point is not None
    ]
    frame = pd.DataFrame(rows, columns=["member", "lead_h", "lat", "lon"])
    return make_tracks(frame, system=system, storm=storm, init=init, **constants)


def fixes(path, storm="AL052026", start=INIT, **constants):
    rows = [(start + timedelta(hours=6 * k), *point) for k, point in enumerate(path)]
    return make_fixes(
        pd.DataFrame(rows, columns=["time", "lat", "lon"]), storm=storm, **{"quality": BEST} | constants
    )


def observed(*parts):
    joined = pd.concat(parts, ignore_index=True)
    return observed_between(joined, joined.time.min(), joined.time.max())


def random_paths(rng, count, lat=18.0, lon=-60.0, steps=21, step_km=25.0):
    """Random walks about a north-westward drift, [count, steps, 2]."""
    drift = np.array([-100.0, 45.0]) + rng.normal(0, step_km / 2, (count, 1, 2))
    walk = np.cumsum(drift + rng.normal(0, step_km, (count, steps, 2)), axis=1)
    return np.stack(displace(lat, lon, walk), axis=-1)


def ensemble(rng, members, **options):
    """A control and this many members."""
    shape = {key: options.pop(key) for key in ("lat", "lon", "steps", "step_km") if key in options}
    return table(dict(enumerate(random_paths(rng, members + 1, **shape))), members=members, **options)
