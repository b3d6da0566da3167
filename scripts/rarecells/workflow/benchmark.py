"""What the benchmark's rules look up for a set and a method."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from rarecells.benchmark.catalogue import OWN_SCRIPTS, WORKFLOWS, Catalogue
from rarecells.workflow.commands import source_hash

TIMED_REPEATS = 3


@dataclass(frozen=True)
class BenchmarkLookup:
    catalogue: Catalogue
    folder: Path
    """Where the benchmark writes."""

    def trial(self, name: str, method: str) -> Path:
        return self.folder / "trials" / name / method

    def trials(self, *purposes: str) -> list[Path]:
        return [self.trial(name, method) for name, method in self.catalogue.trials(*purposes)]

    def calibration_sets(self) -> list[Path]:
        names = {self.catalogue.options.null_set, *(each.set for each in self.catalogue.spike_ins.values())}
        return [self.folder / "sets" / name for name in sorted(names)]

    def options(self, wildcards: Any) -> str:
        return self.catalogue.options.model_dump_json()

    def set_files(self, wildcards: Any) -> list[Path]:
        source = self.catalogue.sets[wildcards.name].source
        return sorted(source.iterdir()) if source and source.is_dir() else [source] if source else []

    def design(self, wildcards: Any) -> str:
        return json.dumps(asdict(self.catalogue.sets[wildcards.name]), default=str)

    def kind(self, wildcards: Any) -> str:
        return self.catalogue.sets[wildcards.name].kind

    def repeats(self, wildcards: Any) -> int:
        return TIMED_REPEATS if self.catalogue.sets[wildcards.name].purpose in ("speed", "scoring") else 1

    def warm_up(self, wildcards: Any) -> list[Path]:
        """A timed run comes after one on small data, which fills the method's caches of compiled code."""
        data, method = self.catalogue.sets[wildcards.name], wildcards.method
        small = f"simulated_{data.kind}"
        methods = self.catalogue.methods_on(small)
        if data.purpose == "speed" and (method in methods or method in WORKFLOWS):
            return [self.trial(small, method if method in methods else methods[0])]
        return []

    def script(self, wildcards: Any) -> Path:
        return self.catalogue.scripts[wildcards.method].path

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

    def script_input(self, wildcards: Any, input: Any) -> Path:
        name = "counts.h5ad" if self.kind(wildcards) == "cells" else "samples.tsv"
        return Path(input.derived[0]) if input.derived else Path(input.data, name)

    def code(self, wildcards: Any) -> str:
        """A change to the package does not make the peers run again."""
        return source_hash() if wildcards.method in OWN_SCRIPTS else ""
