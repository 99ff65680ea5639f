import time
from collections.abc import Callable


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The best of several runs, after one that warms caches."""
    times = []
    for _ in range(repeats + 1):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times[1:])


def beside(ours: Callable[[], object], peer: str, theirs: Callable[[], object], repeats: int = 3) -> str:
    own, other = seconds(ours, repeats), seconds(theirs, repeats)
    return f"tcops {own:.3g} s, {peer} {other:.3g} s: {other / own:.1f}× as fast"
