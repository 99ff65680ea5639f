"""Side-by-side timings. Run `benchmarks/run [NAME...]`."""

import sys
from pathlib import Path

import tcops  # noqa: F401  (switches telemetry off)

# The generated weather and graphs are the tests' own.
sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
