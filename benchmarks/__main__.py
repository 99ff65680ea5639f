import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import cycles, kernels, readers

BENCHMARKS = {function.__name__: function for module in (readers, kernels, cycles) for function in module.ALL}

if unknown := set(sys.argv[1:]) - set(BENCHMARKS):
    sys.exit(f"There is no benchmark {unknown.pop()}; choose from {', '.join(BENCHMARKS)}")
for name in sys.argv[1:] or BENCHMARKS:
    with TemporaryDirectory() as folder:
        for line in BENCHMARKS[name](Path(folder)):
            print(f"{name}: {line}", flush=True)
