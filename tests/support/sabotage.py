"""`python sabotage.py MODULE:NAME CALL ARGUMENTS...` runs tcops, and kills it at that call."""

import os
import pkgutil
import signal
import sys
from itertools import count

from tcops.cli import main

target, fatal = sys.argv.pop(1), int(sys.argv.pop(1))
path, _, name = target.rpartition(".")
owner, calls = pkgutil.resolve_name(path), count(1)
real = getattr(owner, name)


def dying(*arguments, **options):
    if next(calls) == fatal:
        os.kill(os.getpid(), signal.SIGKILL)
    return real(*arguments, **options)


setattr(owner, name, dying)
main()
