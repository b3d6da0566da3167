"""Which method runs on which data. Snakemake imports this, so it loads nothing heavy."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from harness.options import BenchmarkOptions, Config, SpikeInOptions
from harness.public.index import PUBLIC
from rarecells.errors import InputError, suggest
from rarecells.locations import BENCHMARKS
from rarecells.options import config

Kind = Literal["cells", "events"]
METHODS, REQUIREMENTS = BENCHMARKS / "methods", BENCHMARKS / "requirements"
OURS = "rarecells"
PAPER, ONE_CORE, API = f"{OURS}-paper", f"{OURS}-one-core", f"{OURS}-api"
REPORTS, CHECKS = f"{OURS}-reports", f"{OURS}-checks"
SCORING, ITERATION = f"{OURS}-scoring", f"{OURS}-iteration"
KERNELS = {"scoring": SCORING, "iteration": ITERATION}
"""The stages that are timed alone, from inside the process, and our method for each."""
MOST_FOR_PEERS = {"cells": 100_000, "events": 2_600_000}
SPEED_PEERS = {"cells": ["scranpy", "scanpy"], "events": ["pyFlowSOM", "FlowSOM"]}
"""The fastest first."""
DEPTH, SHALLOW_DEPTH = 1400, 300
"""The median counts of a simulated cell. Among 20,000 genes, the first stores about 1,000 values."""
STUDIES = {
    "ciara_accuracy": [name for name, each in PUBLIC.items() if each.kind == "cells"],
    "flare_findings": [name for name, each in PUBLIC.items() if each.kind == "events" and name != "aml_marrow"],
    "flare_signatures": [*(name for name, each in PUBLIC.items() if each.zooms), "activation_unstained", "covid_tcell"],
    "gate_transfer": ["activation", "hipc_dc", "navios_blood"],
    "clones": ["covid_tcell", "cytof_multicenter", "aml_marrow"],
    "flare_simulations": [],
    "neighbour_search": [],
    "scaling": [],
}
"""The public sets that each script in benchmarks/ reads."""


@dataclass(frozen=True)
class DataSet:
    kind: Kind
    purpose: Literal["accuracy", "speed", "shallow", "scoring", "iteration"]
    source: Path | None = None
    """Without one, a set that is not public is simulated in this shape."""
    size: int = 0
    n_features: int = 0
    n_samples: int = 1
    depth: int = DEPTH
    public: str | None = None


@dataclass(frozen=True)
class Script:
    task: str
    path: Path
    requirements: Path | None = None


@dataclass(frozen=True)
class Workflow:
    """The product, run through Snakemake as a user runs it."""

    settings: dict[Kind, dict[str, Any]] = field(default_factory=dict)
    with_reports: bool = False
    most_cores: int | None = None


WORKFLOWS = {
    OURS: Workflow(),
    PAPER: Workflow({"cells": {"preset": "paper", "qc": False}, "events": {"preset": "paper"}}),
    ONE_CORE: Workflow(most_cores=1),
    REPORTS: Workflow(
        {
            "events": {
                "contrasts": [["treated", "control"]],
                "zoom": {"gate": {"signature": {"M1": "high", "M2": "low"}}},
            }
        },
        with_reports=True,
    ),
    CHECKS: Workflow(
        {
            "cells": {"robustness": True, "detection_limit": {"repeats": 2}},
            "events": {"detection_limit": {"repeats": 2}},
        },
        with_reports=True,
    ),
}
OWN_SCRIPTS = {SCORING: ("scoring", "score_ciara"), ITERATION: ("iteration", "iterate_flare"), API: ("api", "run_api")}
PEERS = {
    "scanpy": ("cells", "run_scanpy", "scanpy"),
    "scranpy": ("cells", "run_scranpy", "scranpy"),
    "GiniClust3": ("cells", "run_giniclust3", "giniclust3"),
    "Triku": ("genes", "run_triku", "triku"),
    "SAM": ("genes", "run_sam", "sam"),
    "singleCellHaystack": ("genes", "run_haystack", "haystack"),
    "ciara-python": ("scoring", "score_ciara_python", "ciara"),
    "ciara-python-exact": ("scoring", "score_ciara_python_exact", "ciara"),
    "FlowSOM": ("events", "events/run_flowsom", "flowsom"),
    "pyFlowSOM": ("events", "events/run_pyflowsom", "pyflowsom"),
    "PhenoGraph": ("events", "events/run_phenograph", "phenograph"),
    "GaussianMixture": ("events", "events/run_mixture", "sklearn"),
    "BayesianGaussianMixture": ("iteration", "events/iterate_sklearn", "sklearn"),
}
"""The task, the script in benchmarks/methods/peers, and the file in benchmarks/requirements."""
SIMULATED_SPIKE_IN = SpikeInOptions(set="simulated_cells", rare=["rare3"], common=[f"common{n}" for n in range(1, 11)])


@dataclass(frozen=True)
class Catalogue:
    options: BenchmarkOptions

    @classmethod
    def of(cls, given: config.Config, source: str = "the config") -> Self:
        checked: Any = Config.check({"benchmark": given.benchmark}, source=source)
        return cls(checked.benchmark)

    @cached_property
    def simulated(self) -> dict[str, DataSet]:
        return {
            "simulated_cells": DataSet("cells", "accuracy", size=2000, n_features=4000),
            "simulated_events": DataSet("events", "accuracy", size=20_000, n_features=8, n_samples=4),
            **{f"cells_{n}": DataSet("cells", "speed", None, n, 20_000) for n in sorted(self.options.cell_sizes)},
            **{f"events_{n}": DataSet("events", "speed", None, n, 14, 14) for n in sorted(self.options.event_sizes)},
            **{
                f"shallow_{n}": DataSet("cells", "shallow", None, n, 20_000, depth=SHALLOW_DEPTH)
                for n in sorted(self.options.shallow_sizes)
            },
            "scoring_simulated": DataSet("cells", "scoring", size=3000, n_features=20_000),
            **{f"markers_{n}": DataSet("events", "iteration", None, 200_000, n) for n in (6, 14, 32)},
        }

    @property
    def public(self) -> list[str]:
        return list(PUBLIC) if self.options.public is None else self.options.public

    @cached_property
    def labelled(self) -> dict[str, DataSet]:
        """A set of the user's takes the place of a public one of the same name."""
        public = {
            name: DataSet(PUBLIC[name].kind, "accuracy", public=name) for name in self.public if PUBLIC[name].role
        }
        return public | {
            name: DataSet("events" if path.is_dir() else "cells", "accuracy", path)
            for name, path in self.options.sets.items()
        }

    @cached_property
    def sets(self) -> dict[str, DataSet]:
        scored = {
            f"scoring_{name}": replace(self.labelled[name], purpose="scoring") for name in self.options.scoring_sets
        }
        return self.simulated | self.labelled | scored

    @cached_property
    def scripts(self) -> dict[str, Script]:
        peers = {
            name: Script(task, METHODS / "peers" / f"{script}.py", REQUIREMENTS / f"{pins}.txt")
            for name, (task, script, pins) in PEERS.items()
            if self.options.peers is None or name in self.options.peers
        }
        own = {name: Script(task, METHODS / f"{script}.py") for name, (task, script) in OWN_SCRIPTS.items()}
        users = {name: Script(each.task, each.script, each.requirements) for name, each in self.options.methods.items()}
        return own | peers | users

    @property
    def spike_ins(self) -> dict[str, SpikeInOptions]:
        return {"simulated": SIMULATED_SPIKE_IN} | self.options.spike_ins

    def names(self, purpose: str, kind: str | None = None) -> list[str]:
        return [name for name, each in self.sets.items() if each.purpose == purpose and kind in (None, each.kind)]

    def doing(self, *tasks: str) -> list[str]:
        return [name for name, script in self.scripts.items() if script.task in tasks]

    def methods_on(self, name: str) -> list[str]:
        data = self.sets[name]
        if data.purpose in KERNELS:
            return self.doing(data.purpose)
        if data.purpose == "accuracy":
            return [OURS, PAPER, *self.doing(data.kind), *(self.doing("genes") if data.kind == "cells" else [])]
        if data.purpose == "shallow":
            return [OURS]
        sizes = [self.sets[other].size for other in self.names("speed", data.kind)]
        moderate = [size for size in sizes if size <= MOST_FOR_PEERS[data.kind]]
        methods = [OURS]
        if data.size in moderate:
            methods += [each for each in self.doing(data.kind) if each in SPEED_PEERS[data.kind] or each not in PEERS]
        if data.size in moderate[:1] + moderate[-1:]:
            methods += [REPORTS, CHECKS, API]
        if data.size in moderate[-1:]:
            methods.append(ONE_CORE)
        return methods

    def trials(self, *purposes: str) -> list[tuple[str, str]]:
        """Pairs of a set and a method."""
        return [(name, method) for each in purposes for name in self.names(each) for method in self.methods_on(name)]

    @property
    def studies(self) -> list[str]:
        return [name for name, needed in STUDIES.items() if set(needed) <= set(self.public)]

    def ratio_trials(self) -> list[tuple[str, str]]:
        """Whole runs of the default, on all cores and on one, and of the fastest peers."""
        wanted = [OURS, ONE_CORE, *(peers[0] for peers in SPEED_PEERS.values())]
        return [(name, method) for name, method in self.trials("speed", "shallow") if method in wanted]

    def check(self, source: str, require: Callable[[Path, str], None]) -> None:
        """`source` is the config's name. `require` refuses a missing file, given the key that names it."""
        options, key = self.options, f"{source}: benchmark"
        for name in set(options.peers or []).difference(PEERS):
            raise InputError(f'{key}.peers names "{name}", which is not a peer. {suggest(name, PEERS)}')
        for name in set(self.public).difference(PUBLIC):
            raise InputError(f'{key}.public names "{name}", which is no public set. {suggest(name, PUBLIC)}')
        for name in (options.sets.keys() & self.simulated) | (
            options.methods.keys() & {*PEERS, *WORKFLOWS, *OWN_SCRIPTS}
        ):
            raise InputError(f'{key} uses the name "{name}", which a built-in set or method has. Choose another.')
        real = [name for name, each in self.labelled.items() if each.kind == "cells"]
        for name in set(options.scoring_sets).difference(real):
            raise InputError(f'{key}.scoring_sets names "{name}", which is no set of real cells. {suggest(name, real)}')
        sequencing = self.names("accuracy", "cells")
        for name in {options.null_set, *(each.set for each in options.spike_ins.values())}.difference(sequencing):
            raise InputError(
                f'{key} draws cells from "{name}", which is no sequencing set. {suggest(name, sequencing)}'
            )
        for name, path in options.sets.items():
            require(path / "samples.tsv" if path.is_dir() else path, f"{key}.sets.{name}")
        for name, method in options.methods.items():
            for path in filter(None, (method.script, method.requirements)):
                require(path, f"{key}.methods.{name}")
