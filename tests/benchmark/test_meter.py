import os
import sys

import psutil
import pytest

from harness.running.meter import Reading, measure
from harness.running.trials import record_trial

CHILD = "import subprocess, sys; subprocess.run([sys.executable, '-c', sys.argv[1]])"


def measured(folder, *arguments, timeout=60):
    return measure([sys.executable, "-c", *arguments], folder, cores=1, timeout=timeout, environment=os.environ)


def test_the_memory_of_a_child_counts(tmp_path):
    reading = measured(tmp_path, CHILD, "import time; held = b'1' * 2**28; time.sleep(1.5)")
    assert reading.status == "ok"
    assert 0.25 < reading.peak_gib < 0.35


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="this system cannot pin a process")
def test_a_command_gets_the_cores_that_it_is_given(tmp_path):
    code = "import os; print(len(os.sched_getaffinity(0)), os.environ['OMP_NUM_THREADS'], file=open('seen', 'w'))"
    measured(tmp_path, code)
    assert (tmp_path / "seen").read_text() == "1 1\n"


def test_a_failure_is_a_result(tmp_path):
    assert measured(tmp_path, "raise SystemExit(3)").status == "failed"


def test_a_timeout_stops_the_children_too(tmp_path):
    sleeper = "import time; time.sleep(600)"
    assert measured(tmp_path, CHILD, sleeper, str(tmp_path), timeout=1).status == "timed out"
    left = [each for each in psutil.process_iter(["cmdline"]) if sleeper in (each.info["cmdline"] or [])]
    assert not psutil.wait_procs(left, timeout=10)[1]


@pytest.mark.parametrize(
    ("readings", "kept"),
    [
        ([Reading(seconds=9), Reading(seconds=2), Reading(seconds=3)], '"seconds": 3'),
        ([Reading(seconds=500)], '"runs": 1'),
        ([Reading(seconds=1), Reading("failed"), Reading(seconds=1)], '"status": "failed"'),
    ],
)
def test_a_trial_keeps_the_median_run_or_else_a_failure(tmp_path, readings, kept):
    runs = iter(readings)
    record_trial(lambda *_: next(runs), tmp_path, [0], 3, tmp_path / "trial")
    assert kept in (tmp_path / "trial" / "reading.json").read_text()
