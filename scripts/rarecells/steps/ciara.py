"""CIARA's steps. Each imports its own stage late, because on small data imports are most of a job's time."""

from pathlib import Path

import numpy as np

from rarecells.io.results.output import replacing, scratch_beside, write_table
from rarecells.options.ciara import CallOptions, CellZoomOptions, EmbeddingOptions, GraphOptions, ScoreOptions
from rarecells.options.counts import CountsOptions
from rarecells.options.downstream import FragmentOptions
from rarecells.steps.arguments import Folder


def count_fragments(source: Path, is_sheet: bool, options: FragmentOptions, counts: Path, table: Path) -> None:
    from rarecells.ciara.preparation.fragments import count_file, count_samples
    from rarecells.io.sheets.samples import read_sheet
    from rarecells.options.sheets import SampleRow

    adata, barcodes = count_samples(read_sheet(source, SampleRow), options) if is_sheet else count_file(source, options)
    with replacing(counts) as draft:
        adata.write_h5ad(draft)
    write_table(barcodes, table)


def quality_control(
    source: Path, is_sheet: bool, options: CountsOptions, seed: int, expression: Folder, removed: Path
) -> None:
    from rarecells.ciara.preparation.counts import prepare
    from rarecells.io.counts import read_counts, read_sample_counts
    from rarecells.io.sheets.samples import read_sheet
    from rarecells.options.sheets import SampleRow

    with scratch_beside(expression) as scratch:
        if is_sheet:
            counts = read_sample_counts(read_sheet(source, SampleRow), options, scratch)
        else:
            counts = read_counts(source, options, scratch)
        kept, removed_cells = prepare(counts, source, options, seed)
        kept.save(expression)
    write_table(removed_cells, removed)


def embed_cells(expression: Folder, options: EmbeddingOptions, seed: int, embedding: Path) -> None:
    from rarecells.ciara.preparation.embedding import embed
    from rarecells.io.results.expression import Expression

    arrays = embed(Expression.load(expression), options, seed)._asdict()
    with replacing(embedding) as draft:
        np.savez(draft, **arrays)


def build_knn(expression: Folder, embedding: Path, options: GraphOptions, neighbours: Path) -> None:
    from rarecells.ciara.preparation.graph import find_neighbours

    with np.load(embedding) as arrays, np.load(expression / "layout.npz") as layout, replacing(neighbours) as draft:
        np.save(draft, find_neighbours(arrays["components"], options, layout.get("neighbours")))


def score_genes(expression: Folder, neighbours: Path, options: ScoreOptions, scores: Path) -> None:
    from rarecells.ciara.preparation.scores import score_genes
    from rarecells.io.results.expression import Expression

    arrays = score_genes(Expression.load(expression), np.load(neighbours), options)._asdict()
    with replacing(scores) as draft:
        np.savez(draft, **arrays)


def call_populations(
    expression: Folder,
    embedding: Path,
    neighbours: Path,
    scores: Path,
    options: CallOptions,
    seed: int,
    tables: Folder,
    populations: Path,
) -> None:
    from rarecells.ciara.populations.routes import call
    from rarecells.ciara.preparation.embedding import Embedding
    from rarecells.ciara.preparation.scores import Scores
    from rarecells.io.results.expression import Expression
    from rarecells.io.results.tables import save_tables, write_tables

    counts = Expression.load(expression)
    with np.load(scores) as arrays:
        scored = Scores(**arrays).table(counts)
    found = call(counts, Embedding.load(embedding), np.load(neighbours), scored, options, seed)
    save_tables(found, tables)
    write_tables(found, populations.parent)


def zoom_cells(
    tables: Folder,
    expression: Folder,
    embedding: Path,
    neighbours: Path,
    zoom: str,
    region: CellZoomOptions,
    options: CallOptions,
    seed: int,
    found: Folder,
    populations: Path,
) -> None:
    from rarecells.ciara.results.stored import load_result
    from rarecells.ciara.results.zoom import zoom as zoom_into
    from rarecells.io.results.tables import save_tables, write_tables

    result = zoom_into(load_result(expression, embedding, neighbours, tables, options, seed), zoom, region)
    save_tables(result.tables, found)
    write_tables(result.tables, populations.parent)
