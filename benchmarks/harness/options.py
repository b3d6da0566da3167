"""Options of `snakemake benchmark`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, create_model

from harness.public.index import GITHUB
from rarecells.options import config
from rarecells.options.base import Name, Options, option

Sizes = list[Annotated[int, Field(ge=1000)]]


class MethodOptions(Options):
    """A method of your own. docs/benchmarks.md says what its script reads and writes."""

    task: Literal["cells", "genes", "events"] = option(..., "Cluster `cells`, rank `genes`, or cluster `events`.")
    script: Path = option(..., "It is run as `python SCRIPT INPUT OUTPUT`.")
    requirements: Path | None = option(None, "A pip file for an environment of its own. By default it runs in ours.")


class SpikeInOptions(Options):
    """One curve of the calibration plot."""

    set: Name = option(..., "The sequencing set that the cells come from.")
    rare: list[str] = option(..., "The labels of the cells that are spiked in.", min_length=1)
    common: list[str] = option(..., "The labels of the cells around them.", min_length=1)


class BenchmarkOptions(Options):
    """What is measured, beside the simulated data."""

    public: list[str] | None = option(None, "The public sets to download and use. By default, all.")
    mirror: str = option(GITHUB, "Where their files come from, each as `MIRROR/OWNER/REPOSITORY/COMMIT/PATH`.")
    sets: dict[Name, Path] = option(
        {}, "Your labelled data by name: an `.h5ad` file, or a folder of cytometry samples."
    )
    label_column: str = option("truth", "The column of true labels, in `obs` or in each `SAMPLE.labels.csv.gz`.")
    methods: dict[Name, MethodOptions] = option({}, "Your own methods, each under a name of your choice.")
    peers: list[str] | None = option(None, "The peers to install and run. By default, all.")
    n_seeds: int = option(3, "Cytometry is scored as the mean over this many seeds.", ge=1)
    timeout_minutes: float = option(30, "A run that takes longer is stopped, and shown as timed out.", gt=0)
    cell_sizes: Sizes = option([3000, 10_000, 100_000, 1_000_000], "The numbers of cells that are timed.")
    shallow_sizes: Sizes = option([500_000], "The numbers of cells with few counts that are timed.")
    event_sizes: Sizes = option([260_000, 2_600_000, 26_000_000], "The numbers of events that are timed.")
    scoring_sets: list[Name] = option([], "The sequencing sets on which gene scoring is timed alone.")
    null_set: Name = option("simulated_cells", "The sequencing set whose common types the null data are drawn from.")
    null_sizes: Sizes = option([1000, 10_000], "The numbers of cells in the null data.", min_length=1)
    spike_ins: dict[Name, SpikeInOptions] = option({}, "Spike-in curves by name, beside one on simulated cells.")
    n_draws: int = option(20, "How often each null and each spike-in is drawn.", ge=1)


FIELDS: dict[str, Any] = {key: (field.annotation, field) for key, field in config.Config.model_fields.items()}
FIELDS["benchmark"] = BenchmarkOptions, option(BenchmarkOptions(), FIELDS["benchmark"][1].description)
Config = create_model("Config", __base__=Options, __doc__=config.Config.__doc__, **FIELDS)
"""The product's config, which takes any mapping under `benchmark`, with the keys of that mapping too."""
