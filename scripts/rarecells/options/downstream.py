"""Options of the analyses that follow CIARA's calls, and of counting fragments before them."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from rarecells.options.base import Name, Options, option
from rarecells.options.design import DesignOptions, as_list

Metric = Literal["euclidean", "cosine"]
Check = Literal["sweep", "held_out", "subsample", "cluster_tree"]
# The config's reader keeps YAML's other spellings of true and false as text.
SWITCH_POSITIONS = dict.fromkeys(["true", "yes", "on"], True) | dict.fromkeys(["false", "no", "off"], False)


class FragmentOptions(Options):
    """From a fragments file to a matrix."""

    regions: Path = option(..., "The genes or enhancers to count in: BED, GTF or GFF3.")
    upstream: int = option(2000, "Regions with a strand start this many bases earlier, to take in the promoter.", ge=0)
    barcodes: Path | None = option(None, "A list of the cells' barcodes, in place of `min_fragments`.")
    min_fragments: int = option(1000, "A barcode with at least this many fragments is a cell.", ge=1)


class ComparisonOptions(Options):
    """Matching populations with those of another analysis."""

    orthologs: Path | None = option(None, "A table that pairs the genes of the two species. Only 1:1 pairs are used.")


class CompositionOptions(DesignOptions):
    """Abundance by sample, and the changes of abundance and of state between conditions."""

    sample_column: str = option("sample", "The column of samples, in the sheet or in `obs`.")
    condition_column: str | None = option(
        None, "The column of conditions or time points. By default `condition`, if it exists."
    )
    batch_column: str | None = option(
        None, "The column of batches that the test adjusts for. By default `batch`, if it exists."
    )


class TrajectoryOptions(Options):
    """Pseudotime and lineages among chosen clusters."""

    start: str = option(..., "The cluster or population where the lineages start.")
    clusters: list[str] = option([], "The other clusters and populations to take. By default, all.")
    column: str | None = option(None, "An `obs` column whose labels replace the analysis's clusters and populations.")
    k: int = option(15, "The size of a neighbourhood in the diffusion graph.", ge=3, le=500)
    n_diffusion_components: int = option(10, "How many diffusion components pseudotime uses.", ge=2, le=100)


class SweepOptions(Options):
    """The values to try. The defaults are the paper's."""

    threshold: list[Annotated[float, Field(ge=0)]] = option([0.5, 1, 2], "The sweep's values of `threshold`.")
    n_cells_high: list[Annotated[int, Field(ge=1)]] = option([10, 20, 30], "The sweep's values of `n_cells_high`.")
    k: list[Annotated[int, Field(ge=2, le=500)]] = option([3, 5, 10, 15, 20], "The sweep's values of `k`.")
    n_variable_genes: list[Annotated[int, Field(ge=1)]] = option(
        [1000, 2000, 3000], "The sweep's values of `n_variable_genes`."
    )
    metric: list[Metric] = option(["euclidean", "cosine"], "The sweep's values of `metric`.")
    grid: bool = option(False, "Try every combination of the values, in place of one change at a time.")


class HeldOutOptions(Options):
    """The populations that each get runs of their own."""

    populations: list[str] = option(
        [], "The populations that `held_out` and `subsample` test. By default, the 10 smallest."
    )


class SubsampleOptions(HeldOutOptions):
    """Making a population rarer."""

    sizes: list[Annotated[int, Field(ge=1)]] = option([10, 5, 3], "How many of a population's cells `subsample` keeps.")
    n_draws: int = option(1, "How many random draws `subsample` makes of each size.", ge=1)


class ClusterTreeOptions(Options):
    """Clusters across resolutions."""

    resolutions: list[Annotated[float, Field(gt=0)]] = option(
        [], "The levels of `cluster_tree`. By default, the analysis's `resolutions`."
    )


class RobustnessOptions(SweepOptions, SubsampleOptions, ClusterTreeOptions):
    """Every option of the robustness checks."""

    checks: list[Check] = option(["sweep", "held_out", "subsample", "cluster_tree"], "The checks to run.")


def switch(kind: type[Options]) -> BeforeValidator:
    """For a key that takes its options, or `true` for their defaults, or `false`."""

    def as_options(value: Any) -> Any:
        is_on = SWITCH_POSITIONS.get(str(value).lower())
        return value if is_on is None else {} if is_on else None

    return BeforeValidator(as_options, json_schema_input_type=kind | bool | None)


def as_comparisons(value: Any) -> Any:
    """Names alone will do where there are no options."""
    if isinstance(value, dict):
        return {name: {} if options is None else options for name, options in value.items()}
    return {str(name): {} for name in names} if isinstance(names := as_list(value), list) else value


class DownstreamOptions(Options):
    """The keys that turn the downstream analyses on."""

    fragments: FragmentOptions | None = option(None, "Read the input as ATAC fragments, and count them in regions.")
    compare: Annotated[
        dict[Name, ComparisonOptions],
        BeforeValidator(as_comparisons, json_schema_input_type=dict[str, ComparisonOptions | None] | list[str] | str),
    ] = option({}, "Other analyses whose populations are matched with these by markers: names, or names with options.")
    marker_lists: Path | None = option(None, "Known types and their markers, to suggest names: a table or a `.gmt`.")
    multiomics: Annotated[list[Name], BeforeValidator(as_list, json_schema_input_type=list[str] | str)] = option(
        [], "Analyses of the same cells in other modalities, to confirm populations with."
    )
    composition: Annotated[CompositionOptions | None, switch(CompositionOptions)] = option(
        None, "Abundance by sample, and changes of abundance and of state: `true`, or options."
    )
    trajectories: dict[Name, TrajectoryOptions] = option({}, "Trajectories, each under a name of your choice.")
    robustness: Annotated[RobustnessOptions | None, switch(RobustnessOptions)] = option(
        None, "Test how far the calls depend on the parameters: `true`, or options."
    )

    @model_validator(mode="after")
    def fragments_suit_the_input(self) -> Self:
        if self.fragments and getattr(self, "modality", None) != "atac":
            raise ValueError("`fragments` counts ATAC data. Add `modality: atac`")
        if self.fragments and self.fragments.barcodes and getattr(self, "samples", None):
            raise ValueError("one list of `fragments.barcodes` cannot serve a sheet's samples. Use `min_fragments`")
        return self
