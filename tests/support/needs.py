import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared" / "data"


def need(present, reason):
    """What a bare machine may lack is a skip there, and a failure in CI."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
