"""The steps that export results. Each imports its own method late, to spare the other's start-up."""

from pathlib import Path

import numpy as np
from pydantic import Json

from rarecells.io.results.output import replacing
from rarecells.options.ciara import CallOptions, GraphOptions
from rarecells.options.report import SortingOptions
from rarecells.steps.arguments import Folder


def draw_umap(
    expression: Folder, embedding: Path, neighbours: Path, options: GraphOptions, seed: int, umap: Path
) -> None:
    from rarecells.ciara.preparation.embedding import Embedding
    from rarecells.ciara.results.umap import draw_umap

    with np.load(expression / "layout.npz") as layout:
        given = layout.get("umap")
    draw_umap(Embedding.load(embedding).components, np.load(neighbours), options, seed, given).save(umap)


def export_anndata(
    expression: Folder,
    embedding: Path,
    neighbours: Path,
    tables: Folder,
    umap: Path,
    options: CallOptions,
    result: Path,
) -> None:
    from rarecells.ciara.results.anndata_export import write_h5ad
    from rarecells.ciara.results.stored import load_result
    from rarecells.ciara.results.umap import Umap

    with replacing(result) as draft:
        write_h5ad(load_result(expression, embedding, neighbours, tables, options), Umap.load(umap), draft)


def export_fcs(sheet: Path, zooms: Json[list[str]], fcs: Folder) -> None:
    from rarecells.flare.results import fcs_export
    from rarecells.flare.results.stored import load_results

    fcs_export.export_fcs(load_results(sheet, fcs.parent, zooms), fcs)


def plan_sorting(sheet: Path, zooms: Json[list[str]], options: SortingOptions, seed: int, sorting: Folder) -> None:
    from rarecells.flare.results.gated import GatedEvents
    from rarecells.flare.results.sorting import plan_sorting, write_sorting
    from rarecells.flare.results.stored import load_results

    levels = load_results(sheet, sorting.parent, zooms)
    write_sorting(levels[0].samples, *plan_sorting(GatedEvents(levels[0]), levels, options.max_gates, seed), sorting)
