import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TWO_NODES = ROOT / "slurm" / "two-nodes.sh"
CANNOT_RUN = 77


@pytest.fixture(scope="session")
def on_slurm():
    """Start Snakemake from the root, beside a Slurm of its own. `inside` is a command that runs it in turn."""
    trial = subprocess.run([TWO_NODES, "true"], capture_output=True, text=True)
    if trial.returncode == CANNOT_RUN:
        pytest.skip(trial.stderr.strip())
    assert trial.returncode == 0, trial.stderr

    def start(folder, *flags, inside=(), program=("snakemake",)):
        command = [TWO_NODES, *inside, sys.executable, "-m", *program, "--directory", folder, *flags]
        with (folder / "terminal.txt").open("w") as terminal:
            # A hang is one of the faults looked for.
            limited = ["timeout", "--signal=KILL", "800", *command]
            return subprocess.Popen(limited, cwd=ROOT, stdout=terminal, stderr=subprocess.STDOUT)

    return start
