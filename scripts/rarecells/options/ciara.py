"""Options of CIARA, in one set for each stage."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from rarecells.options.base import Name, Options, PresetOptions, option
from rarecells.options.counts import CountsOptions, ModalityOptions
from rarecells.options.downstream import DownstreamOptions
from rarecells.options.report import CellReportOptions

LARGEST_FRACTION = 0.25
AUTO = "auto"
Resolution = Annotated[float, Field(gt=0)]
ROUTE_TABLES = {
    None: ("sample_counts.tsv", "clusters.tsv", "cluster_markers.tsv", "search.tsv", "near_misses.tsv"),
    "paper": ("cluster_markers.tsv", "enrichment.tsv", "resolutions.tsv"),
}
"""The tables that depend on the preset."""
QUESTION_TABLES = ("sample_counts.tsv", "matches.tsv", "signature.tsv")
"""In their place, those of a zoom by `signature` or `stored`."""


class EmbeddingOptions(ModalityOptions):
    """Variable genes and PCA."""

    n_variable_genes: int = option(2000, "How many variable genes the PCA uses.", ge=1)
    hvg_column: str | None = option(None, "A true/false `var` column that gives the variable genes instead.")
    n_components: int = option(30, "The number of principal components.", ge=1, le=500)
    batch_column: str | None = option(
        AUTO,
        "An `obs` column of samples or batches, to correct for. `auto` takes those that are named like a sample, "
        "batch, donor or condition; `null` takes none.",
        paper=None,
    )


class GraphOptions(PresetOptions):
    """The KNN graph."""

    k: int = option(5, "The cells in a neighbourhood, including its own. For ATAC the default is 15.", ge=2, le=500)
    metric: Literal["euclidean", "cosine"] = option(
        "cosine", "The distance between cells, in the PCA.", paper="euclidean"
    )


class ScoreOptions(GraphOptions):
    """Background genes and their scores."""

    threshold: float = option(
        1.0, "A cell expresses a gene if its log-normalised value is above this. For ATAC the default is 0.", ge=0
    )
    n_cells_low: int = option(3, "A gene is scored only if at least this many cells express it.", ge=1)
    n_cells_high: int | None = option(
        None,
        "A gene is scored only if at most this many cells express it. By default 3% of the cells, and at least 20.",
        paper=20,
        ge=1,
    )
    extend_binarization: bool = option(
        False,
        "Score the genes with the widest interdecile range instead. Each counts as expressed in its top "
        "`n_cells_high` cells.",
    )
    extended_share: float = option(0.1, "The share of genes that `extend_binarization` takes.", gt=0, le=1)
    p_value: float = option(0.001, "A gene's score is a p-value. One of this or more is reported as 1.", gt=0, le=1)

    @model_validator(mode="after")
    def has_range(self) -> Self:
        if self.n_cells_high and self.n_cells_low > self.n_cells_high:
            raise ValueError("`n_cells_low` is above `n_cells_high`, so no gene could be scored. Swap them")
        return self


class CallOptions(EmbeddingOptions, ScoreOptions):
    """From scored genes to populations."""

    n_top_genes: int = option(100, "How many of the best localized genes count towards a cell's `n_localized`.", ge=1)
    max_fraction: float = option(
        0.035,
        "The largest share that a rare population holds, of all cells or of those of any one condition.",
        paper=0.03,
        gt=0,
        le=LARGEST_FRACTION,
    )
    max_q_value: float = option(0.05, "The largest q-value of a population. Not with `preset: paper`.", gt=0, lt=1)
    cluster_column: str | None = option(
        None, "An `obs` column with your own clusters. `preset: paper` tests and sub-clusters them."
    )
    resolution: Resolution = option(0.1, "Leiden's resolution on the localized genes. Only with `preset: paper`.")
    resolutions: list[Resolution] = option(
        [0.05, 0.1, 0.2, 0.4, 0.8, 1.6], "The resolutions to report in `resolutions.tsv`. Only with `preset: paper`."
    )
    n_enrichment_genes: int = option(
        100, "How many of a cluster's most variable genes the enrichment test takes. Only with `preset: paper`.", ge=1
    )
    enrichment_p_value: float = option(
        0.001, "A cluster that is enriched below this p-value is sub-clustered. Only with `preset: paper`.", ge=0, le=1
    )
    subcluster_resolution: Resolution | dict[str, Resolution] = option(
        0.8, "Leiden's resolution inside an enriched cluster: one, or one by cluster name. Only with `preset: paper`."
    )
    marker_p_value: float = option(0.05, "The largest adjusted p-value of a marker.", gt=0, le=1)


class CiaraOptions(CountsOptions, CallOptions):
    """Every option of the method."""

    @model_validator(mode="before")
    @classmethod
    def suit_peaks(cls, values: Any) -> Any:
        """A peak is open or not, and the paper's graph of ATAC data has 15 neighbours."""
        if isinstance(values, dict) and values.get("modality") == "atac":
            return {"threshold": 0, "k": 15} | values
        return values


class CellZoomOptions(Options):
    """One entry under CIARA's `zoom:`. Give one of `clusters`, `populations`, `signature` and `stored`."""

    clusters: list[str] | None = option(None, "Clusters to analyse anew, by name.", min_length=1)
    populations: list[str] | None = option(
        None, "Rare populations to analyse anew. With `stored`, the ones to look for; by default, all.", min_length=1
    )
    signature: list[str] | dict[str, Literal["high", "low"]] | str | None = option(
        None, "The type to look for: a list of its markers, genes that are each `high` or `low`, or a well-known name."
    )
    stored: Path | None = option(None, "The `result.h5ad` of other data, whose populations to look for.")

    @field_validator("signature", mode="before")
    @classmethod
    def has_high_genes(cls, given: Any) -> Any:
        """Checked before the type, which would give an error for each of its three forms."""
        if isinstance(given, dict):
            given = {gene: str(level).strip().lower() for gene, level in given.items()}
            for gene in (gene for gene, level in given.items() if level not in ("high", "low")):
                raise ValueError(f'{gene} is "{given[gene]}", but a gene is `high` or `low`')
        if given == [] or (isinstance(given, dict) and "high" not in given.values()):
            raise ValueError("it needs at least one gene that is high")
        return given

    @model_validator(mode="after")
    def has_one_region(self) -> Self:
        regions = self.clusters, self.signature, self.stored or self.populations
        if sum(each is not None for each in regions) != 1:
            raise ValueError("a zoom takes exactly one of `clusters`, `populations`, `signature` and `stored`")
        return self

    @property
    def is_question(self) -> bool:
        return self.signature is not None or self.stored is not None


class CiaraAnalysis(CiaraOptions, DownstreamOptions, CellReportOptions):
    """One entry under `ciara:`."""

    input: Path | None = option(None, "A file or a folder of counts.")
    samples: Path | None = option(None, "A sample sheet, in place of `input`.")
    zoom: dict[Name, CellZoomOptions] = option(
        {}, "Lineages to analyse anew, and types to look for, each under a name of your choice."
    )

    @model_validator(mode="after")
    def can_plant(self) -> Self:
        if self.detection_limit and (self.embedding or self.graph):
            raise ValueError("planted cells would not show in your `embedding` or `graph`. Remove `detection_limit`")
        return self

    @model_validator(mode="after")
    def has_one_source(self) -> Self:
        if (self.input is None) == (self.samples is None):
            raise ValueError("give exactly one of `input` (a file or folder of counts) and `samples` (a sample sheet)")
        return self
