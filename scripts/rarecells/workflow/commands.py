"""The shell commands of the rules."""

import hashlib
import os
import re
import shlex
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from rarecells.caches import CACHE, ensure_cache_folder
from rarecells.locations import PACKAGE

# Snakemake drops PYTHONPATH on entering a conda environment, so it travels under another name.
SEARCH_PATH = "RARECELLS_PYTHONPATH"
ECHO = "RARECELLS_ECHO"
"""A file that takes the copy of each step's log, in place of the terminal."""
STEP = re.compile(r"\w+\.\w+")
# The log also gets what the subshell and the MPI launcher say, which is all that is known of a killed process.
INTO_LOG = ' || exit) 2>&1 | tee -a -- {log:q} >&"${{' + ECHO + ':-2}}"'


def interpreter(threads: object, *options: str) -> str:
    # -P keeps files in the working directory from shadowing modules.
    return " ".join(["python -P", *options, f"-m rarecells.steps --threads {threads}"])


def step(function: str, *arguments: str) -> str:
    """The command that calls a function of `rarecells.steps`.

    Each argument names a field of the rule: "input.counts" passes that file as `counts`, quoted for the shell, and
    "table=input.counts" passes it as `table`.
    """
    pairs = (argument.rpartition("=")[::2] for argument in arguments)
    named = " ".join(f"{name or field.rpartition('.')[2]}={{{field}:q}}" for name, field in pairs)
    return f'(PYTHONPATH="${SEARCH_PATH}" {interpreter("{threads}")} {function} --log={{log:q}} {named}{INTO_LOG}'


def step_in(command: str) -> str:
    return next(word for word in command.split() if STEP.fullmatch(word) and word != "rarecells.steps")


def on_ranks(command: str) -> str:
    """A step's command, for a rule that has the parameter `launcher` and the resources `tasks` and `mpi`."""
    launched = command.replace(interpreter("{threads}"), "{params.launcher}", 1)
    return launched.removesuffix(INTO_LOG) + " n_ranks={resources.tasks}" + INTO_LOG


def launch(resources: Any, threads: int) -> str:
    """What starts the interpreter on each rank, with `threads` in each."""
    if resources.tasks == 1:
        return interpreter(threads)
    # srun does not inherit the job's CPUs for each task, and by default lets ranks outlive one that is killed.
    settings = {"SRUN_CPUS_PER_TASK": threads, "SLURM_KILL_BAD_EXIT": 1, "MPI4PY_LIBMPI": resources.get("mpi_library")}
    variables = " ".join(f"{name}={shlex.quote(str(value))}" for name, value in settings.items() if value)
    launcher = resources.get("mpi_launcher") or resources.mpi
    # Through mpi4py, a fault on one rank ends them all instead of hanging them.
    return f"{variables} {launcher} -n {resources.tasks} {interpreter(threads, '-m mpi4py')}"


def refuse_unquotable(workflow: Any) -> None:
    """Snakemake writes a cluster job's file names into its script as Python literals, which a shell reads otherwise."""
    texts = [text for job in workflow.dag.needrun_jobs() for text in (*job.input, *job.wildcards)]
    for text in map(str, [Path.cwd(), workflow.main_snakefile, *texts] if workflow.non_local_exec else []):
        if "\\" in text or ("'" in text and set(text) & set('"$`')):
            sys.exit(f"Error: {text} cannot be passed to a cluster, because of its \\ or its quotes. Rename it.")


@cache
def source_hash() -> str:
    """Changes with the package's code, wherever in it."""
    files = filter(Path.is_file, [*PACKAGE.rglob("*.py"), *(PACKAGE / "resources").rglob("*")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files))).hexdigest()[:16]


def expose_package_to_jobs(*, in_conda: bool) -> None:
    """Make jobs use this copy of the package, and this interpreter unless conda gives them another."""
    ensure_cache_folder(lambda: CACHE)
    os.environ["PATH"] = joined(Path(sys.executable).parent, os.environ.get("PATH"))
    os.environ[SEARCH_PATH] = str(package_alone()) if in_conda else joined(PACKAGE.parent, os.environ.get("PYTHONPATH"))


def joined(folder: Path, others: str | None) -> str:
    return os.pathsep.join(filter(None, [str(folder), others]))


def package_alone() -> Path:
    """A folder with only a link to the package. The libraries beside an installed copy would shadow conda's."""
    folder = Path(".snakemake", "package", hashlib.sha256(bytes(PACKAGE)).hexdigest()[:16]).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        (folder / PACKAGE.name).symlink_to(PACKAGE)
    return folder
