"""A matrix that is too large to hold gives what one in memory does."""

from dataclasses import replace

import h5py
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData, read_h5ad
from scipy.sparse import csr_array, random_array

from count_files import log_normalised
from rarecells import ciara
from rarecells.ciara.downstream.planting import plant
from rarecells.ciara.results.anndata_export import write_h5ad
from rarecells.ciara.results.stored import load_result
from rarecells.ciara.results.umap import draw_umap
from rarecells.errors import InputError
from rarecells.io.counts import read_sample_counts
from rarecells.io.matrices.disk import packed, spans
from rarecells.io.matrices.disk.attached import matrix_of
from rarecells.io.matrices.formats.hdf5 import cached, read_compressed
from rarecells.io.matrices.source import Source
from rarecells.kernels.cells import columns, rows
from rarecells.options.ciara import CiaraOptions
from rarecells.options.counts import CountsOptions
from rarecells.options.sheets import SampleRow
from rarecells.simulate.counts import simulate_counts
from rarecells.steps import ciara as steps


def hold_little(monkeypatch):
    monkeypatch.setattr(rows, "MOST_HELD", 100)
    monkeypatch.setattr(columns, "ENTRIES_PER_CELL", 40)


@pytest.fixture(scope="module")
def adata():
    """With a cell and a feature that are left out."""
    adata = simulate_counts(400, n_genes=600, n_common=2, rare_sizes=[10], median_depth=800)
    dense = adata.X.toarray()
    dense[np.argmax(adata.obs["truth"] == "common1"), 3:] = 0
    kinds = pd.DataFrame({"feature_types": ["Gene Expression"] * 599 + ["Antibody Capture"]}, adata.var_names)
    return AnnData(csr_array(dense), adata.obs, kinds)


@pytest.mark.parametrize(("is_logged", "given"), [(False, {}), (True, {"preset": "paper", "min_genes": 50})])
def test_the_steps_give_the_tables_of_the_api(adata, is_logged, given, tmp_path, monkeypatch):
    adata = AnnData(log_normalised(adata.X), adata.obs, adata.var) if is_logged else adata
    expected, options = ciara.run(adata, **given), CiaraOptions.check(given)
    expected_values = expected.expression.log_normalised().toarray()
    adata.write_h5ad(tmp_path / "counts.h5ad")
    hold_little(monkeypatch)
    counts, embedding, graph, scores, tables = (tmp_path / name for name in ("x", "e.npz", "n.npy", "s.npz", "tables"))
    steps.quality_control(tmp_path / "counts.h5ad", False, options, 0, counts, tmp_path / "removed.tsv")
    steps.embed_cells(counts, options, 0, embedding)
    steps.build_knn(counts, embedding, options, graph)
    steps.score_genes(counts, graph, options, scores)
    steps.call_populations(counts, embedding, graph, scores, options, 0, tables, tmp_path / "populations.tsv")
    found = load_result(counts, embedding, graph, tables, options)
    assert isinstance(found.expression.counts, packed.Packed)
    assert len(found.cells) == 399
    assert found.cells["population"].notna().sum() >= 9
    assert not list(tmp_path.glob(".*"))
    np.testing.assert_array_equal(found.embedding.components, expected.embedding.components)
    stages = found.embedding.components, found.neighbours
    write_h5ad(found, draw_umap(*stages, options, 0, np.zeros((399, 2), np.float32)), tmp_path / "result.h5ad")
    np.testing.assert_array_equal(read_h5ad(tmp_path / "result.h5ad").X.toarray(), expected_values)
    for name in ("populations", "markers", "genes", "cells"):
        assert found.tables[name].to_csv() == expected.tables[name].to_csv()


def test_zooms_and_planting_read_the_counts_on_disk(adata, tmp_path, monkeypatch):
    result = ciara.run(adata)
    stored = packed.pack([result.expression.counts], len(result.expression.genes), tmp_path)
    hosts, signature = result.cells["cluster"].astype(object), list(result.markers["gene"][:6])

    def outcomes(result):
        zooms = result.zoom(signature=signature), result.zoom(clusters=["C1"])
        planted, _ = plant(result.expression, hosts, [4, 6], 10, np.random.default_rng(0), binarise=False)
        dense = rows.in_memory(planted.counts).toarray()
        assert (dense != adata[result.cells["cell"], :599].X.toarray()).any(axis=1).sum() == 10
        np.testing.assert_array_equal(planted.depth, dense.sum(axis=1))
        np.testing.assert_array_equal(planted.n_detected, (dense > 0).sum(axis=0))
        return [zoom.cells.to_csv() for zoom in zooms], dense.tobytes()

    expected = outcomes(result)
    hold_little(monkeypatch)
    assert outcomes(replace(result, expression=replace(result.expression, counts=stored))) == expected


def test_samples_with_other_genes_are_joined_on_disk(adata, tmp_path, monkeypatch):
    adata[:150].write_h5ad(tmp_path / "a.h5ad")
    AnnData(adata.X[150:, :20:-1].tocsc(), adata.obs[150:], adata.var[:20:-1]).write_h5ad(tmp_path / "b.h5ad")
    samples = [SampleRow(sample=name, path=tmp_path / f"{name}.h5ad") for name in "ab"]
    expected = read_sample_counts(samples, CountsOptions())
    hold_little(monkeypatch)
    found = matrix_of(read_sample_counts(samples, CountsOptions(), tmp_path / "scratch"))
    assert isinstance(found, packed.Packed)
    found = rows.in_memory(found)
    assert csr_array((found.data, found.indices, found.indptr)).has_canonical_format
    np.testing.assert_array_equal(found.toarray(), expected.X.toarray())


def test_a_file_of_one_packed_chunk_is_unpacked_once_and_its_rows_are_sorted(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["indptr"], file["indices"] = [0, 2, 3], [2, 0, 1]
        file.create_dataset("data", data=[1.0, 2, 3], chunks=3, compression="gzip")
    with h5py.File(tmp_path / "a.h5") as file:
        assert cached(file, "data").id.get_access_plist().get_chunk_cache()[1] == 4 * 3 * 8
        found = read_compressed(file, (2, 3), Source("a.h5"))
    assert (list(found.indices), list(found.data)) == ([0, 2, 1], [2, 1, 3])


@pytest.mark.parametrize(
    ("last", "n_columns", "n_bytes"), [(255, 2**16, 3), (256, 50, 4), (2**16, 50, 6), (0.5, 2**16 + 1, 8), (-1, 50, 6)]
)
@pytest.mark.parametrize("reader", [packed.read_each, spans.read_each])
def test_values_are_stored_exactly_in_the_fewest_bytes(last, n_columns, n_bytes, reader, tmp_path, monkeypatch):
    monkeypatch.setattr(spans, "read_each", reader)
    dense = np.ceil(9 * random_array((12, n_columns), density=0.1, dtype=np.float32, rng=0).toarray())
    dense[3], dense[-1, -1] = 0, last
    matrix, chosen = csr_array(dense), np.array([11, 2, 3, 4, 4, 0])
    packed.pack([matrix], n_columns, tmp_path).pick(np.arange(12)[::-1]).move(tmp_path)
    stored = packed.Packed.load(tmp_path)
    np.testing.assert_array_equal(stored[11 - chosen].toarray(), dense[chosen])
    assert sum(path.stat().st_size for path in tmp_path.glob("*.bin")) == n_bytes * matrix.nnz
    (tmp_path / packed.VALUES).write_bytes(b"")
    with pytest.raises(InputError, match="cut short"):
        stored[chosen]
