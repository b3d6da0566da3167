"""A Python environment for each peer."""

import logging
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

logger = logging.getLogger(__name__)


def without_our_packages() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def install(requirements: Path, folder: Path) -> None:
    """With uv if it is on the PATH, and otherwise pip. A failure leaves `folder` empty, for the tables to show.

    A line `# build: PIN` names a package that is compiled last, against the other pins rather than its own.
    """
    python = str(folder / "bin" / "python")
    if shutil.which("uv"):
        create, add = ["uv", "venv", "--python", sys.executable], ["uv", "pip", "install", "--python", python]
    else:
        create, add = [sys.executable, "-m", "venv"], [python, "-m", "pip", "install"]
    built = re.findall(r"(?m)^# build: (\S+)", requirements.read_text(encoding="utf-8"))
    builds = [[*add, "--no-deps", "--no-build-isolation", pin] for pin in built]
    try:
        for command in ([*create, str(folder)], [*add, "--requirement", str(requirements)], *builds):
            subprocess.run(command, check=True, env=without_our_packages())
    except subprocess.CalledProcessError:
        logger.warning("%s could not be installed. Delete %s to try again.", requirements, folder)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
