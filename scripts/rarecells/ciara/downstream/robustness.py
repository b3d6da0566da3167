"""Repeat an analysis with other parameters, without a population's markers, or with fewer of its cells."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rarecells.ciara.downstream.findings import Findings, population_markers, population_members
from rarecells.ciara.plots.robustness import draw_held_out, draw_subsamples, draw_sweep
from rarecells.ciara.populations.calibrated import call_briefly, start_search, with_scores
from rarecells.ciara.populations.candidates import Tester
from rarecells.ciara.populations.routes import call
from rarecells.ciara.preparation.embedding import Embedding, embed
from rarecells.ciara.preparation.graph import find_neighbours, searched
from rarecells.ciara.preparation.scores import score_background
from rarecells.ciara.results.result import Result
from rarecells.errors import InputError, suggest
from rarecells.interface.keywords import takes
from rarecells.io.results.expression import Expression
from rarecells.io.results.tables import Tables
from rarecells.kernels.cells.genes.overlaps import overlaps
from rarecells.options.ciara import CallOptions, EmbeddingOptions, GraphOptions
from rarecells.options.downstream import HeldOutOptions, SubsampleOptions, SweepOptions

logger = logging.getLogger(__name__)

SURVIVING_JACCARD = 0.5
MOST_POPULATIONS = 10
SWEPT = ("n_variable_genes", "metric", "k", "threshold", "n_cells_high")
"""In the order of the stages that read them, so that the runs which share a stage follow each other."""
UNUSED_BY_ATAC = ("n_variable_genes", "threshold")
SURVIVAL_COLUMNS = ["n_called", "jaccard", "survives", "n_markers", "n_markers_localized", "markers_p_value"]
KEPT_FEATURES = "rarecells_kept_features"


@takes(SweepOptions)
def sweep_parameters(result: Result, **options: Any) -> Findings:
    """Repeat the stages that each setting changes. Gives `sweep` and `survival`."""
    base, call_again = result.options, Caller(result, result.expression)
    members, markers = population_members(result.tables), population_markers(result)
    own_parts = base.part(EmbeddingOptions), searched(base.part(GraphOptions))

    @lru_cache(1)
    def embedding(part: EmbeddingOptions) -> Embedding:
        return result.embedding if part == own_parts[0] else embed(result.expression, part, result.seed)

    @lru_cache(1)
    def graph(*parts: Any) -> NDArray[np.int32]:
        if parts == own_parts:
            return result.neighbours
        return find_neighbours(embedding(parts[0]).components, parts[1], result.expression.layout.get("neighbours"))

    @lru_cache(1)
    def calls(*parts: Any) -> Tables:
        """The default calls depend on the graph, and not on the gene score."""
        if parts == own_parts:
            return result.tables
        return call_again(embedding(parts[0]), graph(*parts), base)

    runs, survivals = [], []
    for changes in settings(base, SweepOptions.check(options)):
        name = ", ".join(f"{key}={value}" for key, value in changes.items())
        logger.info("Trying %s.", name)
        varied = base.model_copy(update=changes | ({"hvg_column": None} if "n_variable_genes" in changes else {}))
        parts = varied.part(EmbeddingOptions), searched(varied.part(GraphOptions))
        if base.preset == "paper":
            found = call_again(embedding(parts[0]), graph(*parts), varied)
        else:
            scores = score_background(result.expression, graph(*parts), varied)
            found = with_scores(calls(*parts), result.expression, graph(*parts), scores, varied)
        rows = [
            {"setting": name, "population": each} | survival(members[each], markers[each], found, result.expression)
            for each in members
        ]
        survivals += rows
        runs.append(
            {"setting": name}
            | {key: getattr(varied, key) for key in SWEPT}
            | {
                "changes_graph": not np.array_equal(graph(*parts), result.neighbours),
                "n_localized_genes": found["genes"]["localized"].sum(),
                "correlation": correlation(result.cells["n_localized"], found["cells"]["n_localized"]),
                "n_populations": len(found["populations"]),
                "n_surviving": sum(bool(row["survives"]) for row in rows),
            }
        )
    columns = ["setting", *SWEPT, "changes_graph", "n_localized_genes", "correlation", "n_populations", "n_surviving"]
    tables = {
        "sweep": pd.DataFrame(runs, columns=columns),
        "survival": pd.DataFrame(survivals, columns=["setting", "population", *SURVIVAL_COLUMNS]),
    }
    return Findings(tables, draw_sweep)


@takes(HeldOutOptions)
def hold_out_markers(result: Result, **options: Any) -> Findings:
    """For each of `populations`, build the graph without its markers and call again. Gives `held_out`."""
    markers, call_again, rows = population_markers(result), Caller(result, result.expression), []
    chosen = chosen_populations(result, HeldOutOptions.check(options))
    if result.expression.layout.keys() & {"embedding", "neighbours"}:
        logger.warning("Markers cannot be held out of your own graph or embedding, so no population is tested.")
        chosen = {}
    for name, members in chosen.items():
        logger.info("Holding out the markers of %s.", name)
        genes, variable = result.expression.genes, result.embedding.variable_genes
        kept = np.setdiff1d(variable, markers[name])
        row = {"population": name, "n_cells": len(members), "n_held_out": len(variable) - len(kept), "survives": False}
        if len(kept):
            marked = genes.assign(**{KEPT_FEATURES: np.isin(np.arange(len(genes)), kept)})
            without = result.options.model_copy(update={"hvg_column": KEPT_FEATURES})
            components = embed(
                replace(result.expression, gene_table=marked, known_margins=result.expression.margins),
                without,
                result.seed,
            ).components
            # As in the paper, the markers are kept out of the graph but may be among the genes that are clustered on.
            embedding = result.embedding._replace(components=components)
            neighbours = find_neighbours(components, result.options)
            found = call_again(embedding, neighbours, result.options)
            row |= survival(members, markers[name], found, result.expression)
        rows.append(row)
    table = pd.DataFrame(rows, columns=["population", "n_cells", "n_held_out", *SURVIVAL_COLUMNS])
    return Findings({"held_out": table}, draw_held_out)


@takes(SubsampleOptions)
def subsample_populations(result: Result, **options: Any) -> Findings:
    """For each of `populations` and `sizes`, drop the population's other cells and start again. Gives `subsample`."""
    checked, markers, rows = SubsampleOptions.check(options), population_markers(result), []
    for name, members in chosen_populations(result, checked).items():
        sizes = sorted({size for size in checked.sizes if size < len(members)}, reverse=True)
        for size, draw in product(sizes, range(1, checked.n_draws + 1)):
            logger.info("Keeping %d cells of %s.", size, name)
            shuffled = np.random.default_rng([result.seed, members[0], draw]).permutation(members)
            cells = np.setdiff1d(np.arange(len(result.cells)), shuffled[size:])
            expression = result.expression.subset(cells)
            embedding = embed(expression, result.options, result.seed)
            neighbours = find_neighbours(embedding.components, result.options, expression.layout.get("neighbours"))
            found = Caller(result, expression)(embedding, neighbours, result.options)
            outcome = survival(np.searchsorted(cells, shuffled[:size]), markers[name], found, expression)
            rows.append({"population": name, "n_cells": len(members), "n_kept": size, "draw": draw} | outcome)
    table = pd.DataFrame(rows, columns=["population", "n_cells", "n_kept", "draw", *SURVIVAL_COLUMNS])
    return Findings({"subsample": table}, draw_subsamples)


def settings(base: CallOptions, options: SweepOptions) -> Iterator[dict[str, Any]]:
    """The changes to `base` of each run."""
    keys = [key for key in SWEPT if getattr(options, key) and not (base.modality == "atac" and key in UNUSED_BY_ATAC)]
    values = {key: list(dict.fromkeys(getattr(options, key))) for key in keys}
    if options.grid and values:
        yield from (dict(zip(keys, combination, strict=True)) for combination in product(*values.values()))
        return
    for key in keys:
        is_replaced = key == "n_variable_genes" and base.hvg_column
        yield from ({key: value} for value in values[key] if value != getattr(base, key) or is_replaced)


def chosen_populations(result: Result, options: HeldOutOptions) -> dict[str, NDArray[np.intp]]:
    members = population_members(result.tables)
    for name in (name for name in options.populations if name not in members):
        raise InputError(f'robustness.populations names "{name}", which was not called. {suggest(name, members)}')
    smallest = sorted(members, key=lambda name: len(members[name]))[:MOST_POPULATIONS]
    return {name: members[name] for name in options.populations or smallest}


@dataclass
class Caller:
    """Calls one set of counts again and again. What no embedding changes is worked out once."""

    first: Result
    expression: Expression
    earlier: Tester | None = None

    def __call__(self, embedding: Embedding, neighbours: NDArray[np.int32], options: CallOptions) -> Tables:
        if options.preset == "paper":
            return call_as_in_paper(self.first, self.expression, embedding, neighbours, options)
        search = start_search(self.expression, embedding, neighbours, options, self.earlier)
        self.earlier = search.tester
        return call_briefly(self.expression, search, options)


def call_as_in_paper(
    first: Result, expression: Expression, embedding: Embedding, neighbours: NDArray[np.int32], options: CallOptions
) -> Tables:
    scores = score_background(expression, neighbours, options)
    # The paper varies the graph that scores the genes. Its clustering has a second graph, with its own k.
    update: dict[str, Any] = {"resolutions": [], "k": first.options.k, "metric": first.options.metric}
    if isinstance(options.subcluster_resolution, dict) and not options.cluster_column:
        # Those names belong to the first run's clusters.
        update["subcluster_resolution"] = {}
    return call(expression, embedding, neighbours, scores, options.model_copy(update=update), first.seed)


def survival(
    members: NDArray[np.intp], markers: NDArray[np.intp], found: Tables, expression: Expression
) -> dict[str, Any]:
    """How well the closest new population holds these cells, and whether their markers tend to be localized."""
    called = [np.zeros(0, np.intp), *population_members(found).values()]
    [jaccard] = overlaps([members], called, len(expression.cells)).jaccard
    genes = found["genes"]
    tested_markers = np.flatnonzero(genes["gene"].isin(expression.genes.index[markers]))
    enrichment = overlaps([tested_markers], [np.flatnonzero(genes["localized"])], len(genes))
    return {
        "n_called": len(called[jaccard.argmax()]),
        "jaccard": jaccard.max(),
        "survives": jaccard.max() > SURVIVING_JACCARD,
        "n_markers": len(tested_markers),
        "n_markers_localized": enrichment.n_shared.item(),
        "markers_p_value": np.exp(enrichment.log_p_value.item()),
    }


def correlation(first: pd.Series, second: pd.Series) -> float:
    """Pearson's, or missing if either is constant."""
    return float(np.corrcoef(first, second)[0, 1]) if first.nunique() > 1 and second.nunique() > 1 else np.nan
