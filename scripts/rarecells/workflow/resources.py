"""What a job asks for: threads, and on a cluster also memory and time, all from the size of its analysis."""

import os
import subprocess
from collections.abc import Callable
from functools import cache, wraps
from math import ceil
from pathlib import Path
from typing import Any

from snakemake.resources import Resources

from rarecells.workflow.commands import launch
from rarecells.workflow.inputs import analyses, input_files
from rarecells.workflow.plan import Plan

MOST_THREADS = 16
FEWEST_THREADS = 2
MB_FOR_EACH_THREAD = 50
BASE_MEMORY_MB = 1500
MEMORY_FOR_EACH_MB = 4
IN_BLOCKS = ("embed_cells", "build_knn", "score_genes", "call_populations", "export_anndata")
"""These hold a few numbers for each cell and a block of the counts, and so ask for 1 MB for each MB."""
BASE_MINUTES = 15
MB_IN_A_MINUTE = 25
GRANTED_CPUS = "RARECELLS_GRANTED_CPUS"


class Requests:
    """Each public method is a function for a rule's `threads`, `resources` or `params`."""

    def __init__(self, plan: Plan, workflow: Any) -> None:
        self.plan, self.workflow = plan, workflow
        self.given_defaults = workflow.resource_settings.default_resources
        if workflow.remote_exec and "SLURM_CPUS_PER_TASK" in os.environ:
            # The executor hides Slurm's variables from the process that goes on to run an MPI job.
            os.environ[GRANTED_CPUS] = os.environ["SLURM_CPUS_PER_TASK"]

    def become_defaults(self) -> None:
        """Size every rule that follows. A rule's own resources win, as do --default-resources and --set-resources."""
        settings = self.workflow.resource_settings
        # --jobs is required on a cluster, and the executor is not yet known.
        if settings.nodes is None or not self.workflow.is_main_process:
            return
        defaults = (self.given_defaults or Resources.default("bare")).copy()
        sized: dict[str, Any] = {"mem_mb": self.memory, "mem_mb_per_cpu": self.memory_per_cpu, "runtime": self.minutes}
        for name, method in sized.items():
            # Only what the user gave has a raw text.
            if defaults.get(name).raw is None:
                defaults[name] = uncopied(method)
        self.set_defaults(defaults)

    def restore_defaults(self) -> None:
        """For the rules of a Snakefile that imports this one."""
        self.set_defaults(self.given_defaults)

    def set_defaults(self, defaults: Any) -> None:
        self.workflow.resource_settings.default_resources = defaults
        # Snakemake keeps the defaults that its first rule saw.
        vars(self.workflow.resource_settings).pop("_parsed_default_resources", None)

    def threads(self, wildcards: Any, input: Any, rulename: str) -> int:
        """On one machine, Snakemake lowers this to the cores that it was given. On a cluster, each rank gets it."""
        if self.workflow.remote_exec:
            return int(os.environ.get(GRANTED_CPUS, MOST_THREADS))
        if self.workflow.local_exec:
            return MOST_THREADS
        share = self.size_mb(wildcards, input, rulename) / self.ranks(wildcards, rulename)
        partition = self.workflow.get_rule(rulename).resources.get("slurm_partition").raw
        return min(max(FEWEST_THREADS, ceil(share / MB_FOR_EACH_THREAD)), MOST_THREADS, node_cpus(partition))

    def mpi(self, wildcards: Any, rulename: str) -> str | None:
        """One rank is an ordinary job, with no launcher."""
        if self.ranks(wildcards, rulename) == 1:
            return None
        return "srun --mpi=pmi2" if self.on_cluster() else "mpiexec"

    def launcher(self, wildcards: Any, resources: Any, threads: int) -> str:
        """On one machine, the ranks share the job's threads."""
        return launch(resources, threads if self.on_cluster() else max(1, threads // resources.tasks))

    def memory(self, wildcards: Any, input: Any, attempt: int, rulename: str) -> int:
        """In MB, for each rank."""
        share = self.size_mb(wildcards, input, rulename) / self.ranks(wildcards, rulename)
        return doubled(BASE_MEMORY_MB + (1 if rulename in IN_BLOCKS else MEMORY_FOR_EACH_MB) * share, attempt)

    def memory_per_cpu(self, wildcards: Any, input: Any, attempt: int, rulename: str, threads: int) -> int | None:
        """Slurm reads `mem_mb` as for each node, but may put any number of ranks on one."""
        if self.ranks(wildcards, rulename) == 1:
            return None
        own = self.workflow.get_rule(rulename).resources.get("mem_mb")
        return None if own.raw is not None else ceil(self.memory(wildcards, input, attempt, rulename) / threads)

    def minutes(self, wildcards: Any, input: Any, attempt: int, rulename: str) -> int:
        return doubled(BASE_MINUTES + self.size_mb(wildcards, input, rulename) / MB_IN_A_MINUTE, attempt)

    def on_cluster(self) -> bool:
        return self.workflow.remote_exec or self.workflow.non_local_exec

    def ranks(self, wildcards: Any, rulename: str) -> int:
        is_mpi = "mpi" in self.workflow.get_rule(rulename).resources
        return self.plan.config.flare[wildcards.name].ranks if is_mpi else 1

    def size_mb(self, wildcards: Any, input: Any, rulename: str) -> float:
        """Of the analysis whose folder the job writes in, or else of the job's own input."""
        outputs = [Path(path) for path in self.workflow.get_rule(rulename).output]
        for method, name in analyses(self.plan):
            folder = self.plan.config.outdir / method
            if wildcards.get("name") == name and any(path.is_relative_to(folder) for path in outputs):
                return sum(map(loaded_mb, input_files(self.plan, method, name)))
        return sum(loaded_mb(file) for path in map(Path, input) for file in (path, *path.rglob("*")) if file.is_file())


def uncopied(method: Callable[..., Any]) -> Callable[..., Any]:
    """Snakemake copies defaults deeply for each rule. For a method, that would copy the whole workflow."""
    return wraps(method)(lambda *arguments, **named: method(*arguments, **named))


def doubled(amount: float, attempt: int) -> int:
    return ceil(amount) * 2 ** (attempt - 1)


@cache
def loaded_mb(file: Path) -> float:
    """About how large the file's numbers are in memory."""
    import h5py

    size = file.stat().st_size
    if not h5py.is_hdf5(file):
        return size * (4 if file.suffix.lower() in (".gz", ".bz2", ".xz") else 1) / 1e6
    lengths = [0]
    try:
        with h5py.File(file, locking=False) as content:
            content.visititems(lambda _, item: lengths.append(getattr(item, "size", 0) or 0))
    except OSError, RuntimeError:  # The step that reads the file reports it.
        return size / 1e6
    # A value and its index take 8 bytes. A dense matrix is mostly zeros, which take little room on disk or once read.
    return 8 * min(max(lengths), size) / 1e6


@cache
def node_cpus(partition: str | None) -> int:
    """Of the partition's smallest node, so that a job fits on any."""
    chosen = [f"--partition={str(partition).strip(chr(39))}"] if partition else []
    try:
        listing = subprocess.check_output(["sinfo", "--noheader", "--exact", "--format=%c", *chosen], text=True)
        return min(map(int, listing.split()))
    except OSError, ValueError, subprocess.CalledProcessError:  # Another scheduler, or a fault that sbatch reports.
        return MOST_THREADS
