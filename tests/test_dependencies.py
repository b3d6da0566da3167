"""pyproject.toml, the lock file and the conda environment say what the code imports."""

import re
import sys
import tomllib
from importlib.metadata import packages_distributions

import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from rarecells.locations import BENCHMARKS, PACKAGE, WORKFLOW

PROJECT = tomllib.loads((WORKFLOW / "pyproject.toml").read_text())["project"]
NEEDED = {each.name: each for each in map(Requirement, PROJECT["dependencies"])}
DEV = {each.name: each for each in map(Requirement, PROJECT["optional-dependencies"]["dev"])}
NEVER_IMPORTED = {
    "mpich": "the library and launcher behind mpi4py",
    "pygments": "`snakemake --report` needs it, and Snakemake does not declare it",
    "snakemake-executor-plugin-slurm": "`--profile slurm`",
}
COMES_WITH = {"pydantic-core": "pydantic", "snakemake-interface-logger-plugins": "snakemake"}
CONDA_NAMES = {"igraph": "python-igraph", "matplotlib": "matplotlib-base"}
IMPORT = re.compile(r"(?m)^ *(?:from (\w+)[\w.]* import |import (\w+)(?:\.\w+)*(?: as \w+)?(?:  #.*)?$)")


def imported_by(files):
    """The names of distributions. A module that is not installed keeps its own."""
    modules = {"".join(names) for path in files for names in IMPORT.findall(path.read_text(encoding="utf-8"))}
    own = {"rarecells", "harness", *(path.stem for path in files if not path.is_relative_to(PACKAGE))}
    installed = packages_distributions()
    names = {canonicalize_name(installed.get(each, [each])[0]) for each in modules - own - sys.stdlib_module_names}
    return {COMES_WITH.get(name, name) for name in names}


def test_what_is_installed_imports_the_declared_libraries_and_no_others():
    # Each peer has an environment of its own.
    benchmarks = [path for path in BENCHMARKS.rglob("*.py") if "peers" not in path.parts]
    rules = [WORKFLOW / "Snakefile", *WORKFLOW.glob("*/*.smk"), *WORKFLOW.glob("rules/*/*.smk")]
    assert imported_by([*PACKAGE.rglob("*.py"), *rules, *benchmarks]) == NEEDED.keys() - NEVER_IMPORTED.keys()


def test_the_tests_import_only_declared_libraries():
    assert imported_by(list((WORKFLOW / "tests").rglob("*.py"))) <= {*NEEDED, *DEV}


def test_the_lock_file_meets_every_requirement():
    locked = dict(re.findall(r"(?m)^([\w-]+)==(\S+)", (WORKFLOW / "requirements.lock").read_text()))
    unmet = [name for name, each in (NEEDED | DEV).items() if name not in locked or locked[name] not in each.specifier]
    assert not unmet, "Run the command at the top of requirements.lock."


def test_the_conda_environment_has_the_dependencies_of_the_package():
    needed = {f"python{PROJECT['requires-python']}", "pip"} | {
        f"{CONDA_NAMES.get(name, name)}{each.specifier}"
        for name, each in NEEDED.items()
        if not name.startswith(("snakemake", "pygments"))
    }
    *from_conda, rest = yaml.safe_load((WORKFLOW / "envs/rarecells.yaml").read_text())["dependencies"]
    assert {*from_conda, *rest["pip"]} == needed, "List each in envs/rarecells.yaml; under pip if conda-forge lacks it."
