"""Write the simulated season behind docs/studies.md: `python -m benchmarks.season100 DIR [SEED]`."""

import sys
from datetime import datetime
from itertools import product
from pathlib import Path

from tcops.demo.files import write_season
from tcops.demo.weather import Vortex

folder = Path(sys.argv[1])
rows = {"L": 21, "W": 10, "S": -10, "Q": -21}
storms = {
    f"{k + 2:02d}{letter} SIMULATED": Vortex(lat, 14.4 * (k + (abs(lat) > 15) / 2), wind_ms=14)
    for (letter, lat), k in product(rows.items(), range(25))
}
times = datetime(2026, 8, 26), datetime(2026, 9, 9, 12), datetime(2026, 9, 15)
advisories = write_season(folder / "analyses", *times, storms, *map(int, sys.argv[2:]))
(folder / "storms.tcvitals").write_text("".join(line for _, line in advisories))
(folder / "tcops.toml").write_text(
    f"model = 'barotropic'\nsimulated = true\nsource = '{folder / 'analyses'}'\n"
    f"storms = '{folder / 'storms.tcvitals'}'\nstate = '{folder / 'state'}'\n"
)
