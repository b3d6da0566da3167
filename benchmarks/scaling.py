"""Time both methods on 1, 2, 4... threads, and FLARE on as many MPI ranks: python benchmarks/scaling.py

It needs idle cores, and uses all. The inputs are those of the speed benchmark. Each figure is one run, after one on
small data that loads the compiled code. Below each whole run are the functions that take 3% of it or more; one that is
called by another is counted in both.
"""

import argparse
import inspect
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from functools import wraps
from pathlib import Path

import pandas as pd
from anndata import read_h5ad

from harness.catalogue import Catalogue
from harness.options import BenchmarkOptions
from harness.pages import markdown
from harness.running.sets import open_analysis, prepare, read_analysis
from rarecells import ciara, flare
from rarecells.ciara import api as ciara_api
from rarecells.flare import api as flare_api
from rarecells.flare import training
from rarecells.flare.assigning import assign
from rarecells.flare.ranks import Ranks
from rarecells.options.flare import FitOptions
from rarecells.steps.__main__ import THREAD_VARIABLES

SHOWN_SHARE = 0.03
seconds = Counter()


def timed(function):
    @wraps(function)
    def call(*arguments, **options):
        start = time.perf_counter()
        result = function(*arguments, **options)
        seconds[function.__name__] += time.perf_counter() - start
        return result

    return call


def time_stages():
    """A stage is a function of the package that one of these modules calls."""
    for module in {ciara_api, inspect.getmodule(ciara_api.analyse), flare_api, training}:
        for name, function in inspect.getmembers(module, inspect.isfunction):
            if function.__module__.startswith("rarecells") and name != "run":
                setattr(module, name, timed(function))


@timed
def whole(folder, ranks):
    """From the files to the tables; on ranks, to each event's label."""
    analysis = read_analysis(folder)
    if "input" in analysis:
        ciara.run(timed(read_h5ad)(analysis["input"]))
    elif ranks is None:
        flare.run(**analysis)
    else:
        samples = open_analysis(analysis, folder)
        timed(assign)(training.train(samples, FitOptions(), 0, ranks), samples, 0, ranks)


def work(n_ranks, folders):
    ranks = Ranks.launched(n_ranks) if n_ranks else None
    time_stages()
    for folder in folders:
        seconds.clear()
        whole(folder, ranks)
    if ranks is None or ranks.rank == 0:
        print(json.dumps(seconds))


def measure(folders, unit, n):
    command, threads = [sys.executable, __file__, "--work", "0", *folders], n
    if unit == "ranks":
        launcher = shutil.which("mpiexec", path=Path(sys.executable).parent) or "mpiexec"
        command = [launcher, "-n", str(n), sys.executable, "-m", "mpi4py", __file__, "--work", str(n), *folders]
        threads = 1
    return json.loads(subprocess.check_output(command, env=os.environ | dict.fromkeys(THREAD_VARIABLES, str(threads))))


def main(n_cells, n_events):
    sets = Catalogue(BenchmarkOptions.check({"cell_sizes": [n_cells], "event_sizes": [n_events]})).sets
    counts = [2**power for power in range(len(os.sched_getaffinity(0)).bit_length())]
    print(f"Load before the start: {os.getloadavg()[0]:.2f}.\n")
    for kind, size, units in (("cells", n_cells, ["threads"]), ("events", n_events, ["threads", "ranks"])):
        with tempfile.TemporaryDirectory() as scratch:
            folders = [Path(scratch, name) for name in (f"simulated_{kind}", f"{kind}_{size}")]
            for folder in folders:
                prepare(sets[folder.name], "truth", 0, folder)
            for unit in units:
                times = pd.DataFrame({n: measure(folders, unit, n) for n in counts}).sort_values(1, ascending=False)
                times = times[(times >= SHOWN_SHARE * times.loc["whole"]).any(axis=1)]
                table = times.map("{:.1f}".format) + times.rdiv(times[1], axis=0).map(" ({:.1f}×)".format)
                print(markdown(f"{size:,} {kind}: s by {unit}", table.reset_index(names="stage")), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cells", type=int, default=100_000)
    parser.add_argument("--events", type=int, default=2_600_000)
    parser.add_argument("--work", nargs="+", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.work:
        work(int(given.work[0]), map(Path, given.work[1:]))
    else:
        main(given.cells, given.events)
