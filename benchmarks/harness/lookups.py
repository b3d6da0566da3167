"""What the benchmark's rules look up for a set and a method."""

import hashlib
import json
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from harness.catalogue import KERNELS, OWN_SCRIPTS, STUDIES, WORKFLOWS, Catalogue
from harness.public.index import PUBLIC
from rarecells.errors import InputError, exit_on_fault, suggest
from rarecells.locations import BENCHMARKS
from rarecells.options.config import Config
from rarecells.workflow.commands import source_hash

TIMED_REPEATS = 3


@cache
def code_hash() -> str:
    """Changes with the code of the package or of the harness."""
    own = b"".join(path.read_bytes() for path in sorted((BENCHMARKS / "harness").rglob("*.py")))
    return source_hash() + hashlib.sha256(own).hexdigest()[:16]


@dataclass(frozen=True)
class BenchmarkLookup:
    config: Config
    folder: Path
    """Where the benchmark writes."""

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue.of(self.config)

    def trial(self, name: str, method: str) -> Path:
        return self.folder / "trials" / name / method

    def trials(self, *purposes: str) -> list[Path]:
        return [self.trial(name, method) for name, method in self.catalogue.trials(*purposes)]

    def accuracy_trials(self, wildcards: Any) -> list[Path]:
        return self.trials("accuracy")

    def speed_trials(self, wildcards: Any) -> list[Path]:
        return self.trials("speed", "shallow", *KERNELS)

    def ratio_trials(self, wildcards: Any) -> list[Path]:
        return [self.trial(name, method) for name, method in self.catalogue.ratio_trials()]

    def studies(self, wildcards: Any) -> list[Path]:
        return [self.folder / f"{name}.txt" for name in self.catalogue.studies]

    def study_script(self, wildcards: Any) -> Path:
        return BENCHMARKS / ("clones/measure.py" if wildcards.name == "clones" else f"{wildcards.name}.py")

    def study_sets(self, wildcards: Any) -> list[Path]:
        return [self.folder / "data" / name for name in STUDIES[wildcards.name]]

    def mirror(self, wildcards: Any) -> str:
        return self.catalogue.options.mirror

    def checksums(self, wildcards: Any) -> list[str]:
        return list(PUBLIC[wildcards.name].sources.values()) if wildcards.name in PUBLIC else []

    def calibration_sets(self, wildcards: Any) -> list[Path]:
        names = {self.catalogue.options.null_set, *(each.set for each in self.catalogue.spike_ins.values())}
        return [self.folder / "sets" / name for name in sorted(names)]

    def options(self, wildcards: Any) -> str:
        return self.catalogue.options.model_dump_json()

    def label_column(self, wildcards: Any) -> str:
        return self.catalogue.options.label_column

    def timeout(self, wildcards: Any) -> float:
        return 60 * self.catalogue.options.timeout_minutes

    def set_files(self, wildcards: Any) -> list[Path]:
        if public := self.catalogue.sets[wildcards.name].public:
            return [self.folder / "data" / public]
        source = self.catalogue.sets[wildcards.name].source
        return sorted(source.iterdir()) if source and source.is_dir() else [source] if source else []

    def design(self, wildcards: Any) -> str:
        data = self.catalogue.sets[wildcards.name]
        located = replace(data, source=self.folder / "data" / data.public) if data.public else data
        return json.dumps(asdict(located), default=str)

    def n_seeds(self, wildcards: Any) -> int:
        data = self.catalogue.sets[wildcards.name]
        return self.catalogue.options.n_seeds if (data.kind, data.purpose) == ("events", "accuracy") else 1

    def kind(self, wildcards: Any) -> str:
        return self.catalogue.sets[wildcards.name].kind

    def repeats(self, wildcards: Any) -> int:
        return TIMED_REPEATS if self.catalogue.sets[wildcards.name].purpose in ("speed", "scoring") else 1

    def warm_up(self, wildcards: Any) -> list[Path]:
        """A timed run comes after one on small data, which fills the method's caches of compiled code."""
        data, method = self.catalogue.sets[wildcards.name], wildcards.method
        small = f"simulated_{data.kind}"
        methods = self.catalogue.methods_on(small)
        if data.purpose in ("speed", "shallow") and (method in methods or method in WORKFLOWS):
            return [self.trial(small, method if method in methods else methods[0])]
        return []

    def script(self, wildcards: Any) -> Path:
        method, scripts = wildcards.method, self.catalogue.scripts
        with exit_on_fault():
            if method not in scripts:
                raise InputError(f'The benchmark has no method "{method}". {suggest(method, [*WORKFLOWS, *scripts])}')
        return scripts[method].path

    def requirements(self, wildcards: Any) -> Path | None:
        return self.catalogue.scripts[wildcards.method].requirements

    def environment(self, wildcards: Any) -> list[Path]:
        return [self.folder / "environments" / wildcards.method] if self.requirements(wildcards) else []

    def flowsom_for_study(self, wildcards: Any) -> list[Path]:
        is_wanted = wildcards.name == "flare_simulations" and "FlowSOM" in self.catalogue.scripts
        return [self.folder / "environments" / "FlowSOM"] if is_wanted else []

    def derived_input(self, wildcards: Any) -> list[Path]:
        """What a script reads, where that is not in the set's own folder."""
        task = self.catalogue.scripts[wildcards.method].task
        suffix = {"events": "npy", "iteration": "npy", "scoring": "h5ad"}.get(task)
        return [self.folder / "inputs" / f"{wildcards.name}.{suffix}"] if suffix else []

    def script_input(self, wildcards: Any) -> Path:
        name = "counts.h5ad" if self.kind(wildcards) == "cells" else "samples.tsv"
        return next(iter(self.derived_input(wildcards)), self.folder / "sets" / wildcards.name / name)

    def code(self, wildcards: Any) -> str:
        return code_hash()

    def script_code(self, wildcards: Any) -> str:
        """A change to the package does not make the peers run again."""
        return code_hash() if wildcards.method in OWN_SCRIPTS else ""
