"""The product outside its checkout. Its dependencies are those of the tests' own environment."""

import os
import subprocess
import sys

import pytest

from fcs_files import DETECTORS, STAINS, save_fcs, stained_events


def run(*command, **options):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(params=["wheel", pytest.param("git", marks=pytest.mark.thorough)])
def installed(request, tmp_path, pytestconfig):
    root, alone = pytestconfig.rootpath, ("--no-deps", "--no-index", "--no-build-isolation")
    if request.param == "wheel":
        # By way of the source archive, as `python -m build` does.
        run(sys.executable, "-m", "hatchling", "build", "--target", "sdist", "--directory", tmp_path, cwd=root)
        run(sys.executable, "-m", "pip", "wheel", *alone, next(tmp_path.glob("*.tar.gz")), cwd=tmp_path)
        source = next(tmp_path.glob("*.whl"))
    elif (root / ".git").exists():
        source = f"git+{root.as_uri()}"
    else:
        pytest.skip("this copy of the project is no git repository")
    run(sys.executable, "-m", "pip", "install", *alone, "--no-compile", "--target", tmp_path / "site", source)
    return tmp_path / "site"


def test_init_and_run_work_from_the_installed_copy(installed, tmp_path):
    bundle = installed / "rarecells/bundle"
    assert files_in(installed / "rarecells/resources") == files_in(bundle / "resources") != set()
    (project := tmp_path / "project").mkdir()
    save_fcs(project / "a.fcs", stained_events(), DETECTORS, STAINS)

    def rarecells(*arguments):
        return run(
            installed / "bin/rarecells", *arguments, cwd=project, env=os.environ | {"PYTHONPATH": str(installed)}
        )

    assert "1 sample, 600 events, 3 markers" in rarecells("init", ".")
    rarecells("run", "results/flare/cytometry/model.npz")
    assert (project / "results/flare/cytometry/model.npz").exists()
    assert str(bundle / "Snakefile") in next((project / "results/runs").iterdir()).read_text()
    planned = rarecells("demo", "--dry-run", "--verbose", "--profile", "slurm", "all", "benchmark")
    assert str(bundle / "benchmarks/methods/peers/run_scanpy.py") in planned
    assert str(bundle / "slurm") in planned
    assert "results/flare/demo/zoom/stem/populations.tsv" in planned
