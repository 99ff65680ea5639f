import time
from collections.abc import Callable


def elapsed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The best of several runs, after one that warms caches."""
    work()
    return min(elapsed(work) for _ in range(repeats))


def beside(ours: Callable[[], object], peer: str, theirs: Callable[[], object], repeats: int = 3) -> str:
    own, other = seconds(ours), seconds(theirs, repeats)
    return f"tcops {own:.3g} s, {peer} {other:.3g} s: {other / own:.1f}× as fast"
