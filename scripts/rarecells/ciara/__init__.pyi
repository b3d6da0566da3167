# Written by docs/make_api.py, from the docstrings and the options.

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from anndata import AnnData

from rarecells.ciara.downstream.findings import Calls
from rarecells.ciara.downstream.findings import Findings as Findings
from rarecells.ciara.downstream.matching import compare as compare
from rarecells.ciara.downstream.matching import suggest_names as suggest_names
from rarecells.ciara.downstream.multiomics import compare_modalities as compare_modalities
from rarecells.ciara.results.result import Result as Result

def run(
    adata: AnnData,
    *,
    seed: int = 0,
    layer: str | None = None,
    values: Literal["counts", "log", "log2", "log10"] | None = None,
    cells_in: Literal["rows", "columns"] | None = None,
    embedding: str | None = None,
    graph: str | None = None,
    qc: bool = True,
    call_cells: bool | None = None,
    ambient_max_counts: int = 100,
    cell_fdr: float = 0.001,
    min_genes: int | None = None,
    max_mitochondrial_share: float | None = None,
    n_top_genes: int = 100,
    max_fraction: float = 0.035,
    max_q_value: float = 0.05,
    cluster_column: str | None = None,
    resolution: float = 0.1,
    resolutions: Sequence[float] = [0.05, 0.1, 0.2, 0.4, 0.8, 1.6],
    n_enrichment_genes: int = 100,
    enrichment_p_value: float = 0.001,
    subcluster_resolution: float | Mapping[str, float] = 0.8,
    marker_p_value: float = 0.05,
    n_variable_genes: int = 2000,
    hvg_column: str | None = None,
    n_components: int = 30,
    batch_column: str | None = "auto",
    modality: Literal["rna", "atac"] = "rna",
    threshold: float = 1.0,
    n_cells_low: int = 3,
    n_cells_high: int | None = None,
    extend_binarization: bool = False,
    extended_share: float = 0.1,
    p_value: float = 0.001,
    k: int = 5,
    metric: Literal["euclidean", "cosine"] = "cosine",
    preset: Literal["paper"] | None = None,
) -> Result:
    """Find the rare populations in a cells × genes matrix of counts. `adata` is left as it is.

    The result's tables are the workflow's. `preset="paper"` changes the defaults of the options that you do not pass.

    seed: Seeds every random draw.

    layer: The matrix of an .h5ad, .h5mu or loom file: `X`, `raw` or a layer. By default, the one with the counts.
    values: Whether the matrix holds counts, or log(1 + normalised counts). By default, the values tell.
    cells_in: Where a text table has its cells. By default, the names of its rows and columns tell.
    embedding: An `obsm` key of the .h5ad input: your own embedding, in place of the PCA.
    graph: An `obsp` key of the .h5ad input: your own graph, of weights, or of distances if its name says so.
    qc: `false`: the cells are already filtered, so keep them all.
    call_cells: Tell cells from empty droplets. By default, only in samples that are plainly unfiltered.
    ambient_max_counts: Cell calling takes the droplets with at most this many counts as empty. The preset gives
        `1000`.
    cell_fdr: The share of called cells that may be empty droplets.
    min_genes: Remove cells that detect fewer features. By default, a tenth of the sample's median, and at most
        100. The preset gives `1000`.
    max_mitochondrial_share: Remove cells with a larger share of mitochondrial counts. By default 0.25, or more
        where that is usual. The preset gives `0.1`.
    n_top_genes: How many of the best localized genes count towards a cell's `n_localized`.
    max_fraction: The largest share that a rare population holds, of all cells or of those of any one condition.
        The preset gives `0.03`.
    max_q_value: The largest q-value of a population. Not with `preset: paper`.
    cluster_column: An `obs` column with your own clusters. `preset: paper` tests and sub-clusters them.
    resolution: Leiden's resolution on the localized genes. Only with `preset: paper`.
    resolutions: The resolutions to report in `resolutions.tsv`. Only with `preset: paper`.
    n_enrichment_genes: How many of a cluster's most variable genes the enrichment test takes. Only with `preset:
        paper`.
    enrichment_p_value: A cluster that is enriched below this p-value is sub-clustered. Only with `preset: paper`.
    subcluster_resolution: Leiden's resolution inside an enriched cluster: one, or one by cluster name. Only with
        `preset: paper`.
    marker_p_value: The largest adjusted p-value of a marker.
    n_variable_genes: How many variable genes the PCA uses.
    hvg_column: A true/false `var` column that gives the variable genes instead.
    n_components: The number of principal components.
    batch_column: An `obs` column of samples or batches, to correct for. `auto` takes those that are named like a
        sample, batch, donor or condition; `null` takes none. The preset gives `None`.
    modality: The features to take: genes, or peaks, which are binarised.
    threshold: A cell expresses a gene if its log-normalised value is above this. For ATAC the default is 0.
    n_cells_low: A gene is scored only if at least this many cells express it.
    n_cells_high: A gene is scored only if at most this many cells express it. By default 3% of the cells, and at
        least 20. The preset gives `20`.
    extend_binarization: Score the genes with the widest interdecile range instead. Each counts as expressed in
        its top `n_cells_high` cells.
    extended_share: The share of genes that `extend_binarization` takes.
    p_value: A gene's score is a p-value. One of this or more is reported as 1.
    k: The cells in a neighbourhood, including its own. For ATAC the default is 15.
    metric: The distance between cells, in the PCA. The preset gives `'euclidean'`.
    preset: `paper` gives the published procedure and parameters.
    """

def cluster_tree(result: Result, *, resolutions: Sequence[float] = []) -> Findings:
    """Cluster at each of `resolutions`. Gives `cluster_tree`: a row for each cluster and each parent of its cells.

    resolutions: The levels of `cluster_tree`. By default, the analysis's `resolutions`.
    """

def count_fragments(
    fragments: Path | str,
    *,
    regions: Path | str,
    upstream: int = 2000,
    barcodes: Path | str | None = None,
    min_fragments: int = 1000,
) -> tuple[AnnData, Findings]:
    """The cells × regions counts, for `run(adata, modality="atac")`, and the table `barcodes`.

    regions: The genes or enhancers to count in: BED, GTF or GFF3.
    upstream: Regions with a strand start this many bases earlier, to take in the promoter.
    barcodes: A list of the cells' barcodes, in place of `min_fragments`.
    min_fragments: A barcode with at least this many fragments is a cell.
    """

def hold_out_markers(result: Result, *, populations: Sequence[str] = []) -> Findings:
    """For each of `populations`, build the graph without its markers and call again. Gives `held_out`.

    populations: The populations that `held_out` and `subsample` test. By default, the 10 smallest.
    """

def measure_composition(
    result: Calls,
    *,
    sample_column: str = "sample",
    condition_column: str | None = None,
    batch_column: str | None = None,
    contrasts: Sequence[Sequence[str]] = [],
    trends: Sequence[str] = [],
    factors: Sequence[str] = [],
    covariates: Sequence[str] = [],
    subject_column: str | None = None,
) -> Findings:
    """Count each rare population, and the rest of each cluster, by sample. Gives `abundance` and `contrasts`.

    sample_column: The column of samples, in the sheet or in `obs`.
    condition_column: The column of conditions or time points. By default `condition`, if it exists.
    batch_column: The column of batches that the test adjusts for. By default `batch`, if it exists.
    contrasts: Pairs of conditions to compare, each as `[condition, reference]`.
    trends: Columns of numbers, such as a dose or a day, along which to look for a rise or fall.
    factors: Columns of groups, such as a tissue. Every two of its groups are compared.
    covariates: Columns that every comparison is adjusted for, such as age and sex.
    subject_column: The column of animals or donors. By default `subject`, or one such as `mouse` or `Patient ID`.
    """

def measure_states(
    result: Calls,
    *,
    sample_column: str = "sample",
    condition_column: str | None = None,
    batch_column: str | None = None,
    contrasts: Sequence[Sequence[str]] = [],
    trends: Sequence[str] = [],
    factors: Sequence[str] = [],
    covariates: Sequence[str] = [],
    subject_column: str | None = None,
) -> Findings:
    """Find the genes that change within each rare population, and within the rest of each cluster.

    Gives `states`, `states_tested` and, for the strongest changes, `state_values`.

    sample_column: The column of samples, in the sheet or in `obs`.
    condition_column: The column of conditions or time points. By default `condition`, if it exists.
    batch_column: The column of batches that the test adjusts for. By default `batch`, if it exists.
    contrasts: Pairs of conditions to compare, each as `[condition, reference]`.
    trends: Columns of numbers, such as a dose or a day, along which to look for a rise or fall.
    factors: Columns of groups, such as a tissue. Every two of its groups are compared.
    covariates: Columns that every comparison is adjusted for, such as age and sex.
    subject_column: The column of animals or donors. By default `subject`, or one such as `mouse` or `Patient ID`.
    """

def subsample_populations(
    result: Result,
    *,
    sizes: Sequence[int] = [10, 5, 3],
    n_draws: int = 1,
    populations: Sequence[str] = [],
) -> Findings:
    """For each of `populations` and `sizes`, drop the population's other cells and start again. Gives `subsample`.

    sizes: How many of a population's cells `subsample` keeps.
    n_draws: How many random draws `subsample` makes of each size.
    populations: The populations that `held_out` and `subsample` test. By default, the 10 smallest.
    """

def sweep_parameters(
    result: Result,
    *,
    threshold: Sequence[float] = [0.5, 1, 2],
    n_cells_high: Sequence[int] = [10, 20, 30],
    k: Sequence[int] = [3, 5, 10, 15, 20],
    n_variable_genes: Sequence[int] = [1000, 2000, 3000],
    metric: Sequence[Literal["euclidean", "cosine"]] = ["euclidean", "cosine"],
    grid: bool = False,
) -> Findings:
    """Repeat the stages that each setting changes. Gives `sweep` and `survival`.

    threshold: The sweep's values of `threshold`.
    n_cells_high: The sweep's values of `n_cells_high`.
    k: The sweep's values of `k`.
    n_variable_genes: The sweep's values of `n_variable_genes`.
    metric: The sweep's values of `metric`.
    grid: Try every combination of the values, in place of one change at a time.
    """

def trace_lineages(
    result: Result,
    *,
    start: str,
    clusters: Sequence[str] = [],
    column: str | None = None,
    k: int = 15,
    n_diffusion_components: int = 10,
) -> Findings:
    """Embed the chosen cells anew, and follow them from `start`.

    Gives `cells`, `connectivity`, `lineages` and `genes`.

    start: The cluster or population where the lineages start.
    clusters: The other clusters and populations to take. By default, all.
    column: An `obs` column whose labels replace the analysis's clusters and populations.
    k: The size of a neighbourhood in the diffusion graph.
    n_diffusion_components: How many diffusion components pseudotime uses.
    """
