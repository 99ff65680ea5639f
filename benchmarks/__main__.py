import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import cycles, ensembles, interfaces, kernels, readers, trackers

MODULES = readers, kernels, trackers, ensembles, cycles, interfaces
BENCHMARKS = {function.__name__: function for module in MODULES for function in module.ALL}

names = sys.argv[1:] or list(BENCHMARKS)
if unknown := set(names) - set(BENCHMARKS):
    sys.exit(f"There is no benchmark {unknown.pop()}; choose from {', '.join(BENCHMARKS)}")
if len(names) > 1:  # each in a process of its own, so that none inherits another's memory
    runs = [subprocess.run([sys.executable, "-m", "benchmarks", name], check=False) for name in names]
    sys.exit(any(run.returncode for run in runs))
with TemporaryDirectory() as folder:
    for line in BENCHMARKS[names[0]](Path(folder)):
        print(f"{names[0]}: {line}", flush=True)
