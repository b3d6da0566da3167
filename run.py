#!/usr/bin/env python3
"""Set up .venv from the locked dependencies, then run the demo or the tests.

python3 run.py demo [--verbose] [SNAKEMAKE FLAGS]
python3 run.py test [PYTEST FLAGS]
python3 run.py setup
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
LOCK = ROOT / "requirements.lock"
COMMANDS = {"demo": ["rarecells.cli", "demo"], "test": ["pytest", "--numprocesses", "2"], "setup": []}


def set_up() -> None:
    """Install into .venv, unless it already holds what the lock file and pyproject.toml ask for."""
    wanted = hashlib.sha256(LOCK.read_bytes() + (ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()
    stamp = VENV / "installed.sha256"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing into {VENV}; this takes a minute or two, once.", flush=True)
    if not PYTHON.exists():
        venv.create(VENV, with_pip=True, symlinks=True)
    install = [str(PYTHON), "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    for arguments in (["--requirement", str(LOCK)], ["--editable", str(ROOT)]):
        if subprocess.call(install + arguments):
            sys.exit("The installation failed; pip's message is above.")
    # Pip would use one core, spend a third of its time on the libraries' tests, and leave out the checkout. Where
    # PYTHONDONTWRITEBYTECODE is set, as in many containers, every job would then compile the package anew.
    libraries = next(VENV.glob("lib/python*/site-packages"))
    for folder, skipped in ((libraries, ["-x", "site-packages/.*/tests/"]), (ROOT / "scripts", [])):
        subprocess.call([PYTHON, "-W", "ignore", "-m", "compileall", "-qq", "-j", "0", *skipped, folder])
    stamp.write_text(wanted)


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in COMMANDS:
        sys.exit(__doc__)
    if sys.version_info < (3, 14):  # noqa: UP036 - this script meets whichever Python the machine has
        sys.exit(f"rarecells needs Python 3.14 or newer, and this is {sys.version.split()[0]}.")
    set_up()
    if command := COMMANDS[sys.argv[1]]:
        os.chdir(ROOT)
        os.environ["PATH"] = f"{PYTHON.parent}{os.pathsep}{os.environ['PATH']}"
        os.execv(PYTHON, [str(PYTHON), "-m", *command, *sys.argv[2:]])


if __name__ == "__main__":
    main()
