import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import yaml
from hypothesis import settings

ROOT = Path(__file__).resolve().parents[1]
WARM = ROOT / "tests" / "warm"
SLOWEST = ["workflow", "slurm", "report", "mpi", "cli"]
"""Folders of tests. They start first, so that no worker is left alone with one at the end."""

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker runs a whole file, or a whole `xdist_group`, so that what its tests share is made once."""
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(f"{item.path.parent.name}-{item.path.stem}"))
    places = {folder: place for place, folder in enumerate(SLOWEST)}
    items.sort(key=lambda item: places.get(item.path.parent.name, len(places)))


@pytest.fixture(scope="session")
def shared():
    """The folder of real public data sets, which is not part of the project."""
    folder = Path(os.environ.get("RARECELLS_SHARED", ROOT.parent / "shared")) / "data"
    if not folder.is_dir():
        pytest.skip(f"no real data at {folder}; set RARECELLS_SHARED")
    return folder


@pytest.fixture(scope="session")
def warm_start():
    """Variables with which Snakemake and the steps start with their libraries loaded. Only Linux forks those safely."""
    if sys.platform != "linux":
        yield {}
        return
    # The path of a socket must be short.
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-P", WARM / "warm_server.py", address := f"{folder}/socket"]
        # A fork is only safe while no library has a thread of its own.
        one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1", "JE_ARROW_MALLOC_CONF": "background_thread:false"}
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=one_thread) as server:
            assert server.stdout.readline()
            search_path = os.pathsep.join(filter(None, [str(WARM), os.environ.get("PYTHONPATH")]))
            yield {"RARECELLS_WARM_SERVER": address, "PYTHONPATH": search_path}


@pytest.fixture(scope="session")
def snakemake(warm_start):
    """Run the workflow in a folder, as a user does. Without `config`, it runs the demo.

    cold: start each process from nothing. A benchmark measures its processes, so it always does.
    """

    def run(folder, config=None, *arguments, succeeds=True, cold=False):
        variables = os.environ | ({} if cold or "benchmark" in (config or {}) else warm_start)
        command = [sys.executable, "-m", "snakemake", "-s", ROOT / "Snakefile", "--directory", folder, *arguments]
        if config is not None:
            (folder / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
            command += ["--configfile", folder / "config.yaml"]
        command += ["--cores", "2"]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=variables)
        assert (done.returncode == 0) == succeeds, done.stdout
        return done.stdout

    return run
